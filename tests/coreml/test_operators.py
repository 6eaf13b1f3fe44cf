"""One statement of MIL at a time, against numpy. benchmarks/coreml_operators.py runs coremltools' far larger suite."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import anefw

X = np.random.default_rng(0).normal(size=(2, 4, 3, 5)).round(2)
PLACES = np.array([[2, 0], [1, -1]])


def ints(*values):
    return f"tensor<int32, [{len(values)}]>({list(values)})"


def bools(*values):
    return f"tensor<bool, [{len(values)}]>({str(list(map(bool, values))).lower()})"


def reals(values):
    return f"tensor<fp32, {list(values.shape)}>({values.tolist()})"


def updated(index, values):
    y = X.copy()
    y[index] = values
    return y


def normalised(axes):
    return (X - X.mean(axes, keepdims=True)) / np.sqrt(X.var(axes, keepdims=True) + 1e-5)


def interpolated(places):
    return np.apply_along_axis(lambda row: np.interp(places, range(5), row), 3, X)


def attended(scores):
    return np.exp(scores) / np.exp(scores).sum(-1, keepdims=True) @ X


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


GAMMA = np.arange(4.0)
KERNELS = np.arange(8.0).reshape(2, 1, 2, 1, 2)
CASES = [
    (f"reshape(x = x, shape = {ints(-1, 0)})", X.reshape(-1, 5)),
    (f"expand_dims(x = x, axes = {ints(-1, 1)})", X[:, None, ..., None]),
    ("stack(values = (x, x), axis = int32(-1))", np.stack([X, X], -1)),
    (f"reverse(x = x, axes = {ints(1, -1)})", X[:, ::-1, :, ::-1]),
    (
        f'pad(x = x, pad = {ints(1, 0, 0, 2)}, mode = string("replicate"))',
        np.pad(X, [(0, 0), (0, 0), (1, 0), (0, 2)], "edge"),
    ),
    ("sliding_windows(x = x, axis = int32(3), size = int32(3), stride = int32(2))", X[..., [[0, 1, 2], [2, 3, 4]]]),
    (
        f"slice_by_index(x = x, begin = {ints(-1, 3, 0, 1)}, end = {ints(0, 0, 0, -1)}, stride = {ints(1, -2, 1, 2)}, "
        f"end_mask = {bools(0, 1, 1, 0)}, squeeze_mask = {bools(1, 0, 0, 0)})",
        X[-1, 3::-2, :, 1:-1:2],
    ),
    (f"slice_by_size(x = x, begin = {ints(0, -3, 1, 0)}, size = {ints(1, 2, -1, 5)})", X[:1, 1:3, 1:]),
    (
        f"slice_update(x = x, update = {reals(np.ones((2, 3, 2)))}, begin = {ints(1, 1, 0, 0)}, "
        f"end = {ints(0, 3, 3, 4)}, stride = {ints(1, 1, 1, 3)}, squeeze_mask = {bools(1, 0, 0, 0)})",
        updated(np.s_[1, 1:3, :, 0:4:3], 1),
    ),
    ("gather(x = x, indices = places, axis = int32(2))", X[:, :, PLACES]),
    (
        "gather(x = x, indices = places, axis = int32(2), batch_dims = int32(1))",
        np.stack([X[n][:, PLACES[n]] for n in (0, 1)]),
    ),
    ("cumsum(x = x, axis = int32(1), reverse = bool(true), exclusive = bool(true))", X[:, ::-1].cumsum(1)[:, ::-1] - X),
    ("topk(x = x, k = int32(2), return_indices = bool(false))", -np.sort(-X)[..., :2]),
    ("band_part(x = x, lower = int32(0), upper = int32(2))", np.tril(np.triu(X), 2)),
    (f"layer_norm(x = x, axes = {ints(1)}, gamma = {reals(GAMMA)})", normalised(1) * GAMMA[:, None, None]),
    (f"instance_norm(x = x, beta = {reals(GAMMA)})", normalised((2, 3)) + GAMMA[:, None, None]),
    ("l2_norm(x = x)", X / np.sqrt((X**2).sum((1, 2, 3), keepdims=True))),
    (f"reduce_log_sum_exp(x = x, axes = {ints(-1, 1)})", np.log(np.exp(X).sum((1, 3)))),
    ("inverse(x = x, epsilon = fp32(8))", 1 / (X + 8)),
    ('gelu(x = x, mode = string("SIGMOID_APPROXIMATION"))', X * sigmoid(1.702 * X)),
    (f"prelu(x = x, alpha = {reals(GAMMA)})", np.where(X < 0, X * GAMMA[:, None, None], X)),
    ("matmul(x = x, y = x, transpose_x = bool(true))", X.swapaxes(2, 3) @ X),
    (
        f"scaled_dot_product_attention(query = x, key = x, value = x, attn_mask = {bools(1, 0, 1)})",
        attended(X @ X.swapaxes(2, 3) / 5**0.5 + [0, -np.inf, 0]),
    ),
    (
        f'avg_pool(x = x, kernel_sizes = {ints(1, 2)}, pad_type = string("same_lower"))',
        (X + np.pad(X, [(0, 0)] * 3 + [(1, 0)])[..., :5]) / 2,
    ),
    (
        f"conv_transpose(x = x, weight = {reals(np.ones((4, 1, 1, 2)))}, strides = {ints(1, 2)}, "
        f'pad_type = string("custom"), pad = {ints(0, 0, 1, 0)})',
        X.sum(1, keepdims=True).repeat(2, 3)[..., 1:],
    ),
    (
        f"conv(x = volume, weight = {reals(KERNELS)}, groups = int32(2), dilations = {ints(2, 1, 1)})",
        np.einsum("ncdhwkl,ckl->ncdhw", sliding_window_view(X[None], (3, 2), (2, 4))[..., ::2, :], KERNELS[:, 0, :, 0]),
    ),
    (
        f'max_pool(x = volume, kernel_sizes = {ints(2, 3, 2)}, strides = {ints(2, 1, 1)}, pad_type = string("valid"))',
        sliding_window_view(X, (2, 3, 2), (1, 2, 3))[None, :, ::2].max((-3, -2, -1)),
    ),
    ("resize_nearest_neighbor(x = x, target_size_height = int32(2), target_size_width = int32(2))", X[..., ::2, 1::2]),
    ("upsample_nearest_neighbor(x = x, scale_factor_width = int32(2))", X.repeat(2, 3)),
    ("upsample_bilinear(x = x, scale_factor_width = fp32(1.5))", interpolated(np.linspace(0, 4, 7))),
    (
        "resize_bilinear(x = x, target_size_height = int32(3), target_size_width = int32(8))",
        interpolated(np.arange(8) * 5 / 8),
    ),
]


def result(folder, body):
    inputs = f"tensor<fp32, {list(X.shape)}> x, tensor<fp32, {[1, *X.shape]}> volume, tensor<int32, [2, 2]> places"
    (folder / "m.mil").write_text(f"program(1.3) {{ func main<ios18>({inputs}) {{ {body} }} -> (y); }}")
    return anefw.load_model(folder / "m.mil").evaluate({"x": X, "volume": X, "places": PLACES})["y"]


@pytest.mark.parametrize(("call", "expected"), CASES, ids=[call.partition("(")[0] for call, _ in CASES])
def test_an_operator(call, expected, tmp_path):
    found = result(tmp_path, f"tensor<fp32, {list(expected.shape)}> y = {call};")
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_an_lstm_that_runs_backwards(tmp_path):
    forward, feedback = (np.random.default_rng(1).normal(size=(8, size)).round(2) for size in (5, 2))
    hidden, cell, expected = np.ones((3, 2)), np.ones((3, 2)), []
    for step in X.reshape(8, 3, 5)[::-1]:
        admit, keep, show, new = np.split(step @ forward.T + hidden @ feedback.T, 4, 1)
        cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(new)
        hidden = sigmoid(show) * np.tanh(cell)
        expected.append(hidden)
    ones = reals(np.ones((3, 2)))
    body = f"""tensor<fp32, [8, 3, 5]> steps = reshape(x = x, shape = {ints(8, 3, 5)});
    tensor<fp32, [8, 3, 2]> y, tensor<fp32, [3, 2]> h, tensor<fp32, [3, 2]> c = lstm(x = steps, initial_h = {ones},
        initial_c = {ones}, weight_ih = {reals(forward)}, weight_hh = {reals(feedback)}, direction = string("reverse"),
        output_sequence = bool(true));"""
    np.testing.assert_allclose(result(tmp_path, body), expected, atol=1e-5)


def test_an_rnn(tmp_path):
    forward, feedback = (np.random.default_rng(1).normal(size=(2, size)).round(2) for size in (5, 2))
    expected = [np.ones((3, 2))]
    for step in X.reshape(8, 3, 5):
        expected.append(np.tanh(step @ forward.T + expected[-1] @ feedback.T + GAMMA[:2]))
    body = f"""tensor<fp32, [8, 3, 5]> steps = reshape(x = x, shape = {ints(8, 3, 5)});
    tensor<fp32, [8, 3, 2]> y, tensor<fp32, [3, 2]> h = rnn(x = steps, initial_h = {reals(expected[0])},
        weight_ih = {reals(forward)}, weight_hh = {reals(feedback)}, bias = {reals(GAMMA[:2])},
        output_sequence = bool(true));"""
    np.testing.assert_allclose(result(tmp_path, body), expected[1:], atol=1e-5)


def loop(limit):
    """It adds to each of the first channels the one before it."""
    tensor, channel = f"tensor<fp32, {list(X.shape)}>", "tensor<fp32, [2, 1, 3, 5]>"
    carried = f"(tensor<int32, [1]> i, {tensor} sums)"
    return f"""int32 largest = reduce_max(x = places);
    tensor<int32, [1]> count, {tensor} y = while_loop(loop_vars = ({ints(0)}, x))
        {carried} {{ tensor<bool, [1]> goes_on = less(x = i, y = {limit}); }} -> (goes_on)
        {carried} {{
            tensor<int32, [1]> next = add(x = i, y = int32(1));
            {channel} last = gather(x = sums, indices = i, axis = int32(1));
            {tensor} more = scatter(data = sums, indices = next, updates = last, axis = int32(1));
        }} -> (next, more);"""


def test_a_loop_is_unrolled(tmp_path):
    np.testing.assert_allclose(result(tmp_path, loop("int32(3)")), X.cumsum(1))


def test_a_loop_whose_length_depends_on_an_input_is_refused(tmp_path):
    with pytest.raises(anefw.UnsupportedError, match="number of its rounds"):
        result(tmp_path, loop("largest"))
