import sys

import pytest

from anefw_infer.plan import sweep_plan
from helpers import ROOT, cli

sys.path.append(str(ROOT / "benchmarks"))


@pytest.fixture(scope="session")
def plan():
    return sweep_plan()


@pytest.fixture(scope="session")
def m4(shared, tmp_path_factory):
    """The folder of a spec that is inferred from the M4 probes, with names from the M3."""
    folder, probes = tmp_path_factory.mktemp("m4"), shared / "samples" / "probes"
    cli("infer", probes / "h16", "-o", folder / "spec.yaml", "--like", "h15", "--like-probes", probes / "h15")
    return folder
