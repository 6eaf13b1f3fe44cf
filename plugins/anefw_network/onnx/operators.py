"""ONNX's operators, as nodes of the graph."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from onnx import helper

from anefw import UnsupportedError
from anefw.graph import COMPARISONS, Node, Shape, constant, einsum, is_known, make_node, reshaped, scalar_of
from anefw_network.compositions import (
    by_channel,
    converted,
    hard_sigmoid,
    log_sum_exp,
    power,
    prelu,
    product,
    reduction,
    swapped,
    without_axes,
)
from anefw_network.onnx import attention, indexing, layout, quantised, recurrent, windows
from anefw_network.onnx.call import Call
from anefw_network.onnx.folding import element_type
from anefw_network.onnx.resize import resize
from anefw_network.translating import Value, node_type

Translate = Callable[[Call], Value | list[Value] | list[Node]]

_SAME = "Add Sub Mul Abs Relu Sigmoid Tanh Exp Log Sqrt Reciprocal Erf Softplus Softsign Mish Sin Cos Sign"
_LOGICAL: dict[str, Translate] = {
    "And": lambda call: make_node("min", *call.tensors()),
    "Or": lambda call: make_node("max", *call.tensors()),
    "Not": lambda call: make_node("sub", 1, call.x),
    "Xor": lambda call: make_node("not_equal", *call.tensors()),
}
"""A boolean is 0 or 1."""
_COMPARED = {operator: op for op, operator in COMPARISONS.items()}
_ON_WHOLE_NUMBERS = {
    *_LOGICAL,
    *layout.OPERATORS,
    *indexing.OPERATORS,
    *("Abs", "Add", "Cast", "CastLike", "Clip", "Max", "MaxPool", "Min", "Mul", "Neg", "Pow", "Relu", "Sub", "Where"),
    *("ReduceL1", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceSumSquare"),
}
"""Their translations, which are in real numbers, give whole numbers from whole numbers."""


def result_type(call: Call) -> str:
    """As `Node.dtype` has it."""
    operator = call.node.op_type
    if operator in ("IsNaN", *_COMPARED):
        return "bool"
    if operator == "QuantizeLinear":
        return _type_name(quantised.code_type(call))
    if operator == "DequantizeLinear":
        return "fp16"
    if operator == "Cast":
        return _type_name(np.dtype(helper.tensor_dtype_to_np_dtype(element_type(call))))
    like = call.value(1 if operator in ("CastLike", "Where") else 0)
    dtype = like.dtype if isinstance(like, Node) else _type_name(like.dtype)
    if dtype != "fp16" and operator not in _ON_WHOLE_NUMBERS:
        raise UnsupportedError(f"the compiler cannot compute it exactly in {dtype}")
    return dtype


def _type_name(dtype: np.dtype[np.generic]) -> str:
    if dtype.itemsize == 1 and "float" in dtype.name:
        raise UnsupportedError(f"the compiler cannot round to {dtype.name}")
    return node_type(dtype, "fp16")


def _plain(op: str, call: Call) -> Node:
    return make_node(op, *call.tensors())


def _chained(op: str, call: Call) -> Node:
    return reduce(partial(make_node, op), call.tensors())


def _clip(call: Call) -> Node:
    x = call.x
    for position, (name, op) in enumerate((("min", "max"), ("max", "min")), 1):
        if call.has(position) or call.is_given(name):
            limit = call.tensor(position) if call.has(position) else constant(call.setting(name))
            x = make_node("relu", x) if op == "max" and scalar_of(limit) == 0 else make_node(op, x, limit)
    return x


def _prelu(call: Call) -> Node:
    """Before opset 7, a vector of slopes has one for each channel."""
    x, slope = call.tensors()
    if call.opset < 7 and slope.shape == x.shape[1:2]:
        slope = by_channel(x, slope)
    return prelu(x, slope)


def _selu(call: Call) -> Node:
    return make_node("mul", make_node("elu", call.x, alpha=call.setting("alpha")), call.setting("gamma"))


def _celu(call: Call) -> Node:
    alpha = call.setting("alpha")
    if alpha < 0:
        raise UnsupportedError("its alpha is negative")
    return make_node("mul", make_node("elu", make_node("mul", call.x, 1 / alpha)), alpha)


def _cast(call: Call) -> Value:
    call.ignore("saturate", "round_mode")  # They are for floats of 8 bits.
    x = call.value(0)
    dtype = result_type(call)
    if not isinstance(x, Node):
        return x.astype(np.float32 if dtype == "fp16" else dtype)
    return converted(x, dtype)


def _check_inference(call: Call, is_training: bool = False) -> None:
    if is_training or (call.opset < 7 and not call.setting("is_test")):
        raise UnsupportedError("it is set for training")


def _dropout(call: Call) -> Node:
    _check_inference(call, call.setting("training_mode", False, 2))
    call.ignore("ratio", "seed", 1)
    return call.x


def _reduced_axes(call: Call) -> Shape:
    every = range(len(call.x.shape))
    axes = call.setting("axes", [], 1)
    default = () if call.flag("noop_with_empty_axes") else every
    return tuple(sorted({every[axis] for axis in np.ravel(axes).tolist() or default}))


def _with_kept_axes(call: Call, y: Node, axes: Shape) -> Node:
    return y if call.flag("keepdims") else without_axes(y, axes)


def _reduce(op: str, before: str | None, then: str | None, call: Call) -> Node:
    axes = _reduced_axes(call)
    return _with_kept_axes(call, reduction(op, before, then, call.x, axes), axes)


def _log_sum_exp(call: Call) -> Node:
    axes = _reduced_axes(call)
    return _with_kept_axes(call, log_sum_exp(call.x, axes), axes)


def _softmax(call: Call, is_log: bool = False) -> Node:
    """Before version 13, it works on all axes from `axis` on."""
    axis = call.axis()
    rank = len(call.x.shape)
    axes = (axis,) if call.opset >= 13 else tuple(a for a in range(axis, rank) if call.x.shape[a] > 1) or (axis,)
    if len(axes) == 1 and not is_log:
        return make_node("softmax", call.x, axis=axes[0])
    shifted = make_node("sub", call.x, make_node("reduce_max", call.x, axes=axes))
    total = make_node("reduce_sum", powers := make_node("exp", shifted), axes=axes)
    return make_node("sub", shifted, make_node("log", total)) if is_log else make_node("div", powers, total)


def _batch_norm(call: Call) -> Node:
    """Without `spatial`, each place of each channel has its own statistics."""
    _check_inference(call)
    call.ignore("momentum")
    x, *arrays = call.tensors()
    if not call.choice("spatial", 1, 0) or len(x.shape) == 1:
        x = reshaped(x, (x.shape[0], math.prod(x.shape[1:])))
        arrays = [reshaped(one, (math.prod(one.shape),)) for one in arrays]
    epsilon = call.setting("epsilon")
    if call.flag("training_mode") or any(call.node.output[1:]):
        # It takes the statistics of its input. That is how NFNets standardise their weights.
        y = make_node("layer_norm", x, axes=(0, *range(2, len(x.shape))), epsilon=epsilon)
        y = make_node("add", make_node("mul", y, by_channel(x, arrays[0])), by_channel(x, arrays[1]))
    else:
        y = make_node("batch_norm", x, *arrays, epsilon=epsilon)
    return reshaped(y, call.x.shape)


def _norm(op: str, call: Call) -> list[Node]:
    call.ignore("stash_type")  # The graph is in real numbers.
    axes = tuple(range(call.axis(), len(call.x.shape)))
    epsilon = call.setting("epsilon")
    mean = make_node("reduce_mean", call.x, axes=axes)
    variance = make_node("reduce_mean", make_node("square", make_node("sub", call.x, mean)), axes=axes)
    y = make_node(op, *call.tensors(), axes=axes, epsilon=epsilon)
    return [y, mean, make_node("rsqrt", make_node("add", variance, epsilon))] if op == "layer_norm" else [y]


def _group_norm(call: Call) -> Node:
    """An instance norm has a group for each channel. Before opset 21 there is a scale for each group."""
    call.ignore("stash_type")
    x, *affine = call.tensors()
    groups = call.setting("num_groups", x.shape[1])
    y = reshaped(x, (x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    y = make_node("layer_norm", y, axes=tuple(range(2, len(y.shape))), epsilon=call.setting("epsilon"))
    if call.opset >= 21 or affine[0].shape == x.shape[1:2]:
        y = reshaped(y, x.shape)
    scale, shift = (by_channel(y, one) for one in affine)
    return reshaped(make_node("add", make_node("mul", y, scale), shift), x.shape)


def _gemm(call: Call) -> Node:
    a = swapped(call.tensor(0)) if call.flag("transA") else call.tensor(0)
    b = swapped(call.tensor(1)) if call.flag("transB") else call.tensor(1)
    y = make_node("mul", product(a, b), call.setting("alpha"))
    beta = call.setting("beta")
    if not call.has(2) or not beta:
        call.ignore(2)
        return y
    return make_node("add", y, constant(c.value * beta) if is_known(c := call.tensor(2)) else make_node("mul", c, beta))


def _global_pool(op: str, call: Call) -> Node:
    return make_node(op, call.x, axes=tuple(range(2, len(call.x.shape))))


OPERATORS: dict[str, Translate] = {
    **{name: partial(_plain, name.lower()) for name in _SAME.split()},
    **{name: partial(_chained, op) for name, op in (("Sum", "add"), ("Min", "min"), ("Max", "max"))},
    "Mean": lambda call: make_node("mul", _chained("add", call), 1 / len(call.node.input)),
    "Neg": lambda call: make_node("mul", call.x, -1),
    "Gelu": lambda call: make_node(
        "gelu_tanh" if call.choice("approximate", "none", "tanh") == "tanh" else "gelu", call.x
    ),
    "Pow": lambda call: power(*call.tensors()),
    "Where": partial(_plain, "select"),
    "IsNaN": partial(_plain, "is_nan"),
    "Cast": _cast,
    "CastLike": _cast,
    "Identity": lambda call: call.x,
    "Dropout": _dropout,
    "Clip": _clip,
    "LeakyRelu": lambda call: make_node("leaky_relu", call.x, slope=call.setting("alpha")),
    "PRelu": _prelu,
    "Elu": lambda call: make_node("elu", call.x, alpha=call.setting("alpha")),
    "Selu": _selu,
    "Celu": _celu,
    "Swish": lambda call: make_node(
        "mul", call.x, make_node("sigmoid", make_node("mul", call.x, call.setting("alpha")))
    ),
    "HardSigmoid": lambda call: hard_sigmoid(call.x, call.setting("alpha"), call.setting("beta")),
    "HardSwish": partial(_plain, "hard_swish"),
    **{
        f"Reduce{name}": partial(_reduce, f"reduce_{name.lower()}", None, None)
        for name in ("Sum", "Mean", "Max", "Min")
    },
    "ReduceL1": partial(_reduce, "reduce_sum", "abs", None),
    "ReduceL2": partial(_reduce, "reduce_sum", "square", "sqrt"),
    "ReduceSumSquare": partial(_reduce, "reduce_sum", "square", None),
    "ReduceLogSum": partial(_reduce, "reduce_sum", None, "log"),
    "ReduceLogSumExp": _log_sum_exp,
    "Softmax": _softmax,
    "LogSoftmax": partial(_softmax, is_log=True),
    "BatchNormalization": _batch_norm,
    "LayerNormalization": partial(_norm, "layer_norm"),
    "RMSNormalization": partial(_norm, "rms_norm"),
    "InstanceNormalization": _group_norm,
    "GroupNormalization": _group_norm,
    "MatMul": lambda call: product(*call.tensors()),
    "Gemm": _gemm,
    "GlobalAveragePool": partial(_global_pool, "reduce_mean"),
    "GlobalMaxPool": partial(_global_pool, "reduce_max"),
    "Resize": resize,
    "Upsample": resize,
    "Einsum": lambda call: einsum(call.setting("equation"), call.tensors()),
    **{operator: partial(_plain, op) for operator, op in _COMPARED.items()},
    **_LOGICAL,
    **attention.OPERATORS,
    **recurrent.OPERATORS,
    **quantised.OPERATORS,
    **windows.OPERATORS,
    **layout.OPERATORS,
    **indexing.OPERATORS,
}
