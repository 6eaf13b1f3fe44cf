"""The operations of the table in MIL, the language of Core ML models. Probes and decompiled programs both use them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from anefw.errors import UnsupportedError
from anefw.graph.network_operations import REDUCTIONS
from anefw.graph.nodes import Node
from anefw.graph.operations import COMPARISONS
from anefw.graph.table import Array, Shape


class MilEmit(Protocol):
    """Adds an operator to a program, and returns its result, which has a `shape`.

    An argument is such a result, a string, a number, or a sequence of those. A float gets the program's precision.
    """

    def __call__(self, operator: str, **arguments: Any) -> Any: ...


def mil_form(emit: MilEmit, node: Node, sources: list[Any]) -> Any:
    """Add the node to a program. `sources` stand for its inputs. Raise `UnsupportedError` if it has no form."""
    if node.op not in MIL_FORMS:
        raise UnsupportedError(f"{node.op} cannot be written in Core ML's operators")
    attributes = dict(node.attributes)
    activation = attributes.pop("activation", None)
    scale = attributes.pop("scale", 1.0) * attributes.pop("pre_scale", 1.0)
    attributes.pop("sparse", None)  # It only says how the weights are stored.
    y = MIL_FORMS[node.op](emit, *sources, **attributes)
    if scale != 1:
        y = emit("mul", x=y, y=float(scale))
    return MIL_FORMS[activation](emit, y) if activation else y


def _plain(operator: str, emit: MilEmit, *sources: Any, **settings: Any) -> Any:
    return emit(operator, **dict(zip("xy", sources, strict=False)), **settings)


def _window(stride: Shape, pad: Shape) -> dict[str, Any]:
    top, left, bottom, right = pad
    padding = {"pad_type": "custom", "pad": [top, bottom, left, right]} if any(pad) else {"pad_type": "valid"}
    return {"strides": stride, **padding}


def _conv(
    operator: str, emit: MilEmit, x: Any, weights: Any, *biases: Any, groups: int, dilation: Shape, **window: Shape
) -> Any:
    if min(window["pad"]) < 0:
        raise UnsupportedError("a padding that is negative cannot be written in Core ML's operators")
    bias = {"bias": biases[0]} if biases else {}
    return emit(operator, x=x, weight=weights, **bias, groups=groups, dilations=dilation, **_window(**window))


def _linear(emit: MilEmit, x: Any, weights: Any, biases: Any = None) -> Any:
    if biases is None:
        return emit("matmul", x=x, y=weights, transpose_x=False, transpose_y=True)
    return emit("linear", x=x, weight=weights, bias=biases)


def _pool(
    operator: str, emit: MilEmit, x: Any, *, kernel: Shape, stride: Shape, pad: Shape, dilation: Shape, **flags: bool
) -> Any:
    if max(dilation) > 1:
        raise UnsupportedError("a dilated pool cannot be written in Core ML's operators")
    if "counts_padding" in flags:
        flags["exclude_padding_from_average"] = not flags.pop("counts_padding")
    return emit(operator, x=x, kernel_sizes=kernel, **_window(stride, pad), **flags)


def _upsample(emit: MilEmit, x: Any, *, factor: Shape, mode: str) -> Any:
    factors = {"scale_factor_height": factor[0], "scale_factor_width": factor[1]}
    if mode == "nearest":
        return emit("upsample_nearest_neighbor", x=x, **factors)
    return emit("upsample_bilinear", x=x, **factors, align_corners=False)


def _scaled_and_shifted(emit: MilEmit, y: Any, affine: tuple[Any, ...]) -> Any:
    for operator, operand in zip(("mul", "add"), affine, strict=False):
        y = emit(operator, x=y, y=operand)
    return y


def _layer_norm(emit: MilEmit, x: Any, *affine: Any, axes: Shape, epsilon: float) -> Any:
    return _scaled_and_shifted(emit, emit("layer_norm", x=x, axes=axes, epsilon=float(epsilon)), affine)


def _rms_norm(emit: MilEmit, x: Any, *affine: Any, axes: Shape, epsilon: float, is_relative: bool) -> Any:
    """Divided by its largest magnitude, x has an ordinary epsilon in place of a relative one."""
    if is_relative:
        x = emit("real_div", x=x, y=emit("reduce_max", x=emit("abs", x=x), axes=axes, keep_dims=True))
    mean_square = emit("reduce_mean", x=emit("mul", x=x, y=x), axes=axes, keep_dims=True)
    return _scaled_and_shifted(emit, emit("mul", x=x, y=emit("rsqrt", x=mean_square, epsilon=float(epsilon))), affine)


def _slice(emit: MilEmit, x: Any, *, ranges: tuple[Shape, ...]) -> Any:
    """A stop of -1 lies before the first value here, and at the last one in MIL."""
    starts, stops, steps = zip(*ranges, strict=True)
    return emit("slice_by_index", x=x, begin=starts, end=stops, stride=steps, end_mask=[stop < 0 for stop in stops])


def _broadcast(emit: MilEmit, x: Any, *, shape: Shape) -> Any:
    shape = np.broadcast_shapes(x.shape, shape)
    if len(x.shape) < len(shape):
        x = emit("reshape", x=x, shape=(1,) * (len(shape) - len(x.shape)) + x.shape)
    return emit("tile", x=x, reps=[wanted // size for size, wanted in zip(x.shape, shape, strict=True)])


def _gather(emit: MilEmit, x: Any, *, indices: Array) -> Any:
    return emit("gather", x=emit("reshape", x=x, shape=[-1]), indices=indices, axis=0, validate_indices=False)


def _pad(emit: MilEmit, x: Any, *, before: Shape, after: Shape, mode: str, value: float) -> Any:
    widths = [width for pair in zip(before, after, strict=True) for width in pair]
    if mode == "wrap":
        raise UnsupportedError("padding that wraps around cannot be written in Core ML's operators")
    return emit("pad", x=x, pad=widths, mode="replicate" if mode == "edge" else mode, constant_val=float(value))


def _lookup(emit: MilEmit, x: Any, inputs: Any, results: Any) -> Any:
    """A binary search for the last input that is not above x."""
    (size,) = inputs.shape
    entry = partial(emit, "gather", axis=0, validate_indices=False)
    position: Any = np.zeros([1] * len(x.shape), int)
    for bit in reversed(range(size.bit_length())):
        further = emit("minimum", x=emit("add", x=position, y=1 << bit), y=size - 1)
        is_reached = emit("less_equal", x=entry(x=inputs, indices=further), y=x)
        position = emit("select", cond=is_reached, a=further, b=position)
    return entry(x=results, indices=position)


def _truth(operator: str, emit: MilEmit, x: Any, z: Any = 0.0) -> Any:
    return emit("select", cond=emit(operator, x=x, y=z), a=1.0, b=0.0)


def _trunc(emit: MilEmit, x: Any) -> Any:
    return emit("mul", x=emit("sign", x=x), y=emit("floor", x=emit("abs", x=x)))


def _normal_cdf(emit: MilEmit, x: Any) -> Any:
    return emit("linear_activation", x=emit("erf", x=emit("mul", x=x, y=math.sqrt(0.5))), alpha=0.5, beta=0.5)


def _tanh_gate(emit: MilEmit, x: Any) -> Any:
    factor = emit("linear_activation", x=emit("square", x=x), alpha=0.044715, beta=1.0)
    return emit("sigmoid", x=emit("mul", x=emit("mul", x=x, y=factor), y=2 * math.sqrt(2 / math.pi)))


_SAME = "add sub mul abs relu relu6 sigmoid tanh gelu exp exp2 sqrt erf sign atan sin cos softplus softsign square"
_RENAMED = {"max": "maximum", "min": "minimum", "div": "real_div"}
_TESTS = {"nonzero": "not_equal", "is_zero": "equal", "step": "greater", "negative": "less"}
_TESTS |= {"not_negative": "greater_equal", "not_positive": "less_equal"}

# Each takes the `MilEmit`, the inputs and the attributes.
MIL_FORMS: dict[str, Callable[..., Any]] = {
    **{op: partial(_plain, op) for op in (*_SAME.split(), "silu", "round", "floor", "pow", "softmax")},
    **{op: partial(_plain, operator) for op, operator in _RENAMED.items()},
    **{op: partial(_plain, op, keep_dims=True) for op in REDUCTIONS},
    **{op: partial(_truth, op) for op in (*COMPARISONS, "not_equal")},
    **{op: partial(_truth, operator) for op, operator in _TESTS.items()},
    "log": partial(_plain, "log", epsilon=0.0),
    "rsqrt": partial(_plain, "rsqrt", epsilon=0.0),
    "reciprocal": partial(_plain, "inverse", epsilon=0.0),
    "log2": lambda emit, x: emit("mul", x=emit("log", x=x, epsilon=0.0), y=1 / math.log(2)),
    "gelu_tanh": partial(_plain, "gelu", mode="TANH_APPROXIMATION"),
    "quick_gelu": partial(_plain, "gelu", mode="SIGMOID_APPROXIMATION"),
    "normal_cdf": _normal_cdf,
    "tanh_gate": _tanh_gate,
    "mish": lambda emit, x: emit("mul", x=x, y=emit("tanh", x=emit("softplus", x=x))),
    "selu": lambda emit, x: emit("mul", x=emit("elu", x=x, alpha=1.6732632423543772), y=1.0507009873554805),
    "hard_swish": lambda emit, x: emit("mul", x=x, y=emit("sigmoid_hard", x=x, alpha=1 / 6, beta=0.5)),
    "leaky_relu": lambda emit, x, slope: emit("leaky_relu", x=x, alpha=float(slope)),
    "elu": lambda emit, x, alpha: emit("elu", x=x, alpha=float(alpha)),
    "clip": lambda emit, x, low, high: emit("clip", x=x, alpha=float(low), beta=float(high)),
    "trunc": _trunc,
    "frac": lambda emit, x: emit("sub", x=x, y=_trunc(emit, x)),
    "select": lambda emit, condition, a, b: emit("select", cond=emit("not_equal", x=condition, y=0.0), a=a, b=b),
    "lookup": _lookup,
    "add_relu": lambda emit, x, z: emit("relu", x=emit("add", x=x, y=z)),
    "conv": partial(_conv, "conv"),
    "conv_transpose": partial(_conv, "conv_transpose"),
    "linear": _linear,
    "matmul": partial(_plain, "matmul", transpose_x=False, transpose_y=False),
    "max_pool": partial(_pool, "max_pool"),
    "average_pool": partial(_pool, "avg_pool"),
    "upsample": _upsample,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "reshape": partial(_plain, "reshape"),
    "transpose": lambda emit, x, order: emit("transpose", x=x, perm=order),
    "slice": _slice,
    "concat": lambda emit, *parts, axis: emit("concat", values=parts, axis=axis, interleave=False),
    "broadcast": _broadcast,
    "gather": _gather,
    "pad": _pad,
}
