"""Say what an array of cells is: a node, or slices, transposes and concatenations of nodes."""

from itertools import permutations
from math import prod
from typing import NamedTuple

import numpy as np

from anefw.graph.nodes import Node, constant, is_known, missing
from anefw.graph.recovery.indices import (
    Indices,
    Listed,
    Strided,
    as_range,
    as_strided,
    collapsed,
    coordinates,
    counting,
    equal,
    has_repeats,
    listed,
    locate,
)
from anefw.graph.recovery.joins import Joins
from anefw.graph.recovery.values import Cells, Values, split
from anefw.graph.table import Shape


class Part(NamedTuple):
    """The least node that holds some cells' values, and each cell's index in it."""

    node: Node
    indices: Indices

    @property
    def is_exact(self) -> bool:
        """Whether the cells are the node's values, each once."""
        return self.indices.size == prod(self.node.shape) and not has_repeats(self.indices)


class Arranger:
    def __init__(self, values: Values) -> None:
        self._values = values
        self.joins = Joins(values)

    def part(self, cells: Cells) -> Part | None:
        """None if they come from several nodes that are no pieces of one layer."""
        if isinstance(cells, Strided):
            return self._sliced(*self._values.of_first(cells))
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
            indices[mask] = place.take(listed(part.indices))
        return Part(joined.node, indices)

    def operand(self, cells: Cells) -> Node:
        """A node that gives these cells when it is broadcast."""
        (cells,) = collapsed(cells)
        if (part := self.part(cells)) is not None:
            return self._rearranged(part)
        cells = listed(cells)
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

    def _sliced(self, node: Node, indices: Indices) -> Part:
        if node.op == "constant" or (whole := Part(node, indices)).is_exact:
            return Part(node, indices)
        along = (as_range(coordinates(indices, node.shape, axis)) for axis in range(len(node.shape)))
        ranges = tuple((places.start, places.stop, places.step) for places in along)
        sliced = self._values.make("slice", node, ranges=ranges)
        if sliced.shape == node.shape:
            return whole
        return Part(sliced, locate(indices, counting(node.shape)[tuple(slice(*one) for one in ranges)]))

    def _rearranged(self, part: Part) -> Node:
        node, indices, make = part.node, part.indices, self._values.make
        if node.op == "constant":
            return constant(node.value.take(listed(indices))) if is_known(node) else missing(indices.shape)
        regular = as_strided(indices) if part.is_exact else None
        if regular is None:
            return make("gather", node, indices=listed(indices))
        if regular == counting(indices.shape):
            return node if node.shape == indices.shape else make("reshape", node, shape=indices.shape)
        shape, order = _transposition(node.shape, regular)
        moved = make("transpose", make("reshape", node, shape=shape), order=order)
        return make("reshape", moved, shape=indices.shape)

    def _gathered(self, cells: Listed) -> Node:
        """The last resort: pick each value from a row of all that are needed."""
        numbers, indices = split(cells)
        present, position = np.unique(numbers, return_inverse=True)
        nodes = [self._values.nodes[number] for number in present]
        rows = [self._values.make("reshape", node, shape=(prod(node.shape),)) for node in nodes]
        starts = np.cumsum([0, *(row.shape[0] for row in rows)])
        everything = self._values.make("concat", *rows, axis=0)
        return self._values.make("gather", everything, indices=indices + starts[position].reshape(cells.shape))


def _transposition(shape: Shape, indices: Strided) -> tuple[Shape, tuple[int, ...]]:
    """The shape and the transpose that give this order: 0 3 1 4 2 5 is (2, 3), transposed."""
    for order in permutations(range(len(shape))):  # If it can be, without a reshape.
        if tuple(shape[axis] for axis in order) == indices.shape and equal(counting(shape).transpose(order), indices):
            return shape, order
    stored = sorted(indices.loops, key=lambda loop: -loop.stride)
    return tuple(loop.steps for loop in stored), tuple(map(stored.index, indices.loops))
