"""ONNX's LSTM, with its default activations and sequences of full length."""

import numpy as np

from anefw.graph import Node, constant, folded, make_node, picked, reshaped
from anefw_network.compositions import product, swapped
from anefw_network.onnx.call import Call
from anefw_network.recurrent import Lstm, joined, last_axis_part

_WEIGHTS, _FEEDBACK, _BIASES, _HIDDEN, _CELL, _PEEPHOLES = 1, 2, 3, 5, 6, 7
"""The positions of its inputs."""


def _one_way(call: Call, index: int, is_reversed: bool) -> tuple[Node, Node, Node]:
    """The outputs, the last hidden state and the last cell, each with an axis of 1 for the direction."""

    def own(position: int) -> Node:
        both = call.tensor(position)
        return folded(reshaped(picked(both, 0, [index]), both.shape[1:]))

    layer = Lstm(
        order=("input", "output", "forget", "cell"),
        feedback=swapped(own(_FEEDBACK)),
        peepholes=own(_PEEPHOLES) if call.has(_PEEPHOLES) else None,
    )
    (length, batch, _), (size, gates) = call.x.shape, layer.feedback.shape
    driven = product(call.x, swapped(own(_WEIGHTS)))
    if call.has(_BIASES):
        halves = [last_axis_part(own(_BIASES), half, gates) for half in range(2)]
        driven = make_node("add", driven, folded(make_node("add", *halves)))
    zeros = constant(np.zeros((batch, size), np.float32))
    hidden, cell = (own(position) if call.has(position) else zeros for position in (_HIDDEN, _CELL))
    steps, hidden, cell = layer.unrolled(driven, hidden, cell, is_reversed=is_reversed)
    outputs = reshaped(joined(steps[::-1] if is_reversed else steps, 0), (length, 1, batch, size))
    return outputs, reshaped(hidden, (1, batch, size)), reshaped(cell, (1, batch, size))


def _lstm(call: Call) -> list[Node]:
    call.ignore("hidden_size", "output_sequence")
    direction = call.choice("direction", "forward", "reverse", "bidirectional")
    ways = [_one_way(call, 0, is_reversed=direction == "reverse")]
    if direction == "bidirectional":
        ways.append(_one_way(call, 1, is_reversed=True))
    outputs, hidden, cell = map(list, zip(*ways, strict=True))
    return [joined(outputs, 1), joined(hidden, 0), joined(cell, 0)][: len(call.node.output)]


OPERATORS = {"LSTM": _lstm}
