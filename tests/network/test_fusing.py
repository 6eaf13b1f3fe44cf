"""Padding and ReLU6 take no task of their own."""

import numpy as np
import onnx
import pytest
from onnx_helpers import GENERATIONS, compiled, decompiled, emulated, error, in_onnxruntime

from anefw.graph import decompile
from corpus import networks

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def checked(specs, generation, model, shape, tolerance=0.002):
    inputs = {"image": np.random.default_rng(0).normal(0, 4, shape)}
    program = compiled(specs, generation, model, {"image": shape})
    (expected,) = in_onnxruntime(model, inputs)
    (found,) = emulated(program, inputs).values()
    assert error(found, expected) < tolerance
    (again,) = in_onnxruntime(decompiled(program), inputs)
    assert error(again, expected) < tolerance
    return program


@pytest.mark.parametrize("generation", GENERATIONS)
def test_mobilenet_takes_a_task_for_each_layer(specs, generation):
    program = checked(specs, generation, networks.mobilenet(width=2, classes=10), (1, 3, 64, 64), tolerance=0.02)
    layers = decompile(program).graph.nodes
    assert len(program.tasks) == 29
    assert [node.attributes["activation"] for node in layers if node.op == "conv"][:27] == ["relu6"] * 27


@pytest.mark.parametrize("generation", GENERATIONS)
def test_the_reported_case(shared, specs, generation):
    model = onnx.load(shared / "trials" / "cases" / "pad_and_relu6" / "in.onnx")
    assert len(compiled(specs, generation, model).tasks) == 1


@pytest.mark.parametrize(
    "spelling",
    [
        lambda add: add("Clip", "y", "x", 0.0, 6.0),
        lambda add: add("Min", "y", add("Relu", "inner", "x"), 6.0),
        lambda add: add("Max", "y", add("Min", "inner", "x", 6.0), 0.0),
    ],
)
def test_relu6_is_exact_for_every_finite_input(specs, spelling):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x = halves[np.isfinite(halves)].reshape(1, 1, -1, 64)
    spelling(add := networks.Model())
    program = compiled(specs, "h13", add.finish({"x": x.shape}, "y"))
    assert len(program.tasks) == 1
    assert np.array_equal(emulated(program, {"x": x})["y"], x.clip(0, 6))


@pytest.mark.parametrize(
    ("pads", "value", "mode", "is_fused"),
    [
        ([0, 0, 1, 0, 0, 0, 0, 1], 0.0, "constant", True),
        ([0, 0, 1, 0, 0, 0, 0, 1], 2.0, "constant", False),
        ([0, 0, 1, 0, 0, 0, 0, 1], 0.0, "reflect", False),
        ([0, 1, 1, 0, 0, 0, 0, 1], 0.0, "constant", False),
        ([0, 0, 2, 0, 0, 0, 0, 0], 0.0, "constant", False),
    ],
)
def test_only_zeros_that_the_window_reaches_past_are_fused(specs, pads, value, mode, is_fused):
    add = networks.Model()
    padded = add("Pad", "padded", "image", pads, value, mode=mode)
    add("Conv", "y", padded, add.weight("w", 4, 3 + pads[1], 3, 3), pads=[1, 1, 0, 0])
    program = checked(specs, "h13", add.finish({"image": (1, 3, 9, 10)}, "y"), (1, 3, 9, 10))
    assert (len(program.tasks) == 1) == is_fused


def test_padding_is_fused_across_a_move_of_the_channels(specs):
    def tasks(pads):
        add = networks.Model()
        moved = add("Transpose", "moved", add("Pad", "padded", "image", pads), perm=[0, 3, 1, 2])
        add("Conv", "y", moved, add.weight("w", 4, 3, 3, 3))
        return len(checked(specs, "h13", add.finish({"image": (1, 9, 10, 3)}, "y"), (1, 9, 10, 3)).tasks)

    assert tasks([0, 1, 0, 0, 0, 0, 2, 0]) == tasks([0] * 8)
