"""Join the pieces into which a compiler split one layer.

concat(conv(x, w1), conv(x, w2))            gives    conv(x, concat(w1, w2))
concat(relu(x[:8]), relu(x[8:]))            gives    relu(x)
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from anefw.graph.nodes import Node, is_known, missing
from anefw.graph.quantised import joined_constants
from anefw.graph.recovery.values import Values
from anefw.graph.table import OPERATIONS

_LONGEST_CHAIN = 32


class Join(NamedTuple):
    node: Node
    axis: int


class Joins:
    def __init__(self, values: Values) -> None:
        self._values = values
        self.pieces: dict[Node, tuple[Sequence[Node], int]] = {}
        """For each node that was joined, its pieces and their axis."""
        self._tried: dict[object, Node | None] = {}

    def join(self, nodes: Sequence[Node]) -> Join | None:
        found = (Join(node, axis) for axis in range(len(nodes[0].shape)) if (node := self._along(nodes, axis, 0)))
        return next(found, None)

    def _along(self, nodes: Sequence[Node], axis: int, depth: int) -> Node | None:
        key = (*nodes, axis)
        if key not in self._tried:
            fit = len({(node.op, len(node.inputs), node.shape[:axis], node.shape[axis + 1 :]) for node in nodes}) == 1
            joined = self._tried[key] = self._joined(nodes, axis, depth) if fit and depth < _LONGEST_CHAIN else None
            if joined and joined.inputs and nodes[0].op != "slice":
                self.pieces[joined] = nodes, axis
        return self._tried[key]

    def _joined(self, nodes: Sequence[Node], axis: int, depth: int) -> Node | None:
        first = nodes[0]
        if first.op == "constant":
            shape = (*first.shape[:axis], sum(node.shape[axis] for node in nodes), *first.shape[axis + 1 :])
            return joined_constants(nodes, axis) if all(map(is_known, nodes)) else missing(shape)
        if first.op == "slice":
            return self._slices(nodes, axis)
        if first.op == "gather" or any(node.attributes != first.attributes for node in nodes):
            return None
        axes, *others = (OPERATIONS[node.op].joins(node, axis) if node.inputs else [] for node in nodes)
        if any(other != axes for other in others):
            return None  # Their inputs differ in rank.
        inputs = [self._input(nodes, axis, position, inner, depth) for position, inner in enumerate(axes)]
        if not axes or None in inputs:
            return None
        joined = self._values.make(first.op, *filter(None, inputs), **first.attributes)
        return joined if joined.shape[axis] == sum(node.shape[axis] for node in nodes) else None

    def _input(self, nodes: Sequence[Node], axis: int, position: int, inner: int | None, depth: int) -> Node | None:
        """The pieces either share an input and each use all of it, or each has its own part of it along `inner`."""
        sources = [node.inputs[position] for node in nodes]
        is_shared = len(set(sources)) == 1
        if inner is None:
            return sources[0] if is_shared else None
        if is_shared and sources[0].shape[inner] == 1 and nodes[0].op != "transpose":
            return sources[0]
        if any(source.shape[inner] != node.shape[axis] for source, node in zip(sources, nodes, strict=True)):
            return None  # Each piece broadcasts a value of its own.
        return self._along(sources, inner, depth + 1)

    def _slices(self, nodes: Sequence[Node], axis: int) -> Node | None:
        source = nodes[0].inputs[0]
        each = [node.attributes["ranges"] for node in nodes]
        others = {(node.inputs, ranges[:axis], ranges[axis + 1 :]) for node, ranges in zip(nodes, each, strict=True)}
        if len(others) > 1 or any(a[axis][1:] != (b[axis][0], 1) or b[axis][2] != 1 for a, b in pairwise(each)):
            return None
        ranges = (*each[0][:axis], (each[0][axis][0], each[-1][axis][1], 1), *each[0][axis + 1 :])
        joined = self._values.make("slice", source, ranges=ranges)
        return source if joined.shape == source.shape else joined
