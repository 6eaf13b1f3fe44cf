"""Apply an operation to cells in the shape that the network had, and not the one that the engine was given.

A task may see a tensor of 1 x 1 x 64 x 256 as 64 channels, or transposed. Its cells still say which node they are from,
so the operation is applied to that node, and the other operands are brought into its shape.
"""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from anefw.graph.nodes import Node
from anefw.graph.recovery.arranging import Arranger, Part
from anefw.graph.recovery.indices import Indices, broadcast, collapsed, counting, locate, strided, take
from anefw.graph.recovery.values import Cells, Values

Formula = Callable[..., Node]


class Frames:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.arranger = Arranger(values)

    def elementwise(self, formula: Formula, *operands: Cells) -> Cells:
        full = np.broadcast_shapes(*(cells.shape for cells in operands))
        small = collapsed(*(broadcast(cells, full) for cells in operands))
        frame = self._frame(small)
        shape = frame.node.shape if frame else (prod(small[0].shape[:-3]), *small[0].shape[-3:])
        indices = frame.indices if frame else counting(small[0].shape)
        return broadcast(self.values.cells(self._applied(formula, small, indices, shape), indices), full)

    def reduce(self, op: str, formula: Formula, *operands: Cells) -> Cells:
        """Each operand has a row for each result."""
        rows, taps = operands[0].shape
        results = strided(0, (rows, taps), (1, 0))
        frame = self._frame(operands)
        shape: tuple[int, ...]
        indices: Indices
        if frame is None or collapsed(_moved(results, frame.indices, frame.node.shape))[0].size != rows:
            indices = counting((rows, taps))
            shape = (1, rows, 1, taps)
        else:
            indices, shape = frame.indices, frame.node.shape
        (kept,) = collapsed(_moved(results, indices, shape))
        axes = tuple(axis for axis, size in enumerate(shape) if kept.shape[axis] < size)
        node = self._applied(formula, operands, indices, shape)
        return self.values.cells(
            self.values.make(op, node, axes=axes) if axes else node, locate(counting([rows]), kept)
        )

    def _frame(self, operands: Sequence[Cells]) -> Part | None:
        parts = (self.arranger.part(cells) for cells in operands)
        return next((part for part in parts if part and part.node.op != "constant" and part.is_exact), None)

    def _applied(self, formula: Formula, operands: Sequence[Cells], indices: Indices, shape: tuple[int, ...]) -> Node:
        node = formula(*(self.arranger.operand(_moved(cells, indices, shape)) for cells in operands))
        return node if node.shape == shape else self.values.make("broadcast", node, shape=shape)


def _moved(cells: Cells, indices: Indices, shape: tuple[int, ...]) -> Cells:
    """Each cell at its index in an array of this shape."""
    return take(cells, locate(counting(shape), indices))
