"""Operators that the compiler spells with others, and axes past a chip's limits. onnxruntime gives the values."""

import numpy as np
import pytest
from onnx import numpy_helper, parser
from onnx_helpers import GENERATIONS, compiled, emulated, error, in_onnxruntime
from random_checks import check
from random_models import MORE_STEPS_FROM

import anefw
from anefw.graph import Graph, affine_constant, make_node, placeholder

pytestmark = pytest.mark.filterwarnings("ignore:no sample shows")
VOCABULARY = 49152
HALVES = np.arange(1 << 16, dtype="u2").view("f2")
FINITE = HALVES[np.isfinite(HALVES)].astype("f4").reshape(-1, 256)


def drawn(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f2").astype("f4")


def model_of(body, inputs, **constants):
    declared = ", ".join(f"float{list(values.shape)} {name}" for name, values in inputs.items())
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]> m ({declared}) => (float[] y) {{{body}}}')
    for name, values in constants.items():
        array = np.asarray(values)
        model.graph.initializer.append(
            numpy_helper.from_array(array.astype("f4") if array.dtype == float else array, name)
        )
    return model


def results(specs, body, inputs, generation="h13", **constants):
    """The chip's, onnxruntime's, and the program."""
    model = model_of(body, inputs, **constants)
    program, (expected,) = compiled(specs, generation, model), in_onnxruntime(model, inputs)
    return emulated(program, inputs)["y"].reshape(expected.shape), expected, program


@pytest.mark.parametrize("generation", GENERATIONS)
@pytest.mark.parametrize("operator", ["Sin", "Cos"])
def test_sines_are_right_for_every_fp16(specs, operator, generation):
    found, expected, _ = results(specs, f"y = {operator}(x)", {"x": FINITE}, generation)
    assert abs(found - expected)[abs(FINITE) <= 2048].max() < 0.003
    assert abs(found - expected).max() < 0.02


@pytest.mark.parametrize("limit", [0.0, 1e-12, -1e-12, 2.0**-24, -1.5, 65504.0])
@pytest.mark.parametrize("operator", ["Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"])
def test_comparisons_are_exact_for_every_fp16(specs, operator, limit):
    found, expected, _ = results(specs, f"t = {operator}(x, c) y = Cast <to = 1> (t)", {"x": FINITE}, c=limit)
    assert np.array_equal(found, expected)


@pytest.mark.parametrize(
    ("body", "x", "constants", "most_tasks"),
    [
        ("y = Softmax(x)", 4 * drawn(2, VOCABULARY), {}, 30),
        ("y = Softmax <axis = 0> (x)", 4 * drawn(20000, 3), {}, 40),
        ("y = LogSoftmax(x)", drawn(1, 151936) / 10, {}, 90),
        ("y = LayerNormalization(x, w)", 300 * drawn(2, VOCABULARY), {"w": drawn(VOCABULARY)}, 30),
        ("y = ReduceMean(x)", 1 + drawn(300, 200, 3), {}, 12),
        ("y = ReduceMin(x, axes)", drawn(2, VOCABULARY + 1), {"axes": [1]}, 12),
        ("g = Tanh(x) y = Mul(g, x)", drawn(2, VOCABULARY), {}, 9),
        ("y = Relu(x)", drawn(5000, 1, 1, 2), {}, 4),
        ("y = Expand(x, shape)", drawn(2, 1), {"shape": [2, VOCABULARY]}, 6),
        ("t = Transpose(x) y = MatMul(x, t)", drawn(2, 16400), {}, 8),
        ("y = Conv <strides = [2], pads = [3, 2]> (x, w)", drawn(1, 2, 40001), {"w": drawn(2, 2, 7)}, 8),
        ("y = Conv <pads = [1, 1, 1, 1]> (x, w)", drawn(1, 1, 17000, 2), {"w": drawn(1, 1, 3, 3)}, 4),
        ("y = MaxPool <kernel_shape = [3], strides = [2], pads = [1, 1]> (x)", drawn(1, 2, 40001), {}, 8),
        ("y = Conv <strides = [5]> (x, w)", drawn(1, 1, 20000), {"w": drawn(4, 1, 10)}, 10),
        ("y = Conv <pads = [64, 64], group = 2> (x, w)", drawn(1, 8, 49), {"w": drawn(8, 4, 128)}, 16),
        ("y = Conv <strides = [16, 16]> (x, w)", drawn(1, 3, 64, 64), {"w": drawn(4, 3, 16, 16)}, 10),
        ("y = Conv <pads = [1, 1, 1, 1]> (x, w)", drawn(1, 4096, 17, 17), {"w": drawn(1, 4096, 3, 3)}, 4),
        ("y = ConvTranspose <strides = [8], pads = [4, 4]> (x, w)", drawn(1, 4, 3000), {"w": drawn(4, 2, 16)}, 8),
        ('y = Resize <mode = "linear"> (x, , scales)', drawn(1, 2, 3000), {"scales": [1.0, 1.0, 2.0]}, 24),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_past_a_limit_is_cut_into_few_tasks(specs, body, x, constants, most_tasks):
    found, expected, program = results(specs, body, {"x": x}, **constants)
    assert error(found, expected) < 0.005
    assert len(program.tasks) <= most_tasks


IS_SEEN = np.array([[0, 0, 0, 0], [1, 0, 1, 0], [1, 1, 1, 1]], "f4")
MASKINGS = {
    "constant": "m = Add(x, mask)",
    "product": "off = Sub(one, seen) term = Mul(off, low) m = Add(x, term)",
    "choice": "on = Cast <to = 9> (seen) term = Where(on, zero, low) m = Add(term, x)",
}


def masked(specs, masking, rest, x, low, is_seen=IS_SEEN, **constants):
    inputs = {"x": x} if masking == "constant" else {"x": x, "seen": is_seen}
    mask = np.where(is_seen, 0.0, low)
    return results(specs, f"{MASKINGS[masking]} {rest}", inputs, mask=mask, low=low, one=1.0, zero=0.0, **constants)[:2]


@pytest.mark.filterwarnings("ignore:.*taken for a mask")
@pytest.mark.parametrize("low", [-1e4, -3e4, -1e5, -1e9, float(np.finfo("f4").min)])
@pytest.mark.parametrize("masking", MASKINGS)
def test_a_row_that_is_masked_whole_is_as_in_float32(specs, masking, low):
    found, expected = masked(specs, masking, "y = Softmax(m)", drawn(2, 3, 4) + 8, low)
    assert error(found, expected) < 0.005


@pytest.mark.filterwarnings("ignore:.*taken for a mask")
@pytest.mark.parametrize(
    ("masking", "low"), [*((one, -1e9) for one in MASKINGS), ("constant", -np.inf), ("choice", -np.inf)]
)
@pytest.mark.parametrize("divisor", [8.0, 1e4, 0.125])
def test_a_mask_may_be_scaled_after_it_is_added(specs, masking, low, divisor):
    x, rest = drawn(2, 2, 4) * divisor, "s = Div(m, divisor) y = Softmax(s)"
    assert error(*masked(specs, masking, rest, x, low, IS_SEEN[1:], divisor=divisor)) < 0.005


@pytest.mark.parametrize("body", ["y = Attention(x, k, k, m)", "s = Cast <to = 9> (m) y = Attention(x, k, k, s)"])
def test_attention_gives_0_for_a_query_that_sees_no_key(specs, body):
    mask = IS_SEEN if "Cast" in body else np.where(IS_SEEN, 0, -np.inf).astype("f4")
    found, expected, _ = results(specs, body, {"x": drawn(1, 4, 3, 8), "k": drawn(1, 2, 4, 8), "m": mask})
    assert not found[:, :, 0].any()
    assert error(found[:, :, 1:], expected[:, :, 1:]) < 0.005


def test_an_einsum_that_takes_a_diagonal_is_refused(specs):
    with pytest.raises(anefw.UnsupportedError, match="takes a diagonal"):
        compiled(specs, "h13", model_of('y = Einsum <equation = "ii->i"> (x)', {"x": drawn(3, 3)}))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_models_with_these_operators_are_right_or_explained(specs):
    verdicts = [check(MORE_STEPS_FROM + seed, specs) for seed in range(100, 112)]
    assert verdicts.count("right") >= 10, verdicts


@pytest.mark.filterwarnings("ignore:.*assumed", "error:.*expanded")
@pytest.mark.parametrize(("op", "kernel", "stride"), [("conv", 40, 1), ("conv", 10, 5), ("conv_transpose", 4, 2)])
def test_weights_that_are_rearranged_stay_quantised(op, kernel, stride):
    x, values = placeholder("x", (1, 32, 1, 64)), {"x": drawn(1, 32, 1, 64)}
    weights = affine_constant(np.round(20 * drawn(32, 32, 1, kernel)), 1 / 300, bits=8)
    graph = Graph.of([x], {"y": make_node(op, x, weights, stride=(1, stride))})
    program = anefw.compile_model(graph, "m4").program
    assert error(emulated(program, values)["y"], graph.evaluate(values)["y"]) < 0.005
    assert sum(len(buffer.data or b"") for buffer in program.buffers) < 1.8 * weights.value.size
