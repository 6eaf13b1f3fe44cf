"""Layers that both ONNX and Core ML have, and that are several nodes of the graph."""

import math
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from anefw import UnsupportedError
from anefw.graph import (
    Array,
    Node,
    Shape,
    constant,
    is_known,
    make_node,
    picked,
    reshaped,
    scalar_of,
    sliced,
    transposed,
)

_POWERS = {0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}
_MOST_FACTORS = 16
_MOST_SLICES = 16384
"""For one gather. Each may become a task, and many more take minutes and gigabytes to compile."""


def power(x: Node, exponent: Node) -> Node:
    """A root or a few products, if the exponent allows. Any other power is the host's."""
    number = scalar_of(exponent)
    x = reshaped(x, (1,) * (len(exponent.shape) - len(x.shape)) + x.shape)
    if number in _POWERS and not x.is_whole:
        return make_node(_POWERS[number], x)
    if number is not None and number in range(1, _MOST_FACTORS + 1):
        return reduce(partial(make_node, "mul"), [x] * int(number))
    return make_node("pow", x, exponent)


def by_channel(x: Node, operand: Node) -> Node:
    """Give the operand as many axes behind it as x has behind its channels."""
    return reshaped(operand, (*operand.shape, *(1,) * (len(x.shape) - 2)))


def prelu(x: Node, slope: Node) -> Node:
    return make_node("add", make_node("relu", x), make_node("mul", make_node("min", x, 0), slope))


def hard_sigmoid(x: Node, slope: float, offset: float) -> Node:
    return make_node("clip", make_node("add", make_node("mul", x, slope), offset), low=0, high=1)


def over(op: str, x: Node, axes: Shape) -> Node:
    """A reduction, which may be over no axis."""
    return make_node(op, x, axes=axes) if axes else x


def reduction(op: str, before: str | None, then: str | None, x: Node, axes: Shape) -> Node:
    """With a function before it and one after it, as an L2 norm has."""
    y = over(op, make_node(before, x) if before else x, axes)
    return make_node(then, y) if then else y


def log_sum_exp(x: Node, axes: Shape) -> Node:
    """With the largest value taken out first, and a mean in place of the sum, no step is larger than 1."""
    largest = over("reduce_max", x, axes)
    rest = make_node("log", over("reduce_mean", make_node("exp", make_node("sub", x, largest)), axes))
    count = math.prod(x.shape[axis] for axis in axes)
    return make_node("add", make_node("add", rest, math.log(count)), largest)


def without_axes(x: Node, axes: Shape) -> Node:
    """Each of them has a size of 1."""
    return reshaped(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def swapped(x: Node) -> Node:
    """Its last two axes."""
    axes = range(len(x.shape))
    return transposed(x, (*axes[:-2], *reversed(axes[-2:])))


def product(a: Node, b: Node) -> Node:
    """A vector counts as a matrix, whose axis is then dropped again."""
    first = reshaped(a, (1, *a.shape) if len(a.shape) == 1 else a.shape)
    second = reshaped(b, (*b.shape, 1) if len(b.shape) == 1 else b.shape)
    is_weights = is_known(second) and len(second.shape) == 2
    y = make_node("linear", first, swapped(second)) if is_weights else make_node("matmul", first, second)
    rows = a.shape[-2:-1]
    columns = y.shape[-1:] if len(b.shape) > 1 else ()
    return reshaped(y, (*y.shape[:-2], *rows, *columns))


def as_planes(x: Node) -> Node:
    """One spatial axis becomes a plane with one row."""
    if len(x.shape) not in (3, 4):
        raise UnsupportedError(f"it has {len(x.shape) - 2} spatial axes, and 1 or 2 are supported")
    return reshaped(x, (*x.shape[:2], 1, x.shape[2])) if len(x.shape) == 3 else x


def from_planes(y: Node, like: Node) -> Node:
    """It undoes `as_planes`."""
    return reshaped(y, (*y.shape[:2], *y.shape[2 - len(like.shape) :]))


def converted(x: Node, dtype: str) -> Node:
    """A cast that keeps the values is a move, to which the layer then gives another type."""
    if dtype == x.dtype:
        return x
    if dtype == "bool":
        return make_node("nonzero", x)
    if dtype != "fp16" and not x.is_whole:
        return make_node("trunc", x)
    return make_node("reshape", x, shape=x.shape)


def ceiling(x: Node) -> Node:
    return make_node("mul", make_node("floor", make_node("mul", x, -1)), -1)


def as_index(node: Node) -> Node:
    """A new node that holds whole numbers, whatever the type of its layer."""
    return replace(node, dtype="int64")


def backwards(x: Node, axis: int) -> Node:
    """In pieces, since a chip cannot step back through memory."""
    return picked(x, axis, range(x.shape[axis])[::-1])


def taken(x: Node, indices: Array, axis: int) -> Node:
    """A gather whose indices are constants."""
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    places = np.array([range(size)[index] for index in indices.ravel()])
    rows = next((count for count in indices.shape[:-1] if count > 1), 1)
    if rows > 1 and _is_alike_in_each_row(places.reshape(rows, -1), size):
        x = reshaped(x, (*before, rows, size // rows, *after))
        parts = picked(x, axis + 1, places[: len(places) // rows].tolist(), most_slices=_MOST_SLICES)
    else:
        parts = picked(x, axis, places.tolist(), most_slices=_MOST_SLICES)
    return reshaped(parts, (*before, *indices.shape, *after))


def _is_alike_in_each_row(places: Array, size: int) -> bool:
    """As [[1, 0], [4, 3]] is, for an axis of 6 in rows of 3. One set of slices then serves every row."""
    rows = len(places)
    within_row = places - np.arange(rows)[:, None] * (size // rows)
    return size % rows == 0 and bool((within_row == within_row[0]).all())


def taken_by_coordinates(x: Node, indices: Node, batch_axes: int) -> Node:
    """A batch axis becomes one more coordinate."""
    if batch_axes:
        places = np.moveaxis(np.indices(indices.shape[:-1])[:batch_axes], 0, -1)
        indices = as_index(make_node("concat", constant(places, "int64"), indices, axis=len(indices.shape) - 1))
    return make_node("take_nd", x, indices)


def running_sum(x: Node, axis: int, *, is_reversed: bool, is_exclusive: bool) -> Node:
    x = backwards(x, axis) if is_reversed else x
    sums = make_node("cumsum", x, axis=axis)
    if is_exclusive:
        before = tuple(int(other == axis) for other in range(len(x.shape)))
        shifted = make_node("pad", sums, before=before, after=(0,) * len(before), mode="constant", value=0.0)
        sums = sliced(shifted, axis, 0, x.shape[axis])
    return backwards(sums, axis) if is_reversed else sums


def sorting_order(x: Node, axis: int, *, is_falling: bool) -> Node:
    keys = make_node("mul", x, -1 if is_falling else 1)
    keys = as_index(keys) if x.is_whole else keys  # An unsigned type could not hold them.
    return as_index(make_node("argsort", keys, axis=axis))
