import functools
import multiprocessing
import os
import shutil
from pathlib import Path

import pytest

import anefw
from doc_examples import run_page
from helpers import AMPLE_SECONDS

SHARED = Path(__file__).resolve().parents[2] / "shared"
QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    """The receipts of written files stay out of the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real samples and their keys, which lies beside the checkout."""
    if not (SHARED / "samples").is_dir():
        pytest.skip("the real samples are not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def environment():
    return anefw.Environment()


@pytest.fixture(scope="session")
def specs(environment):
    return environment.specs


@pytest.fixture(scope="session")
def sample_programs(shared, environment):
    """Every real program, by its path below the samples."""
    samples = shared / "samples"
    paths = [*samples.glob("programs/*"), *samples.glob("kernels/*.td"), *samples.glob("probes/*/*.td")]
    return {str(path.relative_to(samples)): anefw.load(path, environment=environment) for path in sorted(paths)}


@pytest.fixture(scope="session")
def decoded_samples(shared, tmp_path_factory):
    """A knowledge base of all the samples, with the decode plugin's findings."""
    db = tmp_path_factory.mktemp("samples") / "kb.db"
    assert anefw.analyze(shared / "samples", db=db, only=["decode"]).errors == []
    return db


@pytest.fixture(scope="session")
def analysed_builds(tmp_path_factory):
    """The path of every build of the sample firmware and kext, by its `Sample`, and a knowledge base of them all."""
    pytest.importorskip("ziglang")
    from corpus.firmware import samples

    folder, db = tmp_path_factory.mktemp("builds"), tmp_path_factory.mktemp("builds_db") / "kb.db"
    paths = samples.build(folder, samples.FIRMWARES + samples.KEXTS)
    assert anefw.analyze(folder, db=db, only=["symbolic"], skip=["messages"]).errors == []
    return paths, db


@pytest.fixture(scope="session")
def finished_page(tmp_path_factory):
    """Run the examples of a page of the docs, once. It gives their folder, and each step with what it printed."""

    @functools.cache
    def finish(page):
        folder = tmp_path_factory.mktemp("page")
        return folder, run_page(page, folder)

    return finish


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET, timeout=1000 * AMPLE_SECONDS)


def pytest_addoption(parser):
    parser.addoption("--spawn", action="store_true", help="start the pipeline's workers as on macOS")


def pytest_configure(config):
    if config.getoption("spawn"):
        multiprocessing.set_start_method("spawn", force=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to one worker, so that it is made once."""
    for item in items:
        costly = [name for name in ("analysed_builds", "finished_page") if name in item.fixturenames]
        group = costly[0] if costly else item.path.parent.name + "-" + item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_sessionfinish(session):
    """Where everything is meant to be installed, a skipped test is a failed one."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("ANEFW_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\ntests were skipped, and ANEFW_NO_SKIPS is set")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
