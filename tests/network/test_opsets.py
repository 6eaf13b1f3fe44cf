"""An operator has the meaning of its model's opset, on inputs and on constants, as onnxruntime shows."""

from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx_helpers import GENERATIONS, compiled, emulated, error

import anefw
from anefw_compile.passes import lowered
from anefw_compile.target import find_target
from anefw_network.onnx import operators
from anefw_network.onnx.reader import read_model

pytestmark = pytest.mark.filterwarnings("ignore:no sample shows")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2, 4, 7, 6)).astype("f4")
NEWEST = 23
"""That every supported onnxruntime runs."""


def drawn(*shape):
    return RANDOM.uniform(0.5, 1.5, shape).astype("f4")


def whole(*numbers):
    return np.array(numbers, np.int64)


def floats(*numbers):
    return np.array(numbers, "f4")


def one_node(op, opset, *others, x=X, is_constant=False, outputs=1, **attributes):
    """Its first input is x, and the others are constants."""
    names = ["" if one is None else f"c{position}" for position, one in enumerate(others)]
    constants = [
        numpy_helper.from_array(np.asarray(one), name) for one, name in zip(others, names, strict=True) if name
    ]
    constants += [numpy_helper.from_array(x, "x")] if is_constant else []
    inputs = (
        [] if is_constant else [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)]
    )
    results = [f"y{number}" for number in range(outputs)]
    node = helper.make_node(op, ["x", *names], results, **attributes)
    graph = helper.make_graph([node], "m", inputs, list(map(helper.make_empty_tensor_value_info, results)), constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def expected_of(model, x=X):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {"x": x} if model.graph.input else {})


def assert_read_as(model, expected, x=X):
    found = read_model(model, {}).evaluate({"x": x}).values()
    for one, other in zip(found, expected, strict=True):
        assert one.shape == other.shape
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-5)


def forms():
    """An operator, the opsets in which the form holds, its other inputs and its attributes."""
    for op, attributes in product(("Softmax", "LogSoftmax"), ({}, {"axis": 2})):
        yield op, (7, NEWEST), (), attributes
    for op in ("Elu", "Selu", "LeakyRelu", "HardSigmoid", "Softplus", "Flatten", "Transpose", "Dropout", "ReduceL2"):
        yield op, (7, NEWEST), (), {}
    for op in ("ReduceMean", "ReduceLogSumExp", "ReduceL1", "ReduceMax"):
        yield op, (7, 17), (), {"axes": [1, 3], "keepdims": 0}
        yield op, (18, NEWEST), (whole(1, -1),), {}
    yield "ReduceSum", (7, 12), (), {"axes": [2]}
    yield "ReduceSum", (13, NEWEST), (), {"noop_with_empty_axes": 1}
    yield "Clip", (7, 10), (), {"max": 0.5}
    yield "Clip", (11, NEWEST), (None, np.float32(0.5)), {}
    yield "Pad", (7, 10), (), {"pads": [0, 0, 1, 2, 0, 1, 0, 1], "value": 2.0}
    for mode in ("constant", "reflect", "edge"):
        yield "Pad", (11, NEWEST), (whole(0, 0, 1, 2, 0, 0, 3, 1),), {"mode": mode}
    yield "Slice", (7, 9), (), {"starts": [1, -3], "ends": [3, 99], "axes": [1, 3]}
    yield "Slice", (10, NEWEST), (whole(-2, 0), whole(-99, 5), whole(2, 3), whole(-2, 3)), {}
    yield "Split", (7, 12), (), {"axis": 1, "split": [1, 3], "outputs": 2}
    yield "Split", (7, 17), (), {"axis": 3, "outputs": 3}
    yield "Split", (18, NEWEST), (), {"axis": 2, "num_outputs": 3, "outputs": 3}
    yield "Unsqueeze", (7, 12), (), {"axes": [3, 0]}
    yield "Unsqueeze", (13, NEWEST), (whole(-1, 1),), {}
    yield "Reshape", (7, NEWEST), (whole(0, -1, 3),), {}
    yield "Gather", (7, NEWEST), (whole(0, 2, 4, 5, 5, 1, -1, 3).reshape(2, 4),), {"axis": 2}
    yield "PRelu", (7, NEWEST), (drawn(6),), {}
    yield "BatchNormalization", (7, NEWEST), [drawn(4) for _ in range(4)], {"epsilon": 0.1, "momentum": 0.5}
    yield "BatchNormalization", (7, 8), [drawn(4, 7, 6) for _ in range(4)], {"spatial": 0}
    yield "InstanceNormalization", (7, NEWEST), (drawn(4), drawn(4)), {}
    yield "GroupNormalization", (21, NEWEST), (drawn(4), drawn(4)), {"num_groups": 2}
    yield "LayerNormalization", (17, NEWEST), (drawn(7, 6), drawn(7, 6)), {"axis": 2}
    for op, mode in product(("MaxPool", "AveragePool"), ("", "SAME_LOWER", "SAME_UPPER", "VALID")):
        pads = {} if mode else {"pads": [1, 0, 1, 1]}
        yield op, (7, NEWEST), (), {"kernel_shape": [2, 2], "strides": [2, 1], "auto_pad": mode, **pads}
    yield "Conv", (7, NEWEST), (drawn(6, 2, 3, 2), drawn(6)), {"group": 2, "dilations": [2, 1], "pads": [1, 0, 2, 1]}
    for mode, scales in product(("nearest", "linear"), (floats(1, 1, 2, 1.5), floats(1, 1, 0.6, 0.7))):
        yield "Resize", (10, 10), (scales,), {"mode": mode}
        yield "Resize", (11, NEWEST), (floats(), scales), {"mode": mode}
    yield "Upsample", (7, 8), (), {"scales": [1.0, 1.0, 2.0, 3.0], "mode": "linear"}
    yield "Upsample", (9, 9), (floats(1, 1, 2.5, 3),), {}


@pytest.mark.parametrize(("op", "opsets", "others", "attributes"), list(forms()))
def test_each_version_of_an_operator(op, opsets, others, attributes):
    first, last = opsets
    for opset in {first, *(n for n in range(first, last + 1) if onnx.defs.get_schema(op, n).since_version == n)}:
        expected = expected_of(one_node(op, opset, *others, **attributes))
        for is_constant in (False, True):
            assert_read_as(one_node(op, opset, *others, is_constant=is_constant, **attributes), expected)


@pytest.mark.parametrize("placing", ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize(
    "attributes",
    [
        *({"nearest_mode": one} for one in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")),
        {"mode": "linear"},
        {"mode": "cubic"},
        {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5},
    ],
)
def test_resize(placing, attributes):
    for sizes in (whole(2, 4, 14, 10), whole(2, 4, 1, 4), whole(2, 4, 3, 23)):
        model = one_node("Resize", 19, None, None, sizes, coordinate_transformation_mode=placing, **attributes)
        assert_read_as(model, expected_of(model))


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("op", "opset", "others", "attributes", "expected"),
    [
        ("Add", 6, (floats(1, 2, 3, 4),), {"broadcast": 1, "axis": 1}, X + floats(1, 2, 3, 4)[:, None, None]),
        ("Mul", 1, (floats(1, 2),), {"broadcast": 1, "axis": 0, "consumed_inputs": [0]}, np.stack([X[0], 2 * X[1]])),
        ("Sub", 6, (np.ones(6, "f4"),), {"broadcast": 1}, X - 1),
        ("PRelu", 6, (floats(0, 0, 1, 1),), {}, np.concatenate([X[:, :2].clip(0), X[:, 2:]], 1)),
        ("Reshape", 1, (), {"shape": [8, -1]}, X.reshape(8, -1)),
        ("Concat", 1, (X,), {}, np.concatenate([X, X], 1)),
        ("Cast", 1, (), {"to": "FLOAT"}, X),
        ("Pad", 1, (), {"paddings": [1, 0, 0, 0, 0, 0, 0, 2]}, np.pad(X, [(1, 0), (0, 0), (0, 0), (0, 2)])),
        ("Dropout", 6, (), {"is_test": 1, "ratio": 0.3}, X),
        ("Upsample", 1, (), {"height_scale": 2.0, "width_scale": 1.0}, X.repeat(2, 2)),
    ],
)
def test_opsets_that_onnxruntime_lacks_follow_their_text(op, opset, others, attributes, expected, is_constant):
    assert_read_as(one_node(op, opset, *others, is_constant=is_constant, **attributes), [expected])


def test_group_norm_had_a_scale_for_each_group():
    scale, shift = drawn(2), drawn(2)
    expected = expected_of(one_node("GroupNormalization", 21, scale.repeat(2), shift.repeat(2), num_groups=2))
    for is_constant in (False, True):
        assert_read_as(
            one_node("GroupNormalization", 18, scale, shift, num_groups=2, is_constant=is_constant), expected
        )


@pytest.mark.parametrize("opset", [10, 13, 17, 19, 21, NEWEST])
def test_quantised_constants_are_folded(opset):
    x, by_axis = (X * 30).astype("i1"), [(drawn(4), np.arange(4, dtype="i1"))] if opset > 10 else []
    for others in [(np.float32(0.1), np.int8(3)), (np.float32(0.1),), *by_axis]:
        model = one_node("DequantizeLinear", opset, *others, x=x, is_constant=True)
        assert_read_as(model, expected_of(model))


def test_whole_constants_are_divided_toward_zero():
    model = one_node("Div", 13, whole(2, 2, 2), x=whole(4, 7, -7), is_constant=True)
    assert_read_as(model, [whole(2, 3, -3)])


def random_window(random):
    op, rank = random.choice(["Conv", "MaxPool", "AveragePool"]), random.choice([1, 2, 2])
    kernel, dilation = random.choice([1, 2, 3, 3, 4, 15], rank), random.choice([1, 1, 1, 2], rank)
    sizes = (kernel - 1) * dilation + random.integers(1, 9, rank)
    attributes = {
        "kernel_shape": kernel.tolist(),
        "dilations": dilation.tolist(),
        "strides": random.choice([1, 2, 2, 3, 5], rank).tolist(),
        "pads": random.integers(0, np.tile(kernel.clip(max=3), 2)).tolist(),
    }
    x = random.normal(size=(1, 4, *sizes)).astype("f4")
    if op == "Conv":
        weights = (random.normal(size=(6, 2, *kernel)) / kernel.prod() ** 0.5).astype("f4")
        return one_node(op, 22, weights, drawn(6), x=x, group=2, **attributes), x
    counting = {"count_include_pad": int(random.integers(2))} if op == "AveragePool" else {}
    return one_node(op, 22, x=x, ceil_mode=int(random.integers(2)), **counting, **attributes), x


@pytest.mark.parametrize("seed", range(60))
def test_a_window_keeps_its_values_when_it_is_lowered(specs, seed):
    model, x = random_window(np.random.default_rng(seed))
    (expected,) = expected_of(model, x)
    assert_read_as(model, [expected], x)
    assert error(emulated(compiled(specs, GENERATIONS[seed % 3], model), {"x": x})["y0"], expected) < 0.005


def test_a_window_is_lowered_by_the_chosen_chips_limits(specs):
    graph = read_model(one_node("Conv", 17, drawn(2, 4, 1, 15), x=drawn(1, 4, 2, 20)), {})
    for generation, width in (("h13", 8), ("h16", 15)):
        (conv,) = (node for node in lowered(find_target(specs, generation), graph).nodes if node.op == "conv")
        assert conv.inputs[1].shape[3] == width


@pytest.mark.parametrize(("op", "function"), [("AveragePool", np.mean), ("MaxPool", np.max)])
@pytest.mark.parametrize(("size", "ceil_mode"), [(1280, 1), (1280, 0), (8, 1)])
def test_a_pool_that_is_larger_than_its_input_is_global(specs, op, function, size, ceil_mode):
    model = one_node(op, 17, kernel_shape=[size] * 2, strides=[size] * 2, ceil_mode=ceil_mode)
    assert error(emulated(compiled(specs, "h13", model), {"x": X})["y0"], function(X, (2, 3))) < 0.005


def test_a_batch_norm_with_a_huge_variance_joins_its_convolution(specs):
    model = one_node("Conv", 17, np.eye(4, dtype="f4")[..., None, None])
    alone = len(compiled(specs, "h13", model).tasks)
    arrays = {"scale": 3e4, "shift": 0.0, "mean": 0.0, "variance": 1e9}
    model.graph.initializer.extend(numpy_helper.from_array(np.full(4, v, "f4"), name) for name, v in arrays.items())
    model.graph.node.append(helper.make_node("BatchNormalization", ["y0", *arrays], ["y"]))
    model.graph.output[0].name = "y"
    program = compiled(specs, "h13", model)
    assert len(program.tasks) == alone and error(emulated(program, {"x": X})["y"], X * 0.9**0.5) < 0.002


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (one_node("Relu", 17, leak=0.1), "no attribute leak"),
        (one_node("Add", 7, X, axis=1), "in opset 7 it has no attribute axis"),
        (one_node("Relu", 17, X), "cannot have 2 inputs"),
        (one_node("Gelu", 17), "opset 17 has no such operator"),
        (one_node("Gelu", 20, approximate="sigmoid"), "its approximate is 'sigmoid'"),
        (one_node("MaxPool", 17, kernel_shape=[2, 2], auto_pad="SAME"), "its auto_pad is 'SAME'"),
        (one_node("MaxPool", 17, kernel_shape=[2, 2], auto_pad="VALID", pads=[1] * 4), "contradict"),
        (one_node("Dropout", 6), "set for training"),
        (one_node("Dropout", 13, np.float32(0.5), np.True_, is_constant=True), "set for training"),
        (one_node("RandomNormalLike", 17, is_constant=True), "random numbers"),
        (one_node("Bernoulli", 17), "random numbers"),
        (one_node("Hardmax", 11, is_constant=True), "in opset 11, even for constants"),
        (one_node("Relu", 999), "its opset is 999"),
    ],
)
def test_what_the_reader_does_not_know_is_refused(model, cause):
    with pytest.raises(anefw.UnsupportedError, match=cause):
        read_model(model, {})


@pytest.mark.parametrize(
    ("model", "unused"), [(one_node("Elu", 17, alpha=0.5), "attribute alpha"), (one_node("Add", 17, X), "input 'c0'")]
)
def test_what_a_translation_leaves_unused_is_refused(monkeypatch, model, unused):
    monkeypatch.setitem(operators.OPERATORS, model.graph.node[0].op_type, lambda call: call.x)
    with pytest.raises(anefw.UnsupportedError, match=unused):
        read_model(model, {})
