"""ONNX's quantised operators. onnxruntime gives the expected values."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_helpers import GENERATIONS, compiled, emulated, error, in_onnxruntime

import anefw_emulate
from anefw import UnsupportedError
from anefw_network.onnx.reader import read_model

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INT4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
node = helper.make_node


def model_of(nodes, shape, opset=21, result=TensorProto.FLOAT, **weights):
    x, y = (
        helper.make_tensor_value_info("x", TensorProto.FLOAT, shape),
        helper.make_tensor_value_info("y", result, None),
    )
    arrays = [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(helper.make_graph(nodes, "g", [x], [y], arrays), opset_imports=opsets, ir_version=10)


def inputs_of(model):
    shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    return {"x": np.random.default_rng(1).normal(size=shape).astype("f2").astype("f4")}


def run(specs, generation, model):
    """The program, its result and onnxruntime's."""
    program, inputs = compiled(specs, generation, model), inputs_of(model)
    (expected,) = in_onnxruntime(model, inputs)
    return program, emulated(program, inputs)["y"].reshape(expected.shape).astype(float), expected


def weight_types(program):
    return {one.neural.weights.dtype for one in program.operations if one.kind == "convolve"}


@pytest.mark.parametrize(("opset", "dtype"), [(10, "u1"), (13, "i1"), (19, "u1"), (21, INT4), (23, "i1")])
def test_dequantised_weights_stay_quantised(specs, opset, dtype):
    random, each = np.random.default_rng(0), (32,) if opset > 10 else ()
    nodes = [
        node("DequantizeLinear", ["q", "s", "z"], ["w"], **({"axis": 0} if each else {})),
        node("Transpose", ["w"], ["t"]),
        node("MatMul", ["x", "t"], ["y"]),
    ]
    q, z = (random.integers(-100, 100, shape).astype("i1").astype(dtype) for shape in ((32, 48), each))
    model = model_of(nodes, (3, 48), opset, q=q, s=np.float32(random.uniform(0.01, 0.02, each)), z=z)
    program, found, expected = run(specs, "h16", model)
    assert error(found, expected) < 2e-3
    assert weight_types(program) == {"uint8"}


def test_weights_in_blocks_whose_last_is_short():
    random = np.random.default_rng(0)
    nodes = [node("DequantizeLinear", ["q", "s"], ["w"], axis=0, block_size=16), node("MatMul", ["x", "w"], ["y"])]
    model = model_of(nodes, (3, 40), q=random.integers(-8, 8, (40, 5)).astype(INT4), s=random.random((3, 5), "f4"))
    inputs = inputs_of(model)
    assert error(read_model(model, {}).evaluate(inputs)["y"], in_onnxruntime(model, inputs)[0]) < 1e-5


def pair(opset, scales, zero_points):
    nodes = [node("QuantizeLinear", ["x", "s", "z"], ["q"]), node("DequantizeLinear", ["q", "s", "z"], ["y"])]
    return model_of(nodes, (1, 2, 8, 16), opset, s=np.float32(scales), z=zero_points)


@pytest.mark.parametrize(
    ("opset", "scales", "zero_points"),
    [(10, 0.008, np.uint8(0)), (13, [0.01, 0.005], np.int8([-20, 50])), (21, 4e-5, np.int16(3))],
)
def test_an_activation_is_clipped_and_within_half_a_step(specs, opset, scales, zero_points):
    model = pair(opset, scales, zero_points)
    with pytest.warns(RuntimeWarning, match="clipped but not rounded"):
        _, found, expected = run(specs, "h13", model)
    assert abs(expected - inputs_of(model)["x"]).max() > 1
    assert (abs(found - expected) <= np.reshape(scales, (-1, 1, 1)) / 2 + 1e-3).all()
    assert error(read_model(model, {}).evaluate(inputs_of(model))["y"], expected) < 1e-6


@pytest.mark.parametrize("generation", GENERATIONS)
def test_few_bits_and_codes_are_rounded(specs, generation):
    _, found, expected = run(specs, generation, pair(21, 0.25, np.array(2).astype(INT4)))
    assert np.array_equal(found, expected)
    nodes = [node("QuantizeLinear", ["x", "s", "z"], ["y"])]
    model = model_of(nodes, (8, 16), 13, TensorProto.UINT8, s=np.float32(2**-6), z=np.uint8(100))
    _, found, expected = run(specs, generation, model)
    is_tie = inputs_of(model)["x"] * 2**6 % 1 == 0.5
    assert np.array_equal(found[~is_tie], expected[~is_tie])
    assert abs(found - expected).max() <= 1


def test_precision_names_the_rounding_that_is_left_out():
    model = pair(13, 0.25, np.int8(0))
    report = anefw_emulate.precision(read_model(model, {}), inputs_of(model), "h13")
    assert [one.cause for one in report.diagnoses] == ["quantisation"]


@pytest.mark.parametrize(("bits", "inputs", "has_more"), [(4, 32, False), (4, 80, True), (8, 64, True)])
def test_packed_products(specs, bits, inputs, has_more):
    random, blocks = np.random.default_rng(0), -(-inputs // 32)
    weights = {"q": random.integers(0, 256, (16, blocks, 4 * bits), "u1"), "s": random.random(16 * blocks, "f4") / 50}
    if has_more:
        weights |= {"z": random.integers(0, 256, 16 * -(-blocks * bits // 8), "u1"), "b": random.random(16, "f4")}
    names = ["x", "q", "s", *(["z", "", "b"] if has_more else [])]
    product = node("MatMulNBits", names, ["y"], domain="com.microsoft", K=inputs, N=16, bits=bits, block_size=32)
    program, found, expected = run(specs, "h16", model_of([product], (4, inputs), **weights))
    assert error(found, expected) < 2e-3
    assert weight_types(program) == {"int8" if blocks == 1 else "fp16"}


def dynamic(operator, shape, codes, scales, zero_points, last="Mul"):
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["xq", "xs", "xz"]),
        node(operator, ["xq", "q", "xz", "z"], ["sums"]),
        node("Cast", ["sums"], ["real"], to=TensorProto.FLOAT),
        node("Mul", ["xs", "s"], ["factor"]),
        node(last, ["real", "factor"], ["y"]),
    ]
    return model_of(nodes, shape, 11, q=codes, s=np.float32(scales), z=zero_points)


def test_dynamic_quantisation_keeps_the_weights_quantised(specs):
    random = np.random.default_rng(0)
    matrix, kernel = random.integers(-127, 128, (48, 16), "i1"), random.integers(0, 256, (16, 8, 3, 3), "u1")
    for model in (
        dynamic("MatMulInteger", (2, 3, 48), matrix, random.uniform(1e-3, 2e-3, 16), np.zeros(16, "i1")),
        dynamic("ConvInteger", (1, 8, 6, 6), kernel, 1e-3, np.uint8(120)),
    ):
        with pytest.warns(RuntimeWarning, match="dynamically stay in fp16"):
            program, found, expected = run(specs, "h16", model)
        assert error(found, expected) < 0.02
        assert "fp16" not in weight_types(program)


def test_other_arithmetic_on_codes_is_refused_with_the_step():
    model = dynamic("MatMulInteger", (3, 4), np.ones((4, 2), "i1"), 0.5, np.int8(0), last="Add")
    with pytest.raises(UnsupportedError, match=r"MatMulInteger.*QDQ format"):
        read_model(model, {})


@pytest.mark.parametrize("generation", GENERATIONS)
@pytest.mark.parametrize("name", ["weights_opset13", "nbits", "qdq"])
def test_the_cases(shared, specs, generation, name):
    _, found, expected = run(specs, generation, onnx.load(shared / f"trials/cases/quantised/{name}.onnx"))
    assert np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)


def test_a_dequantisation_neither_copies_nor_renames_the_layers_before_it():
    """With a residual sum, each copy would double the graph."""
    nodes, source = [], "x"
    for block in range(8):
        total = "y" if block == 7 else f"sum{block}"
        nodes += [
            node("QuantizeLinear", [source, "s", "z"], [f"q{block}"]),
            node("DequantizeLinear", [f"q{block}", "s", "z"], [f"d{block}"]),
            node("Add", [source, f"d{block}"], [total]),
        ]
        source = total
    graph = read_model(model_of(nodes, (1, 4), s=np.float32(0.1), z=np.int8(0)), {})
    assert [one.name for one in graph.nodes if one.op == "add"] == [one.output[0] for one in nodes[2::3]]
