import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real samples and their keys, which lies beside the checkout."""
    if not (SHARED / "samples").is_dir():
        pytest.skip("the real samples are not in ../shared")
    return SHARED


def pytest_sessionfinish(session):
    """Where everything is meant to be installed, a skipped test is a failed one."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("ANEFW_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\ntests were skipped, and ANEFW_NO_SKIPS is set")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
