"""The operations of the table that only move values."""

from math import prod

import numpy as np

from anefw.errors import UsageError
from anefw.graph.operations import Array, Shape, broadcast_shape, define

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


define("reshape", _reshaped, lambda x, *, shape: x.reshape(shape))
define("transpose", _transposed, lambda x, *, order: x.transpose(order))
define("slice", _sliced, _slice)
define("concat", _concatenated, lambda *parts, axis: np.concatenate(parts, axis))
define("broadcast", lambda x, *, shape: broadcast_shape(x, shape), lambda x, *, shape: x + np.zeros(shape))
# The indices count the values of x in order, whatever its shape.
define("gather", lambda x, *, indices: indices.shape, lambda x, *, indices: x.take(indices))
