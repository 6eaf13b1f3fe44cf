"""The nodes that cells refer to."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw.graph.nodes import Node, constant, make_node

Cells = NDArray[np.int64]
"""Each is a node's number, above the index of one of its values."""

_INDEX_BITS = 32


class Values:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.table_errors: dict[str, float] = {}
        self._numbers: dict[Node, int] = {}
        self._made: dict[object, Node] = {}
        self.cells(constant(np.zeros((1, 1, 1, 1), np.float32)))  # So that the cell 0 is a zero.

    def cells(self, node: Node, indices: Cells | None = None) -> Cells:
        """By default all of a node's values, in its shape."""
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        indices = np.arange(prod(node.shape)).reshape(node.shape) if indices is None else indices
        return indices + (self._numbers[node] << _INDEX_BITS)

    def make(self, op: str, *inputs: Node | float, **attributes: Any) -> Node:
        """The same operation on the same inputs is the same node, so that patterns can be matched by identity."""
        nodes = [one if isinstance(one, Node) else self.once(float(one), constant(np.float32(one))) for one in inputs]
        node = make_node(op, *nodes, **attributes)
        return node if op == "gather" else self.once((op, *nodes, *node.attributes.items()), node)

    def once(self, key: object, node: Node) -> Node:
        return self._made.setdefault(key, node)


def split(cells: Cells) -> tuple[Cells, Cells]:
    """The numbers of the nodes, and the indices."""
    return cells >> _INDEX_BITS, cells & (1 << _INDEX_BITS) - 1


def collapsed(*arrays: Cells) -> list[Cells]:
    """With a size of 1 for each axis along which none of them changes."""
    result = list(arrays)
    for axis, size in enumerate(arrays[0].shape):
        firsts = [array.take([0], axis) for array in result] if size > 1 else result
        # The last plane settles most cases cheaply.
        pairs = list(zip(result, firsts, strict=True))
        if all((a.take([-1], axis) == first).all() for a, first in pairs) and all(
            (a == first).all() for a, first in pairs
        ):
            result = firsts
    return result
