"""Faults are planted in one layer, and `precision` has to name it, with its cause and a cure."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

import anefw
import anefw_emulate
from anefw.graph import Graph, constant, make_node, placeholder, rewrites
from anefw_compile import activations
from anefw_compile.passes import guards, joining, legalize, logarithms
from anefw_compile.schedules import SCHEDULES, neural
from corpus import networks
from helpers import cli

X = np.random.default_rng(0).normal(size=(1, 1, 8, 64))
EYE = np.eye(64)


def save(folder, model, x):
    onnx.save(model, folder / "m.onnx")
    np.savez(folder / "x.npz", x=x)


def measured(folder, *options, file="m.onnx"):
    return json.loads(
        cli("precision", folder / file, "-g", "m1", "-i", folder / "x.npz", "--format", "json", *options).stdout
    )


def of_program(folder, *options):
    cli("compile", folder / "m.onnx", "-g", "m1", "-o", folder / "m.td", *options)
    return measured(folder, file="m.td")


def true_error(folder, *options):
    """By `compile`, `run` and onnxruntime."""
    cli("compile", folder / "m.onnx", "-g", "m1", "-o", folder / "m.td", *options)
    cli("run", folder / "m.td", "-i", folder / "x.npz", "-o", folder / "y.npz")
    (got,) = np.load(folder / "y.npz").values()
    (true,) = onnxruntime.InferenceSession(folder / "m.onnx").run(
        None, {"x": np.load(folder / "x.npz")["x"].astype("f4")}
    )
    return np.linalg.norm(got.reshape(true.shape).astype(float) - true) / np.linalg.norm(true)


def blamed(found):
    """The diagnosis, which the ranking must agree with."""
    (one,) = found["diagnoses"]
    causes = [(layer["name"], layer["cause"]) for layer in found["layers"] if layer["cause"]]
    assert causes == [(one["layer"], one["cause"])] and found["layers"][0]["cause"]
    return causes[0]


def chain(gains):
    add, x = networks.Model(), "x"
    for index, gain in enumerate(gains):
        x = add("Relu", f"act{index}", add("MatMul", f"dense{index}", x, gain * add.weight("", 64, 64)))
    return add.finish({"x": X.shape}, x)


@pytest.mark.parametrize(
    ("gains", "layer", "cause"),
    [
        ((1, 100, 1000, 0.01), "dense2", "overflow"),
        ((30000, 0.001, 1, 1), "dense0", "overflow"),
        ((0.001, 0.1, 1, 10000), "dense2", "dropped products"),
    ],
)
def test_a_planted_range_is_blamed_alone_and_its_cure_works(tmp_path, gains, layer, cause):
    save(tmp_path, chain(gains), X)
    found = measured(tmp_path)
    assert blamed(found) == blamed(of_program(tmp_path)) == (layer, cause)
    assert found["diagnoses"][0]["cure"].startswith("compile with -i")
    assert true_error(tmp_path, "-i", tmp_path / "x.npz") < 0.01
    assert not measured(tmp_path, "--calibrate")["diagnoses"]


def test_an_accurate_network_gives_its_true_error_and_no_alarm(tmp_path):
    save(tmp_path, chain((1, 1, 1)), X)
    found = measured(tmp_path)
    assert sorted(layer["name"] for layer in found["layers"]) == ["dense0", "dense1", "dense2"]
    assert not found["diagnoses"] and all(0 < layer["error"] < 0.001 for layer in found["layers"])
    assert found["outputs"]["act2"] == pytest.approx(true_error(tmp_path), rel=0.01)


def test_a_program_is_said_to_come_without_its_model(tmp_path):
    save(tmp_path, chain((1,)), X)
    assert (measured(tmp_path)["reference"], of_program(tmp_path)["reference"]) == ("model", "program")
    assert "has not seen the model" in cli("precision", tmp_path / "m.td", "--random", 0).stderr
    assert "has not seen" not in cli("precision", tmp_path / "m.onnx", "-g", "m4", "--random", 0).stderr


def test_a_model_takes_the_shapes_and_cuts_of_compile(tmp_path):
    add = networks.Model()
    model = add.finish({"x": ["rows", 64]}, add("Tanh", "c", add("Sigmoid", "b", add("Relu", "a", "x"))))
    save(tmp_path, model, X[0, 0])
    found = measured(tmp_path, "--shape", "rows=8", "--outputs", "b")
    assert list(found["outputs"]) == ["b"] and {layer["name"] for layer in found["layers"]} == {"a", "b"}


def test_a_tensor_is_read_where_it_was_made_although_a_reader_moves_it():
    x = placeholder("x", (1, 4, 6, 16))
    moved = make_node("reshape", make_node("transpose", x, order=(0, 3, 1, 2)), shape=x.shape)
    y = make_node("sub", make_node("softmax", moved, axis=1), make_node("reduce_max", moved, axes=(2,)))
    found = anefw_emulate.precision(Graph.of([x], {"y": y}), {"x": X[..., :6, :].reshape(x.shape)}, "m1")
    assert found.layers and all(layer.error < 0.002 for layer in found.layers)


def test_wrong_use_is_refused():
    x = placeholder("x", (2, 3))
    graph = Graph.of([x], {"y": make_node("relu", x)})
    with pytest.raises(anefw.UsageError, match="needs the generation"):
        anefw_emulate.precision(graph, {"x": np.ones((2, 3))})
    with pytest.raises(anefw.UsageError, match=r"x has shape \[3, 2\]. The model takes x \[2, 3\]"):
        anefw_emulate.precision(graph, {"x": np.ones((3, 2))}, "m1")


def test_a_table_gets_the_blame_if_its_small_error_is_magnified_and_the_cure_works(tmp_path):
    """The last layer takes from GELU most of its first two terms, which leaves the table's error in plain view."""
    add = networks.Model()
    x = add("MatMul", "dense", "x", EYE)
    half = add("Mul", "half", x, 0.5)
    gelu = add("Mul", "gelu", half, add("Add", "sum", add("Erf", "erf", add("Mul", "scaled", x, 0.5**0.5)), 1.0))
    terms = add("Add", "terms", add("MatMul", "linear", "x", EYE / 2), add("Mul", "b", add("Mul", "a", "x", "x"), 0.2))
    save(tmp_path, add.finish({"x": X.shape}, add("Sub", "y", gelu, terms)), X * 0.45)
    found = measured(tmp_path, "--no-split-gelu")
    assert blamed(found)[1] == blamed(of_program(tmp_path, "--no-split-gelu"))[1] == "table"
    assert found["diagnoses"][0]["cure"].startswith("compile with --split-gelu")
    assert not measured(tmp_path)["diagnoses"]


@pytest.mark.parametrize("spelling", ["Div", "Reciprocal", "Pow"])
def test_an_rms_norm_is_scaled_however_it_is_spelled(tmp_path, spelling):
    add = networks.Model()
    variance = add("Add", "variance", add("ReduceMean", "mean", add("Pow", "square", "x", 2.0), axes=[-1]), 1e-6)
    root = add("Sqrt", "root", variance)
    operands = {"Div": (1.0, root), "Reciprocal": (root,), "Pow": (variance, -0.5)}[spelling]
    save(tmp_path, add.finish({"x": X.shape}, add("Mul", "y", "x", add(spelling, "factor", *operands))), X * 1000)
    for found in (measured(tmp_path), of_program(tmp_path)):
        assert [(layer["kind"], layer["cause"]) for layer in found["layers"]] == [("rms_norm", None)]


def test_a_norm_overflows_only_without_its_scaling(tmp_path):
    model, x = networks.gpt2(blocks=1, width=64, heads=2, tokens=8), X[0].copy()
    x[..., 5] = 3000
    onnx.save(model, tmp_path / "m.onnx")
    np.savez(tmp_path / "x.npz", embedded=x)
    assert not measured(tmp_path)["diagnoses"]
    for name, cause in (
        blamed(measured(tmp_path, "--no-scale-norms")),
        blamed(of_program(tmp_path, "--no-scale-norms")),
    ):
        assert "ln_" in name and cause == "overflow"


def test_a_layer_that_only_received_infinity_is_not_blamed(tmp_path):
    add = networks.Model()
    total = add("ReduceSum", "total", add("Mul", "square", "x", "x"), [-1])
    x = np.random.default_rng(0).normal(size=(1, 384)) * 15
    save(tmp_path, add.finish({"x": x.shape}, add("Div", "y", "x", add("Sqrt", "root", total))), x)
    assert true_error(tmp_path) < 0.005 and not measured(tmp_path)["diagnoses"]
    add = networks.Model()
    total = add("ReduceSum", "total", add("Abs", "size", "x"), [-1])
    save(tmp_path, add.finish({"x": x.shape}, add("Div", "y", "x", add("Sqrt", "root", total))), x * 20)
    found = measured(tmp_path)
    assert blamed(found) == blamed(of_program(tmp_path)) == ("total", "overflow")
    assert all(layer["error"] < 0.01 for layer in found["layers"][1:])


def test_a_loss_that_a_logarithm_magnifies_is_blamed_where_it_arose(tmp_path):
    add = networks.Model()
    model = add.finish(
        {"x": [1, 4]}, add("Log", "y", add("Mul", "weighted", add("Softmax", "shares", "x"), [1.0, 2, 3, 4]))
    )
    save(tmp_path, model, np.array([[0, -5, -20, -50.0]]))
    assert blamed(measured(tmp_path)) == ("shares", "underflow")
    assert blamed(of_program(tmp_path)) == ("shares", "underflow")
    add = networks.Model()
    model = add.finish({"x": [1, 4]}, add("Log", "y", add("Softmax", "shares", "x")))
    save(tmp_path, model, np.array([[0, -5, -20, -50.0]]))
    assert true_error(tmp_path) < 0.005


def test_a_tiny_epsilon_is_kept_and_measured_against_the_model(tmp_path):
    add = networks.Model()
    norm = add("LayerNormalization", "y", "x", np.ones(64), epsilon=1e-12)
    save(tmp_path, add.finish({"x": X.shape}, norm), X * 2e-4)
    assert measured(tmp_path)["outputs"]["y"] == pytest.approx(true_error(tmp_path), rel=0.1)
    assert true_error(tmp_path) < 0.005
    assert measured(tmp_path, "--no-scale-norms")["outputs"]["y"] > 0.1


def guarded():
    add = networks.Model()
    return add.finish({"x": [1, 4]}, add("Log", "y", add("Add", "guarded", add("Exp", "exp", "x"), 1e-4)))


def test_a_guard_is_kept(tmp_path):
    save(tmp_path, guarded(), np.array([[-14, -12, -9, 0.0]]))
    assert measured(tmp_path)["outputs"]["y"] == pytest.approx(true_error(tmp_path), rel=0.1)
    assert np.load(tmp_path / "y.npz")["y"].ravel() == pytest.approx([-9.20, -9.15, -8.41, 0], abs=0.02)


def diagnosis(build, x, dtype="fp16"):
    source = placeholder("x", np.shape(x), dtype)
    (found,) = anefw_emulate.precision(Graph.of([source], {"y": build(source)}), {"x": x}, "m4").diagnoses
    assert found.cure
    return found.layer, found.cause


def test_whole_numbers_that_fp16_changes_are_named(tmp_path):
    x, a = placeholder("x", (1, 3)), placeholder("a", (1, 3))
    graph = Graph.of([x, a], {"y": make_node("sub", x, a)})
    inputs = {"x": np.array([[2049, 4097, 30001]]), "a": np.array([[2048, 4096, 30000]])}
    (found,) = anefw_emulate.precision(graph, inputs, "m1").diagnoses
    assert (found.layer, found.cause, found.detail) == ("x", "whole numbers", "2049 becomes 2048 in fp16")
    anefw.save(anefw.compile_model(graph, "m1").program, tmp_path / "p.td")
    np.savez(tmp_path / "x.npz", **inputs)
    assert (
        "2049 becomes 2048" in cli("run", tmp_path / "p.td", "-i", tmp_path / "x.npz", "-o", tmp_path / "y.npz").stderr
    )
    assert "x: whole numbers" in cli("precision", tmp_path / "p.td", "-i", tmp_path / "x.npz").stdout


HALVES = X.astype(np.float16)


def shifted_and_back(x):
    return make_node("add", make_node("abs", make_node("add", x, 1024, name="up")), -1024, name="down")


def sharp_softmax(x):
    return make_node("softmax", make_node("add", x, 1024, name="up"), name="shares")


def no_mask(x):
    mask = np.zeros(X.shape)
    mask[..., 0, :] = np.linspace(-1e9, -1.0001e9, 64)
    return make_node("softmax", make_node("add", x, constant(mask)), name="masking")


def inexact_constant(x):
    return make_node("add", x, constant(np.full(64, -1000.2)), name="shift")


def long_chain(x):
    """Each sum is rounded down, by 0.04%."""
    for index in range(120):
        x = make_node("add", x, 7 / 16384, name=f"step{index}")
    return x


@pytest.mark.parametrize(
    ("build", "x", "layer", "cause"),
    [
        (lambda x: make_node("add", x, -1024), X + 1024, "x", "inputs"),
        (lambda x: make_node("mul", x, 0.001), X * 1e5, "x", "inputs"),
        (lambda x: make_node("reciprocal", make_node("softmax", x, name="p")), HALVES * 20, "p", "underflow"),
        (shifted_and_back, HALVES, "down", "cancellation"),
        (sharp_softmax, HALVES, "shares", "cancellation"),
        (lambda x: make_node("exp", make_node("mul", x, 1.1), name="e"), HALVES * 10, "e", "overflow"),
        (no_mask, HALVES * 4, "masking", "mask"),
        (inexact_constant, np.rint(X * 3) + 1000, "shift", "constants"),
        (long_chain, np.ones(X.shape), None, "many small errors"),
    ],
)
def test_each_limit_of_fp16_gets_its_cause(build, x, layer, cause):
    found = diagnosis(build, x)
    assert found == (layer or found[0], cause)


@rewrites("x + z")
def drops_the_term(x, z: float):
    return x


@pytest.mark.parametrize("module", [joining, guards])
def test_a_wrong_pass_is_unexplained(tmp_path, monkeypatch, module):
    monkeypatch.setattr(logarithms, "RULES", ())  # It would leave no sum to spoil.
    monkeypatch.setattr(module, "RULES", (drops_the_term,))
    onnx.save(guarded(), tmp_path / "m.onnx")
    (found,) = anefw_emulate.precision(tmp_path / "m.onnx", {"x": [[-9, -9, -8, 0]]}, "m1").diagnoses
    assert found.cause == "unexplained" and "in the pass" in found.detail


def two_layers(x):
    dense = make_node("linear", x, constant(X[0, 0]), name="dense")
    return make_node("add", make_node("tanh", make_node("mul", dense, dense), name="curve"), 0.5, name="shift")


def test_a_wrong_rounding_of_constants_is_unexplained(monkeypatch):
    monkeypatch.setattr(legalize, "to_scalar", lambda number, *_: float(number) * 1.25)
    assert diagnosis(two_layers, HALVES / 8) == ("shift", "unexplained")


def test_a_wrong_schedule_is_unexplained(monkeypatch):
    def scaled_too_much(storage, node, schedule=SCHEDULES["linear"]):
        wrong = replace(node, attributes={**node.attributes, "scale": node.attributes["scale"] * 1.25})
        storage.places[wrong] = storage.place(node)
        return schedule(storage, wrong)

    monkeypatch.setitem(SCHEDULES, "linear", scaled_too_much)
    assert diagnosis(two_layers, HALVES / 8) == ("dense", "unexplained")


def test_a_wrong_table_is_unexplained(monkeypatch):
    monkeypatch.setattr(
        neural, "find_activation", lambda target, name: activations.find_activation(target, name and "sigmoid")
    )
    assert diagnosis(two_layers, HALVES / 8) == ("curve", "unexplained")


def test_memory_does_not_grow_with_depth():
    def peak(depth):
        y = x = placeholder("x", (256, 1024))
        for _ in range(depth):
            y = make_node("abs", y)
        tracemalloc.start()
        anefw_emulate.precision(Graph.of([x], {"y": y}), {"x": np.ones(x.shape, np.float16)}, "m1")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # Loads what stays loaded.
    assert peak(24) < 1.2 * peak(4)
