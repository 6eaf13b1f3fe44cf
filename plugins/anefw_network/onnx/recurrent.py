"""ONNX's LSTM, GRU and RNN, with sequences of full length."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from anefw import UnsupportedError
from anefw.graph import Node, constant, folded, make_node, picked, reshaped
from anefw_network.compositions import product, swapped
from anefw_network.onnx.call import Call
from anefw_network.recurrent import Activation, Gru, Lstm, Rnn, joined, last_axis_part, unrolled

_WEIGHTS, _FEEDBACK, _BIASES, _LENGTHS, _HIDDEN, _CELL, _PEEPHOLES = range(1, 8)
"""The positions of the inputs."""
_ACTIVATIONS = ("sigmoid", "tanh", "relu")


@dataclass(frozen=True)
class _Direction:
    """Its part of the inputs, which have an axis for the directions."""

    call: Call
    index: int

    def tensor(self, position: int) -> Node:
        both = self.call.tensor(position)
        return folded(reshaped(picked(both, 0, [self.index]), both.shape[1:]))

    @property
    def feedback(self) -> Node:
        return swapped(self.tensor(_FEEDBACK))

    def biases(self) -> list[Node]:
        """That of the input and that of the hidden state, or none."""
        if not self.call.has(_BIASES):
            return []
        return [folded(last_axis_part(self.tensor(_BIASES), half, self.feedback.shape[1])) for half in range(2)]

    def driven(self, biases: list[Node]) -> Node:
        sums = product(self.call.x, swapped(self.tensor(_WEIGHTS)))
        if len(biases) > 1:
            biases = [folded(make_node("add", *biases))]
        return make_node("add", sums, *biases) if biases else sums

    def initial(self, position: int) -> Node:
        if self.call.has(position):
            return self.tensor(position)
        return constant(np.zeros((self.call.x.shape[1], self.feedback.shape[0]), np.float32))

    def activations(self, *defaults: str) -> list[Activation]:
        names = defaults
        if self.call.is_given("activations"):
            given = self.call.setting("activations")[self.index * len(defaults) :][: len(defaults)]
            names = tuple(name.decode(errors="replace").lower() for name in given)
        if unknown := [name for name in names if name not in _ACTIVATIONS]:
            raise UnsupportedError(f"its activations include {unknown[0]}, which the compiler does not have here")
        return [partial(make_node, name) for name in names]


_Parts = tuple[Lstm | Gru | Rnn, Node, list[Node]]
"""A layer, what its input adds to each step, and its first state."""


def _lstm(way: _Direction) -> _Parts:
    gate, into_cell, out_of_cell = way.activations("sigmoid", "tanh", "tanh")
    layer = Lstm(
        order=("input", "output", "forget", "cell"),
        feedback=way.feedback,
        peepholes=way.tensor(_PEEPHOLES) if way.call.has(_PEEPHOLES) else None,
        gate=gate,
        into_cell=into_cell,
        out_of_cell=out_of_cell,
    )
    return layer, way.driven(way.biases()), [way.initial(_HIDDEN), way.initial(_CELL)]


def _gru(way: _Direction) -> _Parts:
    gate, activation = way.activations("sigmoid", "tanh")
    biases = way.biases()
    layer = Gru(
        feedback=way.feedback,
        feedback_bias=biases[1] if biases else None,
        resets_product=way.call.flag("linear_before_reset"),
        gate=gate,
        activation=activation,
    )
    return layer, way.driven(biases[:1]), [way.initial(_HIDDEN)]


def _rnn(way: _Direction) -> _Parts:
    (activation,) = way.activations("tanh")
    return Rnn(feedback=way.feedback, activation=activation), way.driven(way.biases()), [way.initial(_HIDDEN)]


def _recurrent(parts_of: Callable[[_Direction], _Parts], call: Call) -> list[Node]:
    """The outputs of all steps, and each part of the last state. All have an axis for the directions."""
    call.ignore("hidden_size", "output_sequence")
    length = call.x.shape[0]
    if call.has(_LENGTHS) and (call.array(_LENGTHS) != length).any():
        raise UnsupportedError(f"its sequence_lens must all be {length}, the length of its input")
    direction = call.choice("direction", "forward", "reverse", "bidirectional")
    ways = []
    for index, is_reversed in enumerate((False, True) if direction == "bidirectional" else (direction == "reverse",)):
        layer, driven, state = parts_of(_Direction(call, index))
        steps, state = unrolled(layer, driven, state, is_reversed=is_reversed)
        outputs = reshaped(joined(steps[::-1] if is_reversed else steps, 0), (length, 1, *state[0].shape))
        ways.append([outputs, *(reshaped(part, (1, *part.shape)) for part in state)])
    outputs_by_way, *states_by_way = map(list, zip(*ways, strict=True))
    return [joined(outputs_by_way, 1), *(joined(parts, 0) for parts in states_by_way)][: len(call.node.output)]


OPERATORS = {"LSTM": partial(_recurrent, _lstm), "GRU": partial(_recurrent, _gru), "RNN": partial(_recurrent, _rnn)}
