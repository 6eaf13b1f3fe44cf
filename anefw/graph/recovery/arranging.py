"""Say what an array of cells is: a node, or slices, transposes and concatenations of nodes."""

from itertools import permutations
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from anefw.graph.nodes import Node, constant, is_known, missing
from anefw.graph.recovery.joins import Joins
from anefw.graph.recovery.values import Cells, Values, collapsed, split


class Part(NamedTuple):
    """The least node that holds some cells' values, and each cell's index in it."""

    node: Node
    indices: Cells

    @property
    def is_exact(self) -> bool:
        """Whether the cells are the node's values, each once."""
        return self.indices.size == prod(self.node.shape) and bool(np.bincount(self.indices.ravel()).max() == 1)


class Arranger:
    def __init__(self, values: Values) -> None:
        self._values, self.joins = values, Joins(values)

    def part(self, cells: Cells) -> Part | None:
        """None if they come from several nodes that are no pieces of one layer."""
        numbers, indices = split(cells)
        flat = numbers.ravel()
        present = list(dict.fromkeys([int(flat[0]), *flat[1:][flat[1:] != flat[:-1]].tolist()]))
        if len(present) == 1:
            return self._sliced(self._values.nodes[present[0]], indices)
        masks = [numbers == number for number in present]
        parts = [self._sliced(self._values.nodes[n], indices[mask]) for n, mask in zip(present, masks, strict=True)]
        if (joined := self.joins.join([part.node for part in parts])) is None:
            return None
        ends = np.cumsum([part.node.shape[joined.axis] for part in parts])
        places = np.split(np.arange(prod(joined.node.shape)).reshape(joined.node.shape), ends[:-1], joined.axis)
        for part, mask, place in zip(parts, masks, places, strict=True):
            indices[mask] = place.take(part.indices)
        return Part(joined.node, indices)

    def operand(self, cells: Cells) -> Node:
        """A node that gives these cells when it is broadcast."""
        (cells,) = collapsed(cells)
        if (part := self.part(cells)) is not None:
            return self._rearranged(part)
        numbers, _ = split(cells)
        for axis in range(cells.ndim):
            others = tuple(other for other in range(cells.ndim) if other != axis)
            changes = np.diff(numbers.min(others)) | np.diff(numbers.max(others))
            if 0 < np.count_nonzero(changes) < 2 * len(np.unique(numbers)):
                pieces = np.split(cells, np.flatnonzero(changes) + 1, axis)
                return self._values.make("concat", *map(self.node, pieces), axis=axis)
        return self._gathered(cells)

    def node(self, cells: Cells) -> Node:
        """A node that has just these cells' shape and values."""
        node = self.operand(cells)
        return node if node.shape == cells.shape else self._values.make("broadcast", node, shape=cells.shape)

    def _sliced(self, node: Node, indices: Cells) -> Part:
        if node.op == "constant" or (whole := Part(node, indices)).is_exact:
            return Part(node, indices)
        ranges, places = [], []
        # Flat, because numpy 2.4 unravels a long array wrongly if its last axis has a size of 1 (numpy issue 31980).
        for along in np.unravel_index(indices.ravel(), node.shape):
            start, stop = int(along.min()), int(along.max()) + 1
            step = int(np.gcd.reduce(np.flatnonzero(np.bincount(along - start)))) or 1
            ranges.append((start, stop, step))
            places.append((along - start) // step)
        sliced = self._values.make("slice", node, ranges=tuple(ranges))
        if sliced.shape == node.shape:
            return whole
        return Part(sliced, np.ravel_multi_index(places, sliced.shape).reshape(indices.shape))

    def _rearranged(self, part: Part) -> Node:
        node, indices, make = part.node, part.indices, self._values.make
        if node.op == "constant":
            return constant(node.value.take(indices)) if is_known(node) else missing(indices.shape)
        if not part.is_exact:
            return make("gather", node, indices=indices)
        in_order = np.arange(indices.size)
        if (indices.ravel() == in_order).all():
            return node if node.shape == indices.shape else make("reshape", node, shape=indices.shape)
        plain = ((node.shape, order) for order in permutations(range(len(node.shape))))
        for shape, order in (
            *(one for one in plain if tuple(node.shape[a] for a in one[1]) == indices.shape),
            _digits(indices.ravel()),
        ):
            if (
                prod(shape) == indices.size
                and (in_order.reshape(shape).transpose(order).ravel() == indices.ravel()).all()
            ):
                moved = make("transpose", make("reshape", node, shape=shape), order=order)
                return make("reshape", moved, shape=indices.shape)
        return make("gather", node, indices=indices)

    def _gathered(self, cells: Cells) -> Node:
        """The last resort: pick each value from a row of all that are needed."""
        numbers, indices = split(cells)
        present, position = np.unique(numbers, return_inverse=True)
        nodes = [self._values.nodes[number] for number in present]
        rows = [self._values.make("reshape", node, shape=(prod(node.shape),)) for node in nodes]
        starts = np.cumsum([0, *(row.shape[0] for row in rows)])
        everything = self._values.make("concat", *rows, axis=0)
        return self._values.make("gather", everything, indices=indices + starts[position].reshape(cells.shape))


def _digits(indices: Cells) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shape and the transpose that would give this order, if any does: 0 3 1 4 2 5 is (2, 3), transposed."""
    axes: list[tuple[int, int]] = []
    while len(indices) > 1:
        is_even = np.diff(indices) == indices[1] - indices[0]
        count = gcd(len(indices), len(indices) if is_even.all() else int(is_even.argmin()) + 1)
        if count == 1:
            return (0,), (0,)
        axes.insert(0, (int(indices[1] - indices[0]), count))
        indices = indices[::count]
    stored = sorted(axes, reverse=True)
    return tuple(count for _, count in stored), tuple(map(stored.index, axes))
