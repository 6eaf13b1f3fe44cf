"""The operations of the table that work on single values, with numpy's broadcasting."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from anefw.errors import UsageError
from anefw.graph.table import OPERATIONS, Array, Emit, InputAxes, Shape, define
from anefw.isa.functions import FUNCTIONS

if TYPE_CHECKING:
    from anefw.graph.nodes import Node

_ONNX_FLOAT, _ONNX_BOOL = 1, 9
_ROOT_OF_2_OVER_PI = math.sqrt(2 / math.pi)
_CUBIC_TERM = 0.044715
"""Of GELU's approximation by tanh."""


def broadcast_shape(*shapes: Shape, **_: Any) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise UsageError(f"shapes {' and '.join(map(str, shapes))} cannot be broadcast together") from None


def broadcast_joins(node: Node, axis: int) -> InputAxes:
    shifted = (axis - len(node.shape) + len(source.shape) for source in node.inputs)
    return [inner if inner >= 0 else None for inner in shifted]


def elementwise(name: str, reference: Callable[..., Array], onnx: str | Callable[..., str]) -> None:
    define(name, broadcast_shape, reference, onnx, joins=broadcast_joins)


def function(name: str, onnx: str | Callable[..., str]) -> None:
    """One that a table may stand for. The lambda hides the options that numpy's own functions have."""
    elementwise(name, lambda x: FUNCTIONS[name](x), onnx)


def _comparison(operator: str) -> Callable[..., str]:
    return lambda emit, x, z=0.0: emit("Cast", emit(operator, x, z), to=_ONNX_FLOAT)


def _truth(test: np.ufunc) -> Callable[..., Array]:
    return lambda x, z: test(x, z) * 1.0


def _whole_part(emit: Emit, x: Node, lift: float = 0.0) -> str:
    return emit("Mul", emit("Sign", x), emit("Floor", emit("Add", emit("Abs", x), lift)))


def _tanh_gate(x: Array) -> Array:
    return np.asarray((1 + np.tanh(_ROOT_OF_2_OVER_PI * (x + _CUBIC_TERM * x**3))) / 2)


def _tanh_gate_in_onnx(emit: Emit, x: Node) -> str:
    cubic = emit("Add", x, emit("Mul", emit("Pow", x, 3.0), _CUBIC_TERM))
    return emit("Sigmoid", emit("Mul", cubic, 2 * _ROOT_OF_2_OVER_PI))


elementwise("add", lambda x, z: x + z, "Add")
elementwise("sub", lambda x, z: x - z, "Sub")
elementwise("mul", lambda x, z: x * z, "Mul")
elementwise("div", lambda x, z: x / z, "Div")
elementwise("min", lambda x, z: np.minimum(x, z), "Min")
elementwise("max", lambda x, z: np.maximum(x, z), "Max")

COMPARISONS = {
    "equal": "Equal",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "less": "Less",
    "less_equal": "LessOrEqual",
}
"""Each gives 0 or 1, and stands beside ONNX's name for it. On such truth values, `min` is and, and `max` is or."""
for _name, _operator in COMPARISONS.items():
    elementwise(_name, _truth(getattr(np, _name)), _comparison(_operator))
elementwise("not_equal", _truth(np.not_equal), lambda emit, x, z: emit("Sub", 1.0, _comparison("Equal")(emit, x, z)))

for _name in ("abs", "relu", "sigmoid", "tanh", "gelu", "exp", "sqrt", "reciprocal", "erf", "log", "sign"):
    function(_name, _name.capitalize())
for _name in ("atan", "sin", "cos", "selu", "mish", "softplus", "softsign"):
    function(_name, _name.capitalize())
function("relu6", lambda emit, x: emit("Clip", x, 0.0, 6.0))
function("hard_swish", "HardSwish")
function("square", lambda emit, x: emit("Mul", x, x))
function("rsqrt", lambda emit, x: emit("Reciprocal", emit("Sqrt", x)))
function("exp2", lambda emit, x: emit("Pow", 2.0, x))
function("log2", lambda emit, x: emit("Div", emit("Log", x), math.log(2)))
function("silu", lambda emit, x: emit("Mul", x, emit("Sigmoid", x)))
function("quick_gelu", lambda emit, x: emit("Mul", x, emit("Sigmoid", emit("Mul", x, 1.702))))
function("normal_cdf", lambda emit, x: emit("Mul", emit("Add", emit("Erf", emit("Mul", x, math.sqrt(0.5))), 1.0), 0.5))
function("trunc", _whole_part)
function("round", lambda emit, x: _whole_part(emit, x, 0.5))
function("frac", lambda emit, x: emit("Mod", x, 1.0, fmod=1))
function("nonzero", lambda emit, x: emit("Abs", emit("Sign", x)))
function("step", _comparison("Greater"))
function("is_zero", _comparison("Equal"))
function("negative", _comparison("Less"))
function("not_negative", _comparison("GreaterOrEqual"))
function("not_positive", _comparison("LessOrEqual"))

# GELU's approximation by tanh, and what it has in place of the normal distribution.
elementwise("gelu_tanh", lambda x: x * _tanh_gate(x), lambda emit, x: emit("Gelu", x, approximate="tanh"))
elementwise("tanh_gate", _tanh_gate, _tanh_gate_in_onnx)
elementwise("is_nan", lambda x: np.isnan(x) * 1.0, lambda emit, x: emit("Cast", emit("IsNaN", x), to=_ONNX_FLOAT))
elementwise(
    "leaky_relu",
    lambda x, *, slope=0.01: np.where(x < 0, slope * x, x),
    lambda emit, x, slope: emit("LeakyRelu", x, alpha=float(slope)),
)
elementwise(
    "elu",
    lambda x, *, alpha=1.0: np.where(x < 0, alpha * np.expm1(np.minimum(x, 0)), x),
    lambda emit, x, alpha: emit("Elu", x, alpha=float(alpha)),
)
elementwise(
    "clip",
    lambda x, *, low, high: x.clip(low, high),
    lambda emit, x, low, high: emit("Clip", x, float(low), float(high)),
)
elementwise(
    "select",
    lambda condition, a, b: np.asarray(np.where(condition != 0, a, b)),
    lambda emit, condition, a, b: emit("Where", emit("Cast", condition, to=_ONNX_BOOL), a, b),
)

ELEMENTWISE = frozenset(OPERATIONS)
"""Each value of the result depends only on the values at its place."""

ACTIVATIONS = {
    name: FUNCTIONS[name]
    for name in (
        "relu",
        "relu6",
        "sigmoid",
        "tanh",
        "silu",
        "gelu",
        "exp",
        "log2",
        "sqrt",
        "rsqrt",
        "reciprocal",
        "erf",
    )
}
"""Each is an operation, and can also end a layer as its `activation`."""


def check_activation(name: str) -> None:
    if name not in ACTIVATIONS:
        raise UsageError(f"there is no activation {name!r}; there are {', '.join(ACTIVATIONS)}")


def finished(sums: Array, scale: float, activation: str | None) -> Array:
    """The last steps of a task that adds values up."""
    sums = sums if scale == 1 else sums * scale
    return ACTIVATIONS[activation](sums) if activation else sums


def finished_in_onnx(emit: Emit, sums: str, scale: float, activation: str | None) -> str:
    sums = sums if scale == 1 else emit("Mul", sums, float(scale))
    return OPERATIONS[activation].onnx(emit, sums) if activation else sums


def _lookup_in_onnx(emit: Emit, x: Node, inputs: Node, results: Node) -> str:
    """A binary search for the last input that is not above x."""
    (size,) = inputs.shape
    position: Any = np.zeros([1] * len(x.shape), np.int64)
    for bit in reversed(range(size.bit_length())):
        further = emit("Min", emit("Add", position, [1 << bit]), [size - 1])
        position = emit("Where", emit("LessOrEqual", emit("Gather", inputs, further), x), further, position)
    return emit("Gather", results, position)


define(
    "lookup",
    lambda x, *_: x,
    lambda x, inputs, results: results[np.searchsorted(inputs, x, "right").clip(1) - 1],
    _lookup_in_onnx,
    joins=lambda node, axis: [axis, None, None],
)
