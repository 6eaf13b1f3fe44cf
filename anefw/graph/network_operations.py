"""The operations of the table that combine many values: pooling, reductions, norms and products."""

from collections.abc import Callable
from typing import Any

import numpy as np

from anefw.errors import UsageError
from anefw.graph.operations import Array, Shape, broadcast_shape, define, sliding_windows, window_positions

_NO_PADDING = (0, 0, 0, 0)


def _pooled(x: Shape, *, kernel: Shape, stride: Shape, pad: Shape, **_: Any) -> Shape:
    if len(x) != 4 or min(*kernel, *stride) < 1:
        raise UsageError(
            f"pooling takes N, C, H, W, and a kernel and a stride of at least 1; not {x}, {kernel}, {stride}"
        )
    return (*x[:2], *window_positions(x, kernel, stride, pad))


def _max_pool(x: Array, *, kernel: Shape, stride: Shape = (1, 1), pad: Shape = _NO_PADDING) -> Array:
    return np.asarray(sliding_windows(x, kernel, stride, pad, -np.inf).max((4, 5)))


def _average_pool(
    x: Array, *, kernel: Shape, stride: Shape = (1, 1), pad: Shape = _NO_PADDING, counts_padding: bool = True
) -> Array:
    counted = sliding_windows(np.ones((1, 1, *x.shape[2:])), kernel, stride, pad, float(counts_padding)).sum((4, 5))
    return np.asarray(sliding_windows(x, kernel, stride, pad).sum((4, 5)) / counted.clip(1))


define("max_pool", _pooled, _max_pool)
define("average_pool", _pooled, _average_pool)


def _reduced(x: Shape, *, axes: Shape, **_: Any) -> Shape:
    if len(set(axes)) < len(axes) or not all(0 <= axis < len(x) for axis in axes):
        raise UsageError(f"{axes} are not axes of shape {x}")
    return tuple(1 if axis in axes else size for axis, size in enumerate(x))


def _reduction(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, *, axes: function(x, axes, keepdims=True)


REDUCTIONS = {f"reduce_{name}": name for name in ("sum", "mean", "max", "min")}
"""Each keeps its axes, with a size of 1."""
for _op, _name in REDUCTIONS.items():
    define(_op, _reduced, _reduction(getattr(np, _name)))


def _softmax_shape(x: Shape, *, axis: int) -> Shape:
    _reduced(x, axes=(axis + len(x) if axis < 0 else axis,))
    return x


def _softmax(x: Array, *, axis: int = -1) -> Array:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis, keepdims=True))


def _normalized(x: Shape, *others: Shape, axes: Shape, **_: Any) -> Shape:
    _reduced(x, axes=axes)
    if broadcast_shape(x, *others) != x:
        raise UsageError(f"a scale or a shift of shape {others} does not fit {x}")
    return x


def _layer_norm(x: Array, scale: Any = 1, shift: Any = 0, *, axes: Shape, epsilon: float = 1e-5) -> Array:
    return _rms_norm(x - x.mean(axes, keepdims=True), scale, shift, axes=axes, epsilon=epsilon)


def _rms_norm(
    x: Array, scale: Any = 1, shift: Any = 0, *, axes: Shape, epsilon: float = 1e-5, is_relative: bool = False
) -> Array:
    """A relative epsilon is a share of the largest square, as Apple's compiler has it."""
    floor = epsilon * np.square(x).max(axes, keepdims=True) if is_relative else epsilon
    return np.asarray(x / np.sqrt(np.square(x).mean(axes, keepdims=True) + floor) * scale + shift)


define("softmax", _softmax_shape, _softmax)
define("layer_norm", _normalized, _layer_norm)
define("rms_norm", _normalized, _rms_norm)


def _product_shape(a: Shape, b: Shape, **_: Any) -> Shape:
    if min(len(a), len(b)) < 2 or a[-1] != b[-2]:
        raise UsageError(f"matrices of shapes {a} and {b} cannot be multiplied")
    return (*broadcast_shape(a[:-2], b[:-2]), a[-2], b[-1])


define("matmul", _product_shape, lambda a, b, *, scale=1.0: a @ b * scale)


def _upsampled(x: Shape, *, factor: Shape, mode: str) -> Shape:
    if len(x) != 4 or mode not in ("nearest", "bilinear") or min(factor) < 1:
        raise UsageError(
            f"upsampling takes N, C, H, W, whole factors, and nearest or bilinear; not {x}, {factor}, {mode}"
        )
    return (*x[:2], x[2] * factor[0], x[3] * factor[1])


def _upsample(x: Array, *, factor: Shape, mode: str = "nearest") -> Array:
    """Values lie at the centres of their cells, and the edges repeat."""
    for axis, times in zip((2, 3), factor, strict=True):
        size = x.shape[axis]
        places = np.arange(size * times)
        at = (places // times if mode == "nearest" else (places + 0.5) / times - 0.5).clip(0, size - 1)
        low, share = at.astype(int), (at % 1).reshape(-1, *(1,) * (3 - axis))
        x = x.take(low, axis) * (1 - share) + x.take((low + 1).clip(0, size - 1), axis) * share
    return x


define("upsample", _upsampled, _upsample)
