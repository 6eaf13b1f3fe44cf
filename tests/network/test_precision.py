"""Faults are planted in one layer, and `precision` has to name it first."""

import json

import numpy as np
import onnx
import pytest

from corpus import networks
from helpers import cli


def ranking(folder, model, x, *options):
    onnx.save(model, folder / "m.onnx")
    np.savez(folder / "x.npz", **{model.graph.input[0].name: x})
    cli("compile", folder / "m.onnx", "-g", "m1", "-o", folder / "m.td", *options)
    return json.loads(cli("precision", folder / "m.td", "-i", folder / "x.npz", "--format", "json").stdout)["layers"]


def chain(gains):
    add, x = networks.Model(), "x"
    for index, gain in enumerate(gains):
        x = add("Relu", f"act{index}", add("MatMul", f"dense{index}", x, gain * add.weight("", 64, 64)))
    return add.finish({"x": [1, 1, 8, 64]}, x)


X = np.random.default_rng(0).normal(size=(1, 1, 8, 64))


@pytest.mark.parametrize(("gains", "layer"), [((1, 100, 1000, 0.01), "2"), ((30000, 0.001, 1, 1), "0")])
def test_a_planted_overflow_ranks_first(tmp_path, gains, layer):
    first = ranking(tmp_path, chain(gains), X)[0]
    assert first["name"].endswith(layer) and first["cause"] == "overflow" and first["cure"]


def test_an_accurate_network_gives_no_alarm(tmp_path):
    layers = ranking(tmp_path, chain((1, 1, 1)), X)
    assert len(layers) == 3 and not any(layer["cause"] for layer in layers)


def test_small_errors_get_a_cause_if_they_spoil_the_output_and_the_cure_works(tmp_path):
    """The last layer takes from GELU most of its first two terms, which leaves the table's error in plain view."""
    add, eye = networks.Model(), np.eye(64)
    x = add("MatMul", "dense", "x", eye)
    half = add("Mul", "half", x, 0.5)
    gelu = add("Mul", "gelu", half, add("Add", "sum", add("Erf", "erf", add("Mul", "scaled", x, 0.5**0.5)), 1.0))
    terms = add("Add", "terms", add("MatMul", "linear", "x", eye / 2), add("Mul", "b", add("Mul", "a", "x", "x"), 0.2))
    model = add.finish({"x": [1, 1, 8, 64]}, add("Sub", "y", gelu, terms))
    table = ranking(tmp_path, model, X * 0.45, "--no-split-gelu")[0]
    assert (table["cause"], table["cure"]) == ("table", "compile with --split-gelu")
    assert not any(layer["cause"] for layer in ranking(tmp_path, model, X * 0.45))


@pytest.mark.parametrize("spelling", ["Div", "Reciprocal", "Pow"])
def test_an_rms_norm_is_scaled_however_it_is_spelled(tmp_path, spelling):
    add, x = networks.Model(), X * 1000
    variance = add("Add", "variance", add("ReduceMean", "mean", add("Pow", "square", "x", 2.0), axes=[-1]), 1e-6)
    root = add("Sqrt", "root", variance)
    operands = {"Div": (1.0, root), "Reciprocal": (root,), "Pow": (variance, -0.5)}[spelling]
    model = add.finish({"x": x.shape}, add("Mul", "y", "x", add(spelling, "factor", *operands)))
    assert [(layer["kind"], layer["cause"]) for layer in ranking(tmp_path, model, x)] == [("rms_norm", None)]


def test_a_norm_overflows_only_without_its_scaling(tmp_path):
    model, x = networks.gpt2(blocks=1, width=64, heads=2, tokens=8), X.copy()
    x[..., 5] = 3000
    assert "overflow" not in [layer["cause"] for layer in ranking(tmp_path, model, x)]
    first = ranking(tmp_path, model, x, "--no-scale-norms")[0]
    assert "ln_" in first["name"] and first["cause"] == "overflow"
