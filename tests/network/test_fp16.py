"""Models that plain fp16 gets wrong are right by default. The expected values are onnxruntime's."""

import numpy as np
import onnx
import pytest
from onnx import parser
from onnx_helpers import GENERATIONS, compiled, decompiled, emulated, in_onnxruntime, with_four_axes

import anefw
import anefw_emulate
from anefw.graph import decompile, simplify
from anefw_network.onnx.reader import read_model
from helpers import cli

pytestmark = pytest.mark.filterwarnings("ignore:no sample shows")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4, 64))
W = RANDOM.normal(size=(64, 64)).astype("f2").astype(float) / 8


def model_of(body, **constants):
    """From ONNX's text form. The input is x, of X's shape, and the output y."""
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> m (float[4, 64] x) => (y) {{ {body} }}')
    for name, value in {"last": np.array([-1]), "two": 2.0, "one": 1.0, "half": 0.5, **constants}.items():
        if name in {source for node in model.graph.node for source in node.input}:
            array = np.asarray(value)
            array = array.astype("f4") if array.dtype.kind == "f" else array
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return onnx.shape_inference.infer_shapes(model)


def error(found, expected):
    return np.linalg.norm(found.reshape(expected.shape).astype("f8") - expected) / np.linalg.norm(expected.astype("f8"))


def is_right(specs, model, x, tolerance=0.004, generations=("h13",)):
    x = x.astype("f2").astype("f4")
    (expected,) = in_onnxruntime(model, {"x": x})
    for generation in generations:
        program = compiled(specs, generation, model)
        assert error(emulated(program, {"x": x})["y"], expected) < tolerance
    (again,) = in_onnxruntime(decompiled(program), with_four_axes(program, {"x": x}))
    assert error(again, expected) < tolerance
    return program


GELUS = {
    "operator": "y = Gelu(x)",
    "tanh": 'y = Gelu<approximate="tanh">(x)',
    "erf": "a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)",
    "cubic": "a = Pow(x, three) b = Mul(a, term) c = Add(x, b) d = Mul(c, factor) e = Tanh(d) f = Add(e, one)"
    " g = Mul(x, half) y = Mul(g, f)",
}


@pytest.mark.parametrize("size", [0.001, 0.1, 1, 100])
@pytest.mark.parametrize("spelling", GELUS)
def test_gelu_is_close_at_every_size(specs, spelling, size):
    model = model_of(GELUS[spelling], root=1.414, three=3.0, term=0.044715, factor=0.7978846)
    program = is_right(specs, model, X * size, 0.002)
    assert len(program.tasks) == 2 and [layer.kind for layer in decompile(program).layers] == ["gelu"]


SUMS_OF_SQUARES = {
    "l2": "n = ReduceL2(x, last) y = Div(x, n)",
    "norm alone": "y = ReduceL2<keepdims=0>(x, last)",
    "torch normalize": "n = ReduceL2(x, last) c = Clip(n, tiny) e = Expand(c, shape) y = Div(x, e)",
    "tensorflow": "s = Mul(x, x) t = ReduceSum(s, last) m = Max(t, tiny) r = Sqrt(m) q = Reciprocal(r) y = Mul(x, q)",
    "old clamp": "t = ReduceSumSquare(x, last) c = Clip(t, tiny, widest) r = Sqrt(c) y = Div(x, r)",
    "scaled guard": "t = ReduceSumSquare(x, last) g = Add(t, tiny) h = Mul(g, half) y = Sqrt(h)",
    "product": "t = ReduceSumSquare(x, last) h = Mul(x, milli) u = ReduceSumSquare(h, last) p = Mul(t, u) y = Sqrt(p)",
    "two sums": "t = ReduceSumSquare(x, last) h = Relu(x) u = ReduceSumSquare(h, last) p = Add(t, u) y = Sqrt(p)",
    "dot product": "r = Reshape(x, rows) c = Transpose<perm=[0, 2, 1]>(r) t = MatMul(r, c) y = Sqrt(t)",
    "guarded energy": "r = Relu(x) s = Mul(r, r) g = Add(s, tiny) y = Log(g)",
    "power": "s = Pow(x, two) t = ReduceMean(s, last) v = Add(t, tiny) r = Pow(v, inverse) y = Mul(x, r)",
    "dropped axes": "t = ReduceSumSquare<keepdims=0>(x, last) h = Mul(t, half) v = Add(h, tiny) y = Sqrt(v)",
    "reshaped squares": "s = Mul(x, x) r = Reshape(s, groups) t = ReduceSum(r, last) y = Sqrt(t)",
    "transposed squares": "s = Mul(x, x) r = Transpose(s) t = ReduceMean(r, last) y = Sqrt(t)",
    "energy": "t = ReduceSumSquare(x, last) y = Log(t)",
    "magnitude": "z = Transpose(x) w = Reshape(z, shape) a = Mul(x, x) b = Mul(w, w) t = Add(a, b) y = Sqrt(t)",
    "variance": "s = Mul(x, x) a = ReduceMean(s, last) m = ReduceMean(x, last) b = Mul(m, m) v = Sub(a, b) y = Sqrt(v)",
    "flax": "s = Mul(x, x) a = ReduceSum<keepdims=0>(s, last) t = ReduceSum<keepdims=0>(x, last) q = Mul(a, share)"
    " m = Mul(t, share) b = Mul(m, m) v = Sub(q, b) p = Max(zero, v) u = Unsqueeze(p, last) g = Add(u, tiny)"
    " r = Sqrt(g) c = Unsqueeze(m, last) d = Sub(x, c) y = Div(d, r)",
}


@pytest.mark.parametrize("size", [0.001, 1000])
@pytest.mark.parametrize("spelling", SUMS_OF_SQUARES)
def test_no_sum_of_squares_is_stored(specs, spelling, size):
    shapes = {"shape": np.array([4, 64]), "groups": np.array([4, 8, 8]), "rows": np.array([4, 1, 64])}
    numbers = {"tiny": 1e-12, "widest": np.finfo("f4").max, "inverse": -0.5, "share": 1 / 64, "zero": 0.0}
    model = model_of(SUMS_OF_SQUARES[spelling], milli=0.1 / size, **numbers, **shapes)
    is_right(specs, model, X * size, generations=GENERATIONS)


@pytest.mark.parametrize("epsilon", [1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-12])
@pytest.mark.parametrize("size", [2e-4, 1e-3, 100])
def test_an_epsilon_keeps_its_value(specs, epsilon, size):
    model = model_of(f"y = LayerNormalization<epsilon={epsilon:.15f}>(x, scale)", scale=W[0] + 1)
    program = is_right(specs, model, X * size)
    assert [layer.kind for layer in decompile(program).layers] == ["layer_norm"]


@pytest.mark.parametrize("body", ["z = Sub(h, g) r = Mul(z, big) y = Add(r, x)", "z = Sub(h, g) y = Mul(z, big)"])
def test_a_curve_that_cancels_is_taken_for_no_function(body):
    """h and g are equal, but each has a rounded constant of its own."""
    model = model_of(f"a = Mul(x, c) h = Abs(a) b = Abs(x) g = Mul(b, c) {body}", c=0.7, big=3e4)
    found = simplify(read_model(model, {}))[0].evaluate({"x": X})["y"]
    np.testing.assert_allclose(found, in_onnxruntime(model, {"x": X})[0], atol=1e-6)


def test_a_row_of_zeros_is_normed_to_zeros(specs):
    is_right(specs, model_of("y = LayerNormalization<epsilon=1e-12>(x, scale)", scale=W[0]), X * [[0], [1], [1], [1]])


@pytest.mark.parametrize(
    "body",
    [
        "p = Softmax(x) g = Add(p, tiny) y = Log(g)",
        "p = Softmax(x) g = Clip(p, tiny, half) y = Log(g)",
        "p = Exp(x) g = Add(p, two) y = Log(g)",
        "a = Abs(x) n = Sub(low, a) e = Elu(n) y = Add(e, one)",
    ],
)
def test_no_tiny_probability_is_stored(specs, body):
    is_right(specs, model_of(body, tiny=1e-12, low=-6.0), X * 8, 0.006)


def test_the_logarithm_of_a_sigmoid(specs):
    """onnxruntime's own sigmoid is 0 far to the left."""
    found = emulated(compiled(specs, "h13", model_of("p = Sigmoid(x) y = Log(p)")), {"x": X * 8})["y"]
    assert error(found, -np.logaddexp(0, -X * 8)) < 0.002


def test_the_lower_of_two_masks_loses(specs):
    body = "a = Where(first, high, x) b = Where(others, low, a) y = Softmax(b)"
    is_right(specs, model_of(body, first=np.arange(64) == 0, others=np.arange(64) > 0, high=-1e5, low=-1e9), X)


@pytest.mark.parametrize("guard", [1e-4, 1e-9, 1e-12])
def test_a_guard_stays(specs, guard):
    is_right(specs, model_of("e = Exp(x) g = Add(e, guard) y = Log(g)", guard=guard), np.where(X < 0, -40, X))


@pytest.mark.parametrize(
    ("body", "constant", "size"),
    [
        ("y = MatMul(x, c)", W / 100, 0.01),
        ("y = MatMul(x, c)", W * 1e-5, 100),
        ("y = MatMul(x, c)", W * 1e6, 0.001),
        ("t = Transpose(x) y = MatMul(c, t)", W / 100, 0.01),
        ("y = Mul(x, c)", 1e-7, 1000),
        ("y = Div(x, c)", 1e-6, 0.001),
        ("y = Mul(x, c)", W[0] * 1e-6, 1000),
        ("y = Min(x, c)", 1e6, 1),
        ("y = Elu(x)", 0, 0.002),
        ("r = Reshape(x, c) y = MatMul(small, r)", np.array([2, 64, 2]), 0.01),
        ("s = Softmax(x) y = Log(s)", 0, 10),
    ],
)
def test_constants_are_scaled_into_range(specs, body, constant, size):
    is_right(specs, model_of(body, c=constant, small=W / 100), X * size, 0.006, GENERATIONS)


@pytest.mark.parametrize("copies", [32, 300])
def test_small_weights_of_a_wide_layer(specs, copies):
    """The wider has more inputs than a task takes, and is added up in parts."""
    body = f"r = Concat<axis=1>({', '.join('x' * copies)}) y = MatMul(r, c)"
    is_right(specs, model_of(body, c=np.random.default_rng(1).normal(size=(64 * copies, 8)) * 1e-4), X / 5)


def test_a_bias_past_the_accumulators_limit(specs):
    model = model_of("p = MatMul(x, c) y = Add(p, b)", c=np.ones((64, 2)), b=np.array([40000.0, -50000.0]))
    is_right(specs, model, X)


def test_lifted_weights_leave_room_for_large_inputs(specs):
    is_right(specs, model_of("y = MatMul(x, c)", c=np.full((64, 2), 1e-3)), np.full(X.shape, 2000))
    few = model_of("r = Reshape(x, rows) y = MatMul(r, c)", rows=np.array([-1, 4]), c=np.full((4, 2), 1e-3))
    is_right(specs, few, np.full(X.shape, 30000))


@pytest.mark.filterwarnings("error:.*infinite")
@pytest.mark.parametrize("low", [-1e6, -1e9, np.finfo("f4").min, -np.inf])
@pytest.mark.parametrize(
    "masking", ["m = Add(x, mask)", "m = Where(hidden, low, x)", "a = Add(x, mask) m = Mul(a, half)"]
)
def test_a_mask_is_any_low_constant_before_a_softmax(specs, masking, low):
    hidden = np.triu(np.ones(X.shape, bool), 9)
    is_right(specs, model_of(f"{masking} y = Softmax(m)", mask=np.where(hidden, low, 0), hidden=hidden, low=low), X * 9)


@pytest.mark.parametrize(
    "body",
    [
        "y = Add(x, c)",
        "m = Add(x, c) s = Softmax(m) y = Mul(s, m)",
        "m = Add(x, c) n = Neg(m) y = Softmax(n)",
        "m = Add(x, c) n = Sub(one, m) y = Softmax(n)",
    ],
)
def test_a_large_constant_that_is_no_mask_is_refused_by_node(specs, body):
    with pytest.raises(anefw.UnsupportedError, match=r"1 of its nodes.*\b[ym]\b.*past the limit of fp16"):
        compiled(specs, "h13", model_of(body, c=-1e9 * (X[0] > 0)))


def with_samples(folder, model, x, code=0):
    onnx.save(model, folder / "m.onnx")
    np.savez(folder / "x.npz", x=x)
    return cli("compile", folder / "m.onnx", "-g", "m1", "-o", folder / "m.td", "-i", folder / "x.npz", code=code)


@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("a = MatMul(x, big) b = Relu(a) c = MatMul(b, big) d = Add(c, a) y = LayerNormalization(d, ones)", 100),
        ("a = MatMul(x, small) b = MatMul(a, small) y = MatMul(b, big)", 1),
        ("y = MatMul(x, w)", 3e-4),
        ("t = Transpose(x) a = MatMul(x, t) y = Mul(a, milli)", 100),
        ("t = Transpose(x) a = MatMul(x, t) y = Div(a, milli)", 0.001),
        ("a = Mul(x, x) b = Mul(a, x) c = Abs(b) d = Add(c, one) y = Log(d)", 100),
        ("a = Mul(x, x) b = Add(a, one) c = Sqrt(b) d = Mul(a, x) y = Div(d, c)", 60),
        ("a = Exp(x) b = ReduceMax(a, last) y = Div(a, b)", 6),
        ("a = MatMul(x, big) y = Tanh(a)", 1000),
        ("a = MatMul(x, small) y = LayerNormalization(a, ones)", 1),
        ("r = Relu(x) g = Add(r, tiny) y = Div(r, g)", 1),
        ("r = Relu(x) g = Add(r, tiny) q = Div(x, g) y = Mul(q, r)", 1),
        ("a = Mul(x, huge) y = LayerNormalization(a, ones)", 100),
    ],
)
def test_real_inputs_choose_the_scales(tmp_path, body, size):
    model = model_of(body, big=W * 1024, small=W / 1000, w=W, ones=np.ones(64), milli=1e-3, tiny=1e-12, huge=W[0] * 1e7)
    x = (X * size).astype("f2").astype("f4")
    with_samples(tmp_path, model, x)
    found = anefw_emulate.run(tmp_path / "m.td", {"x": x[None, None]})["y"]
    assert error(found, in_onnxruntime(model, {"x": x})[0]) < 0.01


SPECTRUM = abs(X) * [[0], [1], [1], [1]]
"""Its first frame is silent."""


@pytest.mark.parametrize("guard", [1e-10, 1e-6, 1e-5, 1e-4])
def test_the_guard_of_a_logarithm_stays_out_of_the_product_before_it(specs, guard):
    model = model_of("m = MatMul(x, filters) g = Add(m, guard) y = Log(g)", filters=abs(W) * 4, guard=guard)
    is_right(specs, model, SPECTRUM, 0.002)


def test_a_large_factor_leaves_a_logarithm(specs):
    is_right(specs, model_of("m = Mul(x, factor) g = Add(m, one) y = Log(g)", factor=2.0**20), SPECTRUM * 10)


def test_silence_is_no_overflow(tmp_path):
    body = "a = Mul(x, x) h = Mul(x, half) b = Mul(h, h) p = Add(a, b) g = Max(p, tiny) y = Log(g)"
    model = model_of(body, tiny=1e-12)
    with_samples(tmp_path, model, SPECTRUM)
    told = cli("run", tmp_path / "m.td", "-i", tmp_path / "x.npz", "-o", tmp_path / "y.npz").output
    assert "at or near 0" in told and "overflows" not in told
    assert error(np.load(tmp_path / "y.npz")["y"], in_onnxruntime(model, {"x": SPECTRUM})[0]) < 0.004


def test_a_quiet_edge_of_the_sample_sets_no_scale(tmp_path):
    model = model_of(
        "r = Gather<axis=1>(x, edge) c = Concat<axis=1>(r, x) y = MatMul(c, w)",
        edge=np.array([2, 1]),
        w=np.vstack([W[:2], W]),
    )
    with_samples(tmp_path, model, X * np.where(np.arange(64) < 3, 1e-7, 1))
    found = anefw_emulate.run(tmp_path / "m.td", {"x": X[None, None]})["y"]
    assert error(found, in_onnxruntime(model, {"x": X})[0]) < 0.004


def test_a_tensor_that_vanishes_in_float32_sets_no_scale(tmp_path):
    with_samples(tmp_path, model_of("a = Add(x, low) e = Exp(a) y = Add(e, x)", low=-720.0), X)
    assert error(anefw_emulate.run(tmp_path / "m.td", {"x": X[None, None]})["y"], X) < 0.001


def test_what_cannot_be_held_is_refused_by_node(tmp_path):
    error = with_samples(tmp_path, model_of("a = Relu(x) y = Mul(a, x)"), X * 1000, code=1).stderr
    assert "1 of its nodes" in error and "y (" in error and "which fp16 cannot hold" in error
    assert not (tmp_path / "m.td").exists()


def test_samples_with_nan_are_refused(tmp_path):
    assert "holds NaN" in with_samples(tmp_path, model_of("y = Relu(x)"), X * np.nan, code=2).stderr
    assert "holds NaN" in cli("precision", tmp_path / "m.onnx", "-g", "m1", "-i", tmp_path / "x.npz", code=2).stderr


def test_samples_of_another_shape_are_refused(tmp_path):
    assert "x takes numbers in shape [4, 64]" in with_samples(tmp_path, model_of("y = Relu(x)"), X.T, code=2).stderr
