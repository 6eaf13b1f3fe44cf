"""Models through the compiler, the emulator and the decompiler, against onnxruntime."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_helpers import GENERATIONS, compiled, decompiled, emulated, error, in_onnxruntime, with_four_axes

import anefw
from anefw.graph import decompile
from corpus import networks
from helpers import cli

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
TOLERANCE = 0.02
"""Of the largest value, after many layers in fp16."""


def small_resnet():
    return networks.resnet(widths=(8, 16, 16, 24), classes=10), {"image": (1, 3, 40, 40)}


def small_gpt2():
    return networks.gpt2(blocks=2, width=48, heads=3, tokens=10), {"embedded": (1, 10, 48)}


def agrees(specs, generation, model, shapes, seed=0):
    inputs = {
        name: np.random.default_rng([seed, k]).normal(size=shape) for k, (name, shape) in enumerate(shapes.items())
    }
    (expected,) = in_onnxruntime(model, inputs)
    program = compiled(specs, generation, model, shapes)
    (found,) = emulated(program, inputs).values()
    assert error(found, expected) < TOLERANCE
    (again,) = in_onnxruntime(decompiled(program), with_four_axes(program, inputs))
    assert error(again, expected) < TOLERANCE
    return program


@pytest.mark.parametrize("generation", GENERATIONS)
@pytest.mark.parametrize(("make", "layer"), [(small_resnet, "layer2.0"), (small_gpt2, "h.1.attn.softmax")])
def test_a_seeded_model_runs_and_comes_back_with_its_names(specs, generation, make, layer):
    program = agrees(specs, generation, *make())
    assert any(one.name.startswith(layer) for one in decompile(program).layers)


@pytest.mark.parametrize("seed", range(36))
def test_random_moves_and_products(specs, seed):
    random, add = np.random.default_rng(seed), networks.Model(seed=seed)
    shape = [int(size) for size in random.integers(1, (3, 9, 20, 40))]
    order, axis = random.permutation(4).tolist(), int(random.integers(4))
    x, moved = add("Transpose", "moved", "x", perm=order), [shape[index] for index in order]
    x = add("Concat", "joined", x, add("Slice", "cut", x, [moved[axis] // 2], [moved[axis]], [axis]), axis=axis)
    moved[axis] += moved[axis] - moved[axis] // 2
    if seed % 2:
        x, moved = add("Reshape", "merged", x, [1, moved[0], -1, moved[3]]), [1, moved[0], -1, moved[3]]
    other = [1, 1, moved[3], int(random.integers(1, 40))] if seed % 3 else [*moved[:2], moved[3], 5]
    add("MatMul", "y", x, "z")
    shapes = {"x": shape, "z": other}
    agrees(specs, GENERATIONS[seed // 2 % 3], add.finish(shapes, "y"), shapes, seed)


def test_a_transposed_tensor_of_many_values_and_one_column_comes_back(specs):
    add, shapes = networks.Model(), {"x": (2, 64, 1, 140)}
    add("MatMul", "y", "x", add("Transpose", "column", "x", perm=[0, 1, 3, 2]))
    agrees(specs, "h14", add.finish(shapes, "y"), shapes)


@pytest.mark.slow
@pytest.mark.parametrize("generation", GENERATIONS)
@pytest.mark.parametrize("name", ["resnet50", "squeezenet", "shufflenet"])
def test_the_light_models_of_onnx_compile(specs, generation, name):
    model = onnx.load(Path(onnx.__file__).parent / "backend" / "test" / "data" / "light" / f"light_{name}.onnx")
    (output,) = (tensor for tensor in compiled(specs, generation, model).tensors if tensor.direction == "out")
    assert np.prod(output.shape) == 1000


def test_a_dynamic_axis_needs_a_shape_and_a_model_can_be_cut(tmp_path):
    onnx.save(small_resnet()[0], tmp_path / "m.onnx")
    command = ("compile", tmp_path / "m.onnx", "-g", "m1", "-o", tmp_path / "m.hwx")
    assert "--shape image=" in cli(*command, code=2).output
    cli(*command, "--inputs", "act1", "--shape", "act1=1,8,16,16", "--outputs", "maxpool")
    shapes = {tensor.name: tuple(tensor.shape) for tensor in anefw.load_program(tmp_path / "m.hwx").tensors}
    assert shapes == {"act1": (1, 8, 16, 16), "maxpool": (1, 8, 8, 8)}


def test_a_missing_model_is_named(tmp_path):
    output = cli("compile", tmp_path / "m.onnx", "-g", "m1", "-o", tmp_path / "m.td", code=1).output
    assert output.endswith("m.onnx: No such file or directory\n")


@pytest.mark.parametrize("data", [b"", b"not a model at all"])
def test_what_is_no_model_is_named(tmp_path, data):
    (tmp_path / "m.onnx").write_bytes(data)
    output = cli("compile", tmp_path / "m.onnx", "-g", "m1", "-o", tmp_path / "m.td", code=1).output
    assert "m.onnx" in output and "no ONNX model" in output
