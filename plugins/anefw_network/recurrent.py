"""An LSTM, unrolled over its steps. ONNX and Core ML differ in the order of its gates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from anefw.graph import Node, folded, make_node, picked, reshaped
from anefw_network.compositions import product

Activation = Callable[[Node], Node]

_SIGMOID = partial(make_node, "sigmoid")
_TANH = partial(make_node, "tanh")


@dataclass(frozen=True, kw_only=True)
class Lstm:
    """One direction of a layer."""

    order: tuple[str, ...]
    """Of `input`, `forget`, `output` and `cell`, along the last axis of the weights and of the peepholes."""
    feedback: Node
    """The weights of the hidden state, as inputs x outputs."""
    peepholes: Node | None = None
    gate: Activation = _SIGMOID
    into_cell: Activation = _TANH
    out_of_cell: Activation = _TANH
    cell_limit: float | None = None

    def unrolled(self, driven: Node, hidden: Node, cell: Node, *, is_reversed: bool) -> tuple[list[Node], Node, Node]:
        """Each step's output in the order of computing, the last hidden state, and the last cell.

        `driven` is the product of the input and its weights, with the bias, as steps x batch x gates.
        """
        steps = []
        for step in sorted(range(driven.shape[0]), reverse=is_reversed):
            own = reshaped(picked(driven, 0, [step]), driven.shape[1:])
            sums = make_node("add", own, product(hidden, self.feedback))
            new = make_node("mul", self._opening(sums, cell, "input"), self.into_cell(self._part(sums, "cell")))
            cell = make_node("add", make_node("mul", self._opening(sums, cell, "forget"), cell), new)
            if self.cell_limit is not None:
                cell = make_node("clip", cell, low=-self.cell_limit, high=self.cell_limit)
            hidden = make_node("mul", self._opening(sums, cell, "output"), self.out_of_cell(cell))
            steps.append(reshaped(hidden, (1, *hidden.shape)))
        return steps, hidden, cell

    def _part(self, x: Node, name: str) -> Node:
        return last_axis_part(x, self.order.index(name), self.feedback.shape[0])

    def _opening(self, sums: Node, cell: Node, name: str) -> Node:
        """Of a gate. A peephole lets it see the cell."""
        total = self._part(sums, name)
        if self.peepholes is not None:
            total = make_node("add", total, make_node("mul", cell, folded(self._part(self.peepholes, name))))
        return self.gate(total)


def last_axis_part(x: Node, number: int, size: int) -> Node:
    return picked(x, len(x.shape) - 1, range(number * size, (number + 1) * size))


def joined(parts: list[Node], axis: int) -> Node:
    return make_node("concat", *parts, axis=axis) if len(parts) > 1 else parts[0]
