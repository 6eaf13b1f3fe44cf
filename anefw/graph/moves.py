"""Shorthands for nodes that work along one axis or only move values. Front ends and passes share them."""

from collections.abc import Sequence

import numpy as np

from anefw.errors import UnsupportedError, UsageError
from anefw.graph.layout_operations import LAYOUT
from anefw.graph.nodes import Node, ancestors, constant, evaluate_from, is_known, make_node
from anefw.graph.table import Array

_RESAMPLED_BLOCK = 1024
_CHEAP_CUT = 32
"""A chip can cut a row at a multiple of this without a copy."""


def folded(x: Node) -> Node:
    """As a constant, if it is computed from constants alone. Quantised weights that are only moved stay quantised."""
    nodes = ancestors([x])
    if not x.inputs or not all(one.inputs or is_known(one) for one in nodes):
        return x
    first, *steps = nodes
    value = evaluate_from(x, {})
    if all(step.op in LAYOUT or step.op == "pad" for step in steps):
        return first.with_value(value.astype(np.result_type(first.value.dtype, np.float32)))
    return constant(value)


def reshaped(x: Node, shape: Sequence[int]) -> Node:
    """A constant stays one."""
    if x.shape == tuple(shape):
        return x
    return x.with_value(x.value.reshape(shape)) if is_known(x) else make_node("reshape", x, shape=tuple(shape))


def transposed(x: Node, order: Sequence[int]) -> Node:
    """A constant stays one."""
    if is_known(x):
        return x.with_value(x.value.transpose(order))
    return make_node("transpose", x, order=tuple(order))


def sliced(x: Node, axis: int, start: int, stop: int, step: int = 1) -> Node:
    ranges = tuple((start, stop, step) if other == axis else (0, size, 1) for other, size in enumerate(x.shape))
    return make_node("slice", x, ranges=ranges)


def picked(x: Node, axis: int, indices: Sequence[int], *, most_slices: int | None = None) -> Node:
    """These places along an axis. Each run of them that rises in even steps is one slice."""
    runs: list[range] = []
    for index in indices:
        run = runs[-1] if runs else None
        if run and index > run[-1] and (len(run) == 1 or index - run[-1] == run.step):
            runs[-1] = range(run.start, index + 1, index - run[-1])
        else:
            runs.append(range(index, index + 1))
    if most_slices is not None and len(runs) > most_slices:
        raise UnsupportedError(f"its indices would take {len(runs)} slices, and the limit is {most_slices}")
    parts = [x if len(run) == x.shape[axis] else sliced(x, axis, run.start, run.stop, run.step) for run in runs]
    return make_node("concat", *parts, axis=axis) if len(parts) > 1 else parts[0]


def along_axis(x: Node, matrix: Array, axis: int) -> Node:
    """Apply a matrix of outputs x inputs to one axis."""
    order = list(range(len(x.shape)))
    order[axis], order[-1] = order[-1], order[axis]
    rows = make_node("transpose", x, order=tuple(order))
    return make_node("transpose", make_node("linear", rows, constant(matrix)), order=tuple(order))


def resampled(x: Node, axis: int, places: Array, weights: Array) -> Node:
    """Each row of `places` and `weights` gives one output along the axis, as a weighted sum of those places.

    A long axis is done in blocks, since one matrix for it would grow with the square of its length.
    """
    blocks = []
    for first in range(0, len(places), _RESAMPLED_BLOCK):
        own = places[first : first + _RESAMPLED_BLOCK]
        start, stop = (0, x.shape[axis]) if len(own) == len(places) else (int(own.min()), int(own.max()) + 1)
        start -= start % _CHEAP_CUT
        matrix = np.zeros((len(own), stop - start), np.float32)
        np.add.at(matrix, (np.arange(len(own))[:, None], own - start), weights[first : first + len(own)])
        blocks.append(along_axis(picked(x, axis, range(start, stop)), matrix, axis))
    return make_node("concat", *blocks, axis=axis) if blocks[1:] else blocks[0]


def tiled(x: Node, repeats: Sequence[int]) -> Node:
    """Copies of x side by side, as many along each axis as `repeats` says."""
    if len(repeats) != len(x.shape) or min(repeats, default=1) < 1:
        raise UsageError(f"shape {x.shape} cannot be repeated {tuple(repeats)} times")
    for axis, times in enumerate(repeats):
        if times > 1:
            before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
            own = (size,) if size > 1 else ()
            copies = make_node(
                "broadcast", reshaped(x, (*before, 1, *own, *after)), shape=(*before, times, *own, *after)
            )
            x = reshaped(copies, (*before, times * size, *after))
    return x


def depth_to_space(x: Node, block: Sequence[int], *, channels_first: bool = False) -> Node:
    """Spread the channels of N, C, H, W over blocks of this height and width.

    With `channels_first`, neighbouring channels fill one block, as in a pixel shuffle.
    """
    (batch, depth, height, width), (rows, columns) = x.shape, block
    channels = depth // (rows * columns)
    if channels_first:
        cells = transposed(reshaped(x, (batch, channels, rows, columns, height, width)), (0, 1, 4, 2, 5, 3))
    else:
        cells = transposed(reshaped(x, (batch, rows, columns, channels, height, width)), (0, 3, 4, 1, 5, 2))
    return reshaped(cells, (batch, channels, height * rows, width * columns))


def space_to_depth(x: Node, block: Sequence[int], *, channels_first: bool = False) -> Node:
    """It undoes `depth_to_space`."""
    (batch, channels, height, width), (rows, columns) = x.shape, block
    cells = reshaped(x, (batch, channels, height // rows, rows, width // columns, columns))
    cells = transposed(cells, (0, 1, 3, 5, 2, 4) if channels_first else (0, 3, 5, 1, 2, 4))
    return reshaped(cells, (batch, channels * rows * columns, height // rows, width // columns))
