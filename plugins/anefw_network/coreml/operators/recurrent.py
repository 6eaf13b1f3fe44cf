"""MIL's LSTM and RNN."""

from collections.abc import Callable
from functools import partial

from anefw.graph import Node, make_node
from anefw_network.compositions import hard_sigmoid, product, swapped
from anefw_network.coreml.call import MilCall, Translate
from anefw_network.recurrent import Lstm, Rnn, joined, last_axis_part, unrolled

_FUNCTIONS: dict[str, Callable[[Node], Node]] = {
    **{name: partial(make_node, name) for name in ("sigmoid", "tanh", "relu")},
    "scaled_tanh": partial(make_node, "tanh"),
    "hard_sigmoid": lambda x: hard_sigmoid(x, 0.2, 0.5),
    "linear": lambda x: x,
}
"""Each has its default parameters."""


def _driven(call: MilCall, suffix: str = "") -> Node:
    sums = product(call.x, swapped(call.tensor(f"weight_ih{suffix}")))
    return make_node("add", sums, call.tensor(f"bias{suffix}")) if call.has(f"bias{suffix}") else sums


def _one_way(call: MilCall, suffix: str, index: int, is_reversed: bool) -> tuple[Node, Node, Node]:
    """The output, the last hidden state and the last cell. `index` picks this way's part of the initial ones."""
    layer = Lstm(
        order=("input", "forget", "output", "cell"),
        feedback=swapped(call.tensor(f"weight_hh{suffix}")),
        peepholes=next(iter(call.tensors(f"peephole{suffix}")), None),
        gate=_FUNCTIONS[call.choice("recurrent_activation", *_FUNCTIONS)],
        into_cell=_FUNCTIONS[call.choice("cell_activation", "tanh", *_FUNCTIONS)],
        out_of_cell=_FUNCTIONS[call.choice("activation", "tanh", *_FUNCTIONS)],
        cell_limit=call.setting("clip", None),
    )
    size = layer.feedback.shape[0]
    state = [last_axis_part(call.tensor(name), index, size) for name in ("initial_h", "initial_c")]
    steps, (hidden, cell) = unrolled(layer, _driven(call, suffix), state, is_reversed=is_reversed)
    if not call.flag("output_sequence"):
        return steps[-1], hidden, cell
    # The way back of a bidirectional layer is in the order of the input. A reversed layer keeps its own order.
    return joined(steps[::-1] if index else steps, 0), hidden, cell


def _lstm(call: MilCall) -> list[Node]:
    direction = call.choice("direction", "forward", "reverse", "bidirectional")
    ways = [_one_way(call, "", 0, is_reversed=direction == "reverse")]
    if direction == "bidirectional":
        ways.append(_one_way(call, "_back", 1, is_reversed=True))
    return [joined(list(parts), len(parts[0].shape) - 1) for parts in zip(*ways, strict=True)]


def _rnn(call: MilCall) -> list[Node]:
    call.choice("direction", "forward")
    activation = _FUNCTIONS[call.choice("activation", "tanh", *_FUNCTIONS)]
    layer = Rnn(feedback=swapped(call.tensor("weight_hh")), activation=activation)
    steps, state = unrolled(layer, _driven(call), [call.tensor("initial_h")], is_reversed=False)
    return [joined(steps, 0) if call.flag("output_sequence") else steps[-1], *state]


OPERATORS: dict[str, Translate] = {"lstm": _lstm, "rnn": _rnn}
