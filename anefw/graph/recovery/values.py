"""The nodes that cells refer to."""

from typing import Any, TypeAlias

import numpy as np

from anefw.graph.nodes import Node, constant, make_node
from anefw.graph.recovery.indices import Indices, Listed, counting, first

Cells: TypeAlias = Indices
"""Each is a node's number, above the index of one of its values. Strided cells are all of one node."""

_INDEX_BITS = 32


class Values:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.table_errors: dict[str, float] = {}
        self._numbers: dict[Node, int] = {}
        self._made: dict[object, Node] = {}
        self.cells(constant(np.zeros((1, 1, 1, 1), np.float32)))  # So that the cell 0 is a zero.

    def cells(self, node: Node, indices: Indices | None = None) -> Cells:
        """By default all of a node's values, in its shape."""
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        indices = counting(node.shape) if indices is None else indices
        return indices + (self._numbers[node] << _INDEX_BITS)

    def of_first(self, cells: Cells) -> tuple[Node, Indices]:
        """The node of the first cell, and the indices of all, if they are of that node."""
        number = first(cells) >> _INDEX_BITS
        return self.nodes[number], cells + -(number << _INDEX_BITS)

    def make(self, op: str, *inputs: Node | float, **attributes: Any) -> Node:
        """The same operation on the same inputs is the same node, so that patterns can be matched by identity."""
        nodes = [one if isinstance(one, Node) else self.once(float(one), constant(np.float32(one))) for one in inputs]
        node = make_node(op, *nodes, **attributes)
        return node if op == "gather" else self.once((op, *nodes, *node.attributes.items()), node)

    def once(self, key: object, node: Node) -> Node:
        return self._made.setdefault(key, node)


def split(cells: Listed) -> tuple[Listed, Listed]:
    """The numbers of the nodes, and the indices."""
    return cells >> _INDEX_BITS, cells & (1 << _INDEX_BITS) - 1
