"""The operations of the table that only move values."""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from anefw.errors import UsageError
from anefw.graph.operations import broadcast_shape
from anefw.graph.table import Array, Emit, Shape, define, no_limits

LAYOUT = frozenset({"reshape", "transpose", "slice", "concat", "broadcast", "gather"})

Range = tuple[int, int, int]
"""Start, stop and step, as for `range`."""


def _reshaped(x: Shape, *, shape: Shape) -> Shape:
    if prod(shape) != prod(x) or min(shape, default=1) < 1:
        raise UsageError(f"shape {x} cannot become {shape}")
    return shape


def _transposed(x: Shape, *, order: Shape) -> Shape:
    if sorted(order) != list(range(len(x))):
        raise UsageError(f"{order} is no order of {len(x)} axes")
    return tuple(x[axis] for axis in order)


def _sliced(x: Shape, *, ranges: tuple[Range, ...]) -> Shape:
    picked = [range(*one) for one in ranges]
    if len(picked) != len(x) or not all(r and 0 <= r[0] < n and 0 <= r[-1] < n for r, n in zip(picked, x, strict=True)):
        raise UsageError(f"the slice {ranges} of shape {x} is empty, or lies outside it")
    return tuple(map(len, picked))


def _slice(x: Array, *, ranges: tuple[Range, ...]) -> Array:
    return x[tuple(slice(start, None if stop < 0 else stop, step) for start, stop, step in ranges)]


def _concatenated(*parts: Shape, axis: int) -> Shape:
    others = {(part[:axis], part[axis + 1 :]) for part in parts}
    if len(others) != 1 or not all(0 <= axis < len(part) for part in parts):
        raise UsageError(f"shapes {' and '.join(map(str, parts))} cannot be joined along axis {axis}")
    return (*parts[0][:axis], sum(part[axis] for part in parts), *parts[0][axis + 1 :])


def _slice_in_onnx(emit: Emit, x: object, *, ranges: tuple[Range, ...]) -> str:
    starts, stops, steps = zip(*ranges, strict=True)
    # A stop of -1 lies before the first value here, and at the last one in ONNX.
    stops = tuple(stop if stop >= 0 else np.iinfo(np.int64).min for stop in stops)
    return emit("Slice", x, starts, stops, range(len(starts)), steps)


# A copy is split into as many tasks as it takes.
_move: Callable[..., None] = partial(define, limits=no_limits)

_move("reshape", _reshaped, lambda x, *, shape: x.reshape(shape), lambda emit, x, shape: emit("Reshape", x, shape))
_move(
    "transpose",
    _transposed,
    lambda x, *, order: x.transpose(order),
    lambda emit, x, order: emit("Transpose", x, perm=order),
    joins=lambda node, axis: [node.attributes["order"][axis]],
)
_move("slice", _sliced, _slice, _slice_in_onnx)
_move(
    "concat",
    _concatenated,
    lambda *parts, axis: np.concatenate(parts, axis),
    lambda emit, *parts, axis: emit("Concat", *parts, axis=axis),
)
# The indices count the values of x in order, whatever its shape.
_move(
    "gather",
    lambda x, *, indices: indices.shape,
    lambda x, *, indices: x.take(indices),
    lambda emit, x, indices: emit("Gather", emit("Reshape", x, [-1]), indices),
)
define(
    "broadcast",
    lambda x, *, shape: broadcast_shape(x, shape),
    lambda x, *, shape: x + np.zeros(shape),
    lambda emit, x, shape: emit("Expand", x, shape),
)
