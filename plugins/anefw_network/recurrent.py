"""Recurrent layers, unrolled over their steps. Each class is one direction of a layer."""

from collections.abc import Callable
from dataclasses import dataclass

from anefw.graph import Node, folded, make_node, picked, reshaped
from anefw_network.compositions import product

Activation = Callable[[Node], Node]


@dataclass(frozen=True, kw_only=True)
class Lstm:
    """ONNX and Core ML differ in the order of its gates."""

    order: tuple[str, ...]
    """Of `input`, `forget`, `output` and `cell`, along the last axis of the weights and of the peepholes."""
    feedback: Node
    """The weights of the hidden state, as inputs x outputs."""
    peepholes: Node | None = None
    gate: Activation
    into_cell: Activation
    out_of_cell: Activation
    cell_limit: float | None = None

    def step(self, driven: Node, hidden: Node, cell: Node) -> list[Node]:
        sums = make_node("add", driven, product(hidden, self.feedback))
        new = make_node("mul", self._opening(sums, cell, "input"), self.into_cell(self._part(sums, "cell")))
        cell = make_node("add", make_node("mul", self._opening(sums, cell, "forget"), cell), new)
        if self.cell_limit is not None:
            cell = make_node("clip", cell, low=-self.cell_limit, high=self.cell_limit)
        return [make_node("mul", self._opening(sums, cell, "output"), self.out_of_cell(cell)), cell]

    def _part(self, x: Node, name: str) -> Node:
        return last_axis_part(x, self.order.index(name), self.feedback.shape[0])

    def _opening(self, sums: Node, cell: Node, name: str) -> Node:
        """Of a gate. A peephole lets it see the cell."""
        total = self._part(sums, name)
        if self.peepholes is not None:
            total = make_node("add", total, make_node("mul", cell, folded(self._part(self.peepholes, name))))
        return self.gate(total)


@dataclass(frozen=True, kw_only=True)
class Gru:
    """The last axis of its weights has the update gate, the reset gate and the candidate for the new state."""

    feedback: Node
    feedback_bias: Node | None
    resets_product: bool
    """Whether the reset gate comes after the product with the hidden state, as in PyTorch, or before it."""
    gate: Activation
    activation: Activation

    def step(self, driven: Node, hidden: Node) -> list[Node]:
        size = hidden.shape[-1]
        recalled = self._recalled(hidden)
        gates = self.gate(make_node("add", last_axis_part(driven, 0, 2 * size), last_axis_part(recalled, 0, 2 * size)))
        update, reset = (last_axis_part(gates, number, size) for number in range(2))
        if self.resets_product:
            kept = make_node("mul", reset, last_axis_part(recalled, 2, size))
        else:
            kept = last_axis_part(self._recalled(make_node("mul", reset, hidden)), 2, size)
        candidate = self.activation(make_node("add", last_axis_part(driven, 2, size), kept))
        return [make_node("add", candidate, make_node("mul", update, make_node("sub", hidden, candidate)))]

    def _recalled(self, hidden: Node) -> Node:
        sums = product(hidden, self.feedback)
        return make_node("add", sums, self.feedback_bias) if self.feedback_bias else sums


@dataclass(frozen=True, kw_only=True)
class Rnn:
    feedback: Node
    activation: Activation

    def step(self, driven: Node, hidden: Node) -> list[Node]:
        return [self.activation(make_node("add", driven, product(hidden, self.feedback)))]


def unrolled(
    layer: Lstm | Gru | Rnn, driven: Node, state: list[Node], *, is_reversed: bool
) -> tuple[list[Node], list[Node]]:
    """Each step's output in the order of computing, and the last state. The first part of a state is the output.

    `driven` is the product of the input and its weights, with the bias, as steps x batch x gates.
    """
    steps = []
    for step in sorted(range(driven.shape[0]), reverse=is_reversed):
        state = layer.step(reshaped(picked(driven, 0, [step]), driven.shape[1:]), *state)
        steps.append(reshaped(state[0], (1, *state[0].shape)))
    return steps, state


def last_axis_part(x: Node, number: int, size: int) -> Node:
    return picked(x, len(x.shape) - 1, range(number * size, (number + 1) * size))


def joined(parts: list[Node], axis: int) -> Node:
    return make_node("concat", *parts, axis=axis) if len(parts) > 1 else parts[0]
