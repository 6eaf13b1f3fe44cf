"""The M2's programs against Apple's."""

import runpy

import pytest
import yaml

from helpers import ROOT

SAME = ("add", "add_scalar", "abs", "relu", "exp", "gelu", "leaky_relu", "sigmoid", "silu", "sqrt", "tanh", "matmul")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_register_writes_are_apples(shared, environment, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    compare = runpy.run_path(str(ROOT / "benchmarks" / "compile.py"))["compare"]
    folder = shared / "field" / "programs" / "h14"
    entries = yaml.safe_load((folder / "manifest.yaml").read_text())["images"]
    entries = [entry for entry in entries if entry["parameters"]["op"] in SAME]
    assert len(entries) >= 12
    for entry in entries:
        assert not compare(folder, entry, False, environment).registers, entry["file"]
