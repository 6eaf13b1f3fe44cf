"""ONNX's operators, as nodes of the graph."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from anefw import UnsupportedError
from anefw.graph import Node, constant, is_known, make_node, scalar_of
from anefw_network.onnx import layout, windows
from anefw_network.onnx.call import Call
from anefw_network.onnx.layout import reshape

Translate = Callable[[Call], Node | list[Node]]

_SAME = "Add Sub Mul Abs Relu Sigmoid Tanh Exp Log Sqrt Reciprocal Erf Softplus Softsign Mish"
_POWERS = {0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}
_MOST_FACTORS = 16
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)


def _plain(op: str, call: Call) -> Node:
    return make_node(op, *call.tensors())


def _folded(op: str, call: Call) -> Node:
    return reduce(partial(make_node, op), call.tensors())


def elu(x: Node, alpha: float = 1.0) -> Node:
    return make_node("elu", x, alpha=alpha)


def _div(call: Call) -> Node:
    if any(isinstance(value, np.ndarray) and value.dtype.kind != "f" for value in call.inputs):
        raise UnsupportedError("it divides whole numbers")
    return _plain("div", call)


def _pow(call: Call) -> Node:
    exponent = scalar_of(call.tensor(1))
    if exponent in _POWERS:
        return make_node(_POWERS[exponent], call.x)
    if exponent is None or exponent not in range(1, _MOST_FACTORS + 1):
        raise UnsupportedError(
            f"its exponent must be a constant: ±0.5, -1, or a whole number from 1 to {_MOST_FACTORS}"
        )
    return reduce(partial(make_node, "mul"), [call.x] * int(exponent))


def _clip(call: Call) -> Node:
    x = call.x
    for position, (name, op) in enumerate((("min", "max"), ("max", "min")), 1):
        if call.has(position) or name in call.attributes:
            limit = (
                call.tensor(position) if call.has(position) else constant(np.clip(call.setting(name), -65504, 65504))
            )
            x = make_node("relu", x) if op == "max" and scalar_of(limit) == 0 else make_node(op, x, limit)
    return x


def _hard_sigmoid(call: Call) -> Node:
    return make_node(
        "clip",
        make_node("add", make_node("mul", call.x, call.setting("alpha", 0.2)), call.setting("beta", 0.5)),
        low=0,
        high=1,
    )


def _cast(call: Call) -> Node:
    if call.setting("to") not in _FLOATS:
        raise UnsupportedError("only a cast to floating point is supported")
    return call.x


def _dropout(call: Call) -> Node:
    if call.setting("training_mode", False, 2):
        raise UnsupportedError("it is set for training")
    return call.x


def _reduce(op: str, before: str | None, then: str | None, call: Call) -> Node:
    rank, axes = len(call.x.shape), call.setting("axes", [], 1)
    axes = tuple(
        sorted({range(rank)[axis] for axis in axes or (() if call.setting("noop_with_empty_axes") else range(rank))})
    )
    x = make_node(before, call.x) if before else call.x
    x = make_node(op, x, axes=axes) if axes else x
    x = make_node(then, x) if then else x
    return x if call.setting("keepdims", 1) else reshape(x, [n for axis, n in enumerate(x.shape) if axis not in axes])


def _log_sum_exp(call: Call) -> Node:
    """With the largest value taken out first, and a mean in place of the sum, so that nothing overflows."""
    kept = Call(call.node, call.inputs, {**call.attributes, "keepdims": 1}, call.opset)
    shifted = [make_node("sub", call.x, _reduce("reduce_max", None, None, kept)), *call.inputs[1:]]
    rest = _reduce("reduce_mean", "exp", "log", Call(call.node, shifted, call.attributes, call.opset))
    count = math.prod(call.x.shape) / math.prod(rest.shape)
    return make_node("add", make_node("add", rest, math.log(count)), _reduce("reduce_max", None, None, call))


def _softmax(call: Call, is_log: bool = False) -> Node:
    """Before version 13, it works on all axes from `axis` on."""
    axis, rank = call.axis(-1 if call.opset >= 13 else 1), len(call.x.shape)
    axes = (axis,) if call.opset >= 13 else tuple(a for a in range(axis, rank) if call.x.shape[a] > 1) or (axis,)
    if len(axes) == 1 and not is_log:
        return make_node("softmax", call.x, axis=axes[0])
    shifted = make_node("sub", call.x, make_node("reduce_max", call.x, axes=axes))
    total = make_node("reduce_sum", powers := make_node("exp", shifted), axes=axes)
    return make_node("sub", shifted, make_node("log", total)) if is_log else make_node("div", powers, total)


def _by_channel(x: Node, operand: Node) -> Node:
    return reshape(operand, (*operand.shape, *(1,) * (len(x.shape) - 2)))


def _batch_norm(call: Call) -> Node:
    if call.setting("training_mode"):
        raise UnsupportedError("it is set for training")
    x, epsilon = call.x, call.setting("epsilon", 1e-5)
    parameters = [_by_channel(x, one) for one in call.tensors(1)]
    scale, shift, mean, variance = parameters
    if all(map(is_known, parameters)):
        factor = scale.value / np.sqrt(variance.value + epsilon)
        return make_node("add", make_node("mul", x, constant(factor)), constant(shift.value - mean.value * factor))
    factor = make_node("div", scale, make_node("sqrt", make_node("add", variance, epsilon)))
    return make_node("add", make_node("mul", make_node("sub", x, mean), factor), shift)


def _norm(op: str, call: Call) -> list[Node]:
    axes, epsilon = tuple(range(call.axis(-1), len(call.x.shape))), call.setting("epsilon", 1e-5)
    mean = make_node("reduce_mean", call.x, axes=axes)
    variance = make_node("reduce_mean", make_node("square", make_node("sub", call.x, mean)), axes=axes)
    return [
        make_node(op, *call.tensors(), axes=axes, epsilon=epsilon),
        mean,
        make_node("rsqrt", make_node("add", variance, epsilon)),
    ]


def _group_norm(call: Call) -> Node:
    """An instance norm has a group for each channel."""
    x, groups = call.x, call.setting("num_groups", call.x.shape[1])
    grouped = reshape(x, (x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    normal = make_node(
        "layer_norm", grouped, axes=tuple(range(2, len(grouped.shape))), epsilon=call.setting("epsilon", 1e-5)
    )
    scale, shift = (_by_channel(x, one) for one in call.tensors(1))
    return make_node("add", make_node("mul", reshape(normal, x.shape), scale), shift)


def _product(a: Node, b: Node) -> Node:
    """A vector counts as a matrix, whose axis is then dropped again."""
    first, second = reshape(a, (1,) * (len(a.shape) == 1) + a.shape), reshape(b, b.shape + (1,) * (len(b.shape) == 1))
    is_weights = is_known(second) and len(second.shape) == 2
    y = make_node("linear", first, constant(second.value.T)) if is_weights else make_node("matmul", first, second)
    return reshape(y, (*y.shape[:-2], *a.shape[-2:-1], *y.shape[-1:] * (len(b.shape) > 1)))


def _gemm(call: Call) -> Node:
    a, b = (
        layout.transpose(call.tensor(n), (1, 0)) if call.setting(flag) else call.tensor(n)
        for n, flag in enumerate(("transA", "transB"))
    )
    y, beta = make_node("mul", _product(a, b), call.setting("alpha", 1.0)), call.setting("beta", 1.0)
    if not call.has(2):
        return y
    return make_node("add", y, constant(c.value * beta) if is_known(c := call.tensor(2)) else make_node("mul", c, beta))


def _global_pool(op: str, call: Call) -> Node:
    return make_node(op, call.x, axes=tuple(range(2, len(call.x.shape))))


OPERATORS: dict[str, Translate] = {
    **{name: partial(_plain, name.lower()) for name in _SAME.split()},
    **{name: partial(_folded, op) for name, op in (("Sum", "add"), ("Min", "min"), ("Max", "max"))},
    "Mean": lambda call: make_node("mul", _folded("add", call), 1 / len(call.inputs)),
    "Neg": lambda call: make_node("mul", call.x, -1),
    "Gelu": lambda call: make_node("gelu_tanh" if call.setting("approximate") == "tanh" else "gelu", call.x),
    "Div": _div,
    "Pow": _pow,
    "Where": partial(_plain, "select"),
    "Cast": _cast,
    "Identity": lambda call: call.x,
    "Dropout": _dropout,
    "Clip": _clip,
    "LeakyRelu": lambda call: make_node("leaky_relu", call.x, slope=call.setting("alpha", 0.01)),
    "PRelu": lambda call: make_node(
        "add", make_node("relu", call.x), make_node("mul", make_node("min", call.x, 0), call.tensor(1))
    ),
    "Elu": lambda call: elu(call.x, call.setting("alpha", 1.0)),
    "Selu": lambda call: make_node(
        "mul", elu(call.x, call.setting("alpha", 1.67326324)), call.setting("gamma", 1.05070099)
    ),
    "Celu": lambda call: make_node(
        "mul", elu(make_node("mul", call.x, 1 / call.setting("alpha", 1.0))), call.setting("alpha", 1.0)
    ),
    "Swish": lambda call: make_node(
        "mul", call.x, make_node("sigmoid", make_node("mul", call.x, call.setting("alpha", 1.0)))
    ),
    "HardSigmoid": _hard_sigmoid,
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
    "MatMul": lambda call: _product(*call.tensors()),
    "Gemm": _gemm,
    "GlobalAveragePool": partial(_global_pool, "reduce_mean"),
    "GlobalMaxPool": partial(_global_pool, "reduce_max"),
    **windows.OPERATORS,
    **layout.OPERATORS,
}
