"""Shorthands for nodes that work along one axis or only move values. Front ends and passes share them."""

from collections.abc import Sequence

from anefw.graph.nodes import Node, constant, is_known, make_node
from anefw.graph.table import Array


def reshaped(x: Node, shape: Sequence[int]) -> Node:
    """A constant stays one."""
    if x.shape == tuple(shape):
        return x
    return x.with_value(x.value.reshape(shape)) if is_known(x) else make_node("reshape", x, shape=tuple(shape))


def sliced(x: Node, axis: int, start: int, stop: int, step: int = 1) -> Node:
    ranges = tuple((start, stop, step) if other == axis else (0, size, 1) for other, size in enumerate(x.shape))
    return make_node("slice", x, ranges=ranges)


def picked(x: Node, axis: int, indices: Sequence[int]) -> Node:
    """These places along an axis. Each run of them that rises in even steps is one slice."""
    runs: list[range] = []
    for index in indices:
        run = runs[-1] if runs else None
        if run and index > run[-1] and (len(run) == 1 or index - run[-1] == run.step):
            runs[-1] = range(run.start, index + 1, index - run[-1])
        else:
            runs.append(range(index, index + 1))
    parts = [x if len(run) == x.shape[axis] else sliced(x, axis, run.start, run.stop, run.step) for run in runs]
    return make_node("concat", *parts, axis=axis) if len(parts) > 1 else parts[0]


def along_axis(x: Node, matrix: Array, axis: int) -> Node:
    """Apply a matrix of outputs x inputs to one axis."""
    order = list(range(len(x.shape)))
    order[axis], order[-1] = order[-1], order[axis]
    rows = make_node("transpose", x, order=tuple(order))
    return make_node("transpose", make_node("linear", rows, constant(matrix)), order=tuple(order))
