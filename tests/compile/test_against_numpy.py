"""Compile, save, load and emulate, and compare with numpy in float64."""

import math
import warnings

import numpy as np
import pytest

import anefw
import anefw_compile
import anefw_emulate
from anefw_compile import Builder

# A hazard in the emulator is a fault here. What it assumes, the compiler assumes too.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*assumed", "ignore:.*too small for the acc")

GENERATIONS = ("h13", "h16")
BINARY = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "minimum": np.minimum,
    "maximum": np.maximum,
}
erf = np.vectorize(math.erf)
# Each function, and the error of a straight line between its knots.
ACTIVATIONS = {
    None: (lambda x: x, 0),
    "relu": (lambda x: np.maximum(x, 0), 0),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 0.004),
    "tanh": (np.tanh, 0.002),
    "silu": (lambda x: x / (1 + np.exp(-x)), 0.016),
    "gelu": (lambda x: x * (1 + erf(x / math.sqrt(2))) / 2, 0.007),
}


def draw(random, *shape, scale=1.0):
    return (random.standard_normal(shape) * scale).astype(np.float16).astype(float)


def draw_layer(random, *shape):
    return draw(random, *shape, scale=math.prod(shape[1:]) ** -0.5), draw(random, shape[0])


def size(random, most):
    """Small sizes are as likely as large ones."""
    return int(math.exp(random.uniform(0, math.log(most + 1))))


def pick(random, choices):
    return list(choices)[random.integers(len(choices))]


def convolved(x, weights, biases, stride, pad, groups):
    outputs, inputs, *kernel = weights.shape
    if pad == "same":
        totals = [
            max(0, (math.ceil(n / stride) - 1) * stride + k - n) for n, k in zip(x.shape[2:], kernel, strict=True)
        ]
        zeros = [(total // 2, total - total // 2) for total in totals]
    else:
        zeros = [(0, 0) if pad == "valid" else (pad, pad)] * 2
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), *zeros]), kernel, axis=(2, 3))
    windows = windows[:, :, ::stride, ::stride]
    grouped = windows.reshape(len(x), groups, inputs, *windows.shape[2:])
    y = np.einsum("ngihwyx,goiyx->ngohw", grouped, weights.reshape(groups, -1, inputs, *kernel), optimize=True)
    return y.reshape(len(x), outputs, *y.shape[3:]) + (0 if biases is None else biases[:, None, None])


@pytest.fixture
def check(tmp_path, environment):
    def check(builder, result, inputs, expected, slack=0.0, suffix=".td"):
        path = tmp_path / f"program{suffix}"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "no Linux driver|omarchy-ane")
            anefw_compile.save(builder.build(y=result), path, environment=environment)
        program = anefw.load_program(path, environment=environment)
        (y,) = anefw_emulate.run(program, inputs).values()
        assert y.shape == result.shape and np.any(expected)
        np.testing.assert_allclose(y, expected.reshape(y.shape), rtol=2e-3, atol=2e-3 + slack)
        return program

    return check


def elementwise_case(random, builder):
    shape = [size(random, most) for most in (4, 300, 30, 100)]
    other = [1 if random.random() < 0.2 else n for n in shape]
    name, x, z = pick(random, BINARY), draw(random, *shape), draw(random, *other)
    if random.random() < 0.2:
        z = abs(z.flat[0])
        return getattr(builder, name)(builder.input("x", shape), z), {"x": x}, BINARY[name](x, z)
    x, z = (z, x) if random.random() < 0.5 else (x, z)
    result = getattr(builder, name)(builder.input("x", x.shape), builder.input("z", z.shape))
    return result, {"x": x, "z": z}, BINARY[name](x, z)


def activation_case(random, builder):
    name = pick(random, [name for name in ACTIVATIONS if name])
    x = draw(random, size(random, 3), size(random, 200), size(random, 20), 4 + size(random, 200), scale=4)
    function, slack = ACTIVATIONS[name]
    return builder.activation(builder.input("x", x.shape), name), {"x": x}, function(x), slack


def matmul_case(random, builder):
    x = draw(random, 1, size(random, 2), size(random, 200), size(random, 1500))
    weights, biases = draw_layer(random, 3 + size(random, 1100), x.shape[3])
    biases, name = pick(random, [biases, None]), pick(random, [None, *ACTIVATIONS])
    function, slack = ACTIVATIONS[name]
    result = builder.linear(builder.input("x", x.shape), weights, biases, activation=name, sparse=random.random() < 0.1)
    return result, {"x": x}, function(x @ weights.T + (0 if biases is None else biases)), slack


def conv_case(random, builder):
    groups = pick(random, [1, 1, 2, 3, 37])
    inputs, outputs = (size(random, 100 // groups) for _ in range(2))
    kernel = size(random, 5), size(random, 7)
    x = draw(random, size(random, 2), groups * inputs, kernel[0] + size(random, 30), kernel[1] + size(random, 150))
    weights, biases = draw_layer(random, groups * outputs, inputs, *kernel)
    options = {"stride": pick(random, [1, 2]), "pad": pick(random, ["same", "valid", 1]), "groups": groups}
    biases, name = pick(random, [biases, None]), pick(random, [None, *ACTIVATIONS])
    function, slack = ACTIVATIONS[name]
    result = builder.conv(builder.input("x", x.shape), weights, biases, activation=name, **options)
    return result, {"x": x}, function(convolved(x, weights, biases, **options)), slack


@pytest.mark.parametrize("seed", range(200))
def test_random_shapes(seed, check, environment):
    random = np.random.default_rng(seed)
    builder = Builder(pick(random, GENERATIONS), environment)
    case = (elementwise_case, activation_case, matmul_case, conv_case, matmul_case, conv_case)[seed % 6]
    check(builder, *case(random, builder), suffix=pick(random, [".td", ".hwx", ".ane"]))


@pytest.mark.parametrize("generation", GENERATIONS)
def test_feed_forward_block(generation, check, environment):
    random, builder = np.random.default_rng(0), Builder(generation, environment)
    x, (w1, b1), (w2, b2) = draw(random, 1, 1, 64, 768), draw_layer(random, 3072, 768), draw_layer(random, 768, 3072)
    y = builder.linear(builder.linear(builder.input("x", x.shape), w1, b1, activation="gelu"), w2, b2)
    expected = ACTIVATIONS["gelu"][0](x @ w1.T + b1) @ w2.T + b2
    assert len(check(builder, y, {"x": x}, expected, slack=0.012).tasks) == 4


@pytest.mark.parametrize(
    ("generation", "rows", "inputs", "outputs", "activation", "tasks"),
    [
        ("h13", 300, 2500, 290, None, 3),  # The weights outgrow the cores.
        ("h16", 300, 2500, 290, "tanh", 3),
        ("h13", 130, 8200, 17, None, 6),  # The input outgrows L2.
        ("h13", 3, 33000, 20, None, 8),  # The rows are wider than a task.
        ("h13", 3, 16385, 20, "sigmoid", 6),
        ("h16", 2, 65600, 5, None, 5),
        ("h13", 2, 9, 16500, "relu", 4),
        ("h13", 17000, 3, 5, None, 4),
    ],
)
def test_large_matmuls_are_split(generation, rows, inputs, outputs, activation, tasks, check, environment):
    random, builder = np.random.default_rng(1), Builder(generation, environment)
    x, (weights, biases) = draw(random, 1, 1, rows, inputs), draw_layer(random, outputs, inputs)
    function, slack = ACTIVATIONS[activation]
    y = builder.linear(builder.input("x", x.shape), weights, biases, activation=activation)
    assert len(check(builder, y, {"x": x}, function(x @ weights.T + biases), slack + 0.004).tasks) == tasks


@pytest.mark.parametrize(
    ("shape", "outputs", "groups", "stride"),
    [((1, 256, 13, 12), 250, 1, 1), ((1, 700, 25, 25), 100, 1, 2), ((1, 1600, 4, 131), 70, 2, 1)],
)
def test_convolutions_whose_weights_outgrow_the_cores(shape, outputs, groups, stride, check, environment):
    random, builder = np.random.default_rng(2), Builder("h13", environment)
    x, (weights, biases) = draw(random, *shape), draw_layer(random, outputs * groups, shape[1] // groups, 3, 3)
    y = builder.conv(builder.input("x", shape), weights, biases, stride=stride, groups=groups)
    program = check(builder, y, {"x": x}, convolved(x, weights, biases, stride, "same", groups))
    assert len(program.tasks) > groups
    assert max(size for operation in program.operations for _, size in operation.neural.weights.cores) <= 0x10000


def test_rows_that_outgrow_l2_are_split_by_channels(check, environment):
    random, builder = np.random.default_rng(3), Builder("h13", environment)
    x, z = draw(random, 1, 8000, 1, 130), draw(random, 1, 1, 1, 130)
    y = builder.activation(builder.add(builder.input("x", x.shape), builder.constant(z)), "relu")
    assert len(check(builder, y, {"x": x}, np.maximum(x + z, 0)).tasks) > 2


@pytest.mark.parametrize("generation", GENERATIONS)
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("exp", np.exp),
        ("log2", np.log2),
        ("sqrt", np.sqrt),
        ("rsqrt", lambda x: x**-0.5),
        ("reciprocal", np.reciprocal),
    ],
)
def test_tables_that_reduce_their_range(generation, name, function, check, environment):
    builder, x = Builder(generation, environment), np.linspace(0.05, 2.5, 99).astype(np.float16).astype(float)
    check(builder, builder.activation(builder.input("x", x.shape), name), {"x": x.reshape(1, 1, 1, -1)}, function(x))


@pytest.mark.parametrize("generation", GENERATIONS)
def test_a_graph_with_two_outputs(generation, environment):
    random, builder = np.random.default_rng(4), Builder(generation, environment)
    x, z = draw(random, 2, 5, 3, 7), 1 + abs(draw(random, 2, 5, 3, 7))
    first = builder.input("x", x.shape)
    quotient = builder.divide(builder.abs(first), builder.input("z", z.shape))
    program = builder.build(quotient=quotient, rest=builder.subtract(quotient, first))
    outputs = anefw_emulate.run(program, {"x": x, "z": z})
    np.testing.assert_allclose(outputs["quotient"], abs(x) / z, atol=4e-3)
    np.testing.assert_allclose(outputs["rest"], abs(x) / z - x, atol=6e-3)


def test_a_batch_norm_has_a_scale_and_a_shift_for_each_channel(check, environment):
    builder, x = Builder("h13", environment), draw(np.random.default_rng(0), 1, 2, 3, 4)
    y = builder.batch_norm(builder.input("x", x.shape), [2, 3], [1, 0], [0, 1], [4, 1], epsilon=0)
    check(builder, y, {"x": x}, np.stack([x[0, 0] + 1, 3 * (x[0, 1] - 1)]), slack=0.005)
