"""The operations of the table in MIL, the language of Core ML models. `mb` is its builder."""

from collections.abc import Callable
from typing import Any

import numpy as np

from anefw.graph import REDUCTIONS, Node, Shape

# Core ML's names for the operations and activations, where they differ from the table's.
_NAMES = {"max": "maximum", "min": "minimum", "div": "real_div", "reciprocal": "inverse"}


def layer(mb: Any, node: Node, sources: list[Any], name: str) -> Any:
    """Add the node to the program that is being built. Raise `ValueError` if Core ML has no form of it."""
    if activation := node.attributes.get("activation"):
        sums = _FORMS[node.op](mb, *sources, name=f"{name}_sum", **node.attributes)
        return layer(mb, Node(activation, node.shape), [sums], name)
    if node.op in _FORMS:
        return _FORMS[node.op](mb, *sources, name=name, **node.attributes)
    if node.attributes or not hasattr(mb, _NAMES.get(node.op, node.op)):
        raise ValueError(f"{node.op} cannot be built as a Core ML model")
    return getattr(mb, _NAMES.get(node.op, node.op))(**dict(zip("xy", sources, strict=False)), name=name)


def _window(stride: Shape, pad: Shape) -> dict[str, Any]:
    top, left, bottom, right = pad
    padding = {"pad_type": "custom", "pad": [top, bottom, left, right]} if any(pad) else {"pad_type": "valid"}
    return {"strides": stride, **padding}


def _conv(mb: Any, x: Any, weights: Any, biases: Any = None, *, name: str, groups: int, **more: Any) -> Any:
    return mb.conv(x=x, weight=weights, bias=biases, groups=groups, **_window(more["stride"], more["pad"]), name=name)


def _linear(mb: Any, x: Any, weights: Any, biases: Any = None, *, name: str, **_: Any) -> Any:
    if biases is None:
        return mb.matmul(x=x, y=weights, transpose_y=True, name=name)
    return mb.linear(x=x, weight=weights, bias=biases, name=name)


def _max_pool(mb: Any, x: Any, *, name: str, kernel: Shape, stride: Shape, pad: Shape, **_: Any) -> Any:
    return mb.max_pool(x=x, kernel_sizes=kernel, **_window(stride, pad), name=name)


def _average_pool(mb: Any, x: Any, *, name: str, kernel: Shape, counts_padding: bool, **more: Any) -> Any:
    window = _window(more["stride"], more["pad"])
    return mb.avg_pool(x=x, kernel_sizes=kernel, exclude_padding_from_average=not counts_padding, **window, name=name)


def _upsample(mb: Any, x: Any, *, name: str, factor: Shape, mode: str) -> Any:
    factors = {"scale_factor_height": factor[0], "scale_factor_width": factor[1]}
    if mode == "nearest":
        return mb.upsample_nearest_neighbor(x=x, **factors, name=name)
    return mb.upsample_bilinear(x=x, **factors, align_corners=False, name=name)


def _reduction(op: str) -> Callable[..., Any]:
    return lambda mb, x, name, axes: getattr(mb, op)(x=x, axes=axes, keep_dims=True, name=name)


def _rms_norm(mb: Any, x: Any, *, name: str, axes: Shape, epsilon: float, **_: Any) -> Any:
    mean_square = mb.reduce_mean(x=mb.mul(x=x, y=x), axes=axes, keep_dims=True)
    return mb.mul(x=x, y=mb.rsqrt(x=mean_square, epsilon=_half(epsilon)), name=name)


def _slice(mb: Any, x: Any, *, name: str, ranges: tuple[Shape, ...]) -> Any:
    starts, stops, steps = zip(*ranges, strict=True)
    return mb.slice_by_index(x=x, begin=starts, end=stops, stride=steps, name=name)


def _broadcast(mb: Any, x: Any, *, name: str, shape: Shape) -> Any:
    repeats = [wanted if size == 1 else 1 for size, wanted in zip(x.shape, shape, strict=True)]
    return mb.tile(x=x, reps=repeats, name=name)


def _hard_swish(mb: Any, x: Any, *, name: str) -> Any:
    return mb.mul(x=x, y=mb.sigmoid_hard(x=x, alpha=_half(1 / 6), beta=_half(0.5)), name=name)


def _half(number: float) -> np.float16:
    if abs(number) > float(np.finfo(np.float16).max):
        raise ValueError(f"{number} is past the limit of fp16")
    return np.float16(number)


# Each takes the builder, the inputs, the result's name and the attributes. MIL has the other operations as they are.
_FORMS: dict[str, Callable[..., Any]] = {
    "conv": _conv,
    "linear": _linear,
    "matmul": lambda mb, a, b, name, **_: mb.matmul(x=a, y=b, name=name),
    "max_pool": _max_pool,
    "average_pool": _average_pool,
    "upsample": _upsample,
    **{op: _reduction(op) for op in REDUCTIONS},
    "softmax": lambda mb, x, name, axis: mb.softmax(x=x, axis=axis, name=name),
    "layer_norm": lambda mb, x, name, axes, epsilon: mb.layer_norm(x=x, axes=axes, epsilon=_half(epsilon), name=name),
    "rms_norm": _rms_norm,
    "reshape": lambda mb, x, name, shape: mb.reshape(x=x, shape=shape, name=name),
    "transpose": lambda mb, x, name, order: mb.transpose(x=x, perm=order, name=name),
    "slice": _slice,
    "concat": lambda mb, *parts, name, axis: mb.concat(values=parts, axis=axis, name=name),
    "broadcast": _broadcast,
    "add_relu": lambda mb, x, z, name: mb.relu(x=mb.add(x=x, y=z), name=name),
    "leaky_relu": lambda mb, x, name, slope: mb.leaky_relu(x=x, alpha=_half(slope), name=name),
    "elu": lambda mb, x, name, alpha: mb.elu(x=x, alpha=_half(alpha), name=name),
    "clip": lambda mb, x, name, low, high: mb.clip(x=x, alpha=_half(low), beta=_half(high), name=name),
    "gelu_tanh": lambda mb, x, name: mb.gelu(x=x, mode="TANH_APPROXIMATION", name=name),
    "hard_swish": _hard_swish,
}
