"""MIL's LSTM, unrolled over its steps."""

from collections.abc import Callable
from functools import partial

from anefw.graph import Node, folded, make_node, picked, reshaped
from anefw_network.compositions import hard_sigmoid, product, swapped
from anefw_network.coreml.call import MilCall, Translate

_FUNCTIONS: dict[str, Callable[[Node], Node]] = {
    **{name: partial(make_node, name) for name in ("sigmoid", "tanh", "relu")},
    "scaled_tanh": partial(make_node, "tanh"),
    "hard_sigmoid": lambda x: hard_sigmoid(x, 0.2, 0.5),
    "linear": lambda x: x,
}
"""Each has its default parameters."""


def _one_way(call: MilCall, suffix: str, index: int, is_reversed: bool) -> tuple[Node, Node, Node]:
    """The output, the last hidden state and the last cell. `index` picks this way's part of the initial ones."""
    gate = _FUNCTIONS[call.choice("recurrent_activation", *_FUNCTIONS)]
    into_cell = _FUNCTIONS[call.choice("cell_activation", "tanh", *_FUNCTIONS)]
    out_of_cell = _FUNCTIONS[call.choice("activation", "tanh", *_FUNCTIONS)]
    feedback = swapped(call.tensor(f"weight_hh{suffix}"))
    size = feedback.shape[0]

    def part(x: Node, number: int) -> Node:
        return picked(x, len(x.shape) - 1, range(number * size, (number + 1) * size))

    def opening(sums: Node, cell: Node, number: int) -> Node:
        """Of the input, forget or output gate. A peephole lets it see the cell."""
        total = part(sums, number)
        for peepholes in call.tensors(f"peephole{suffix}"):
            total = make_node("add", total, make_node("mul", cell, folded(part(peepholes, number))))
        return gate(total)

    driven = product(call.x, swapped(call.tensor(f"weight_ih{suffix}")))
    for bias in call.tensors(f"bias{suffix}"):
        driven = make_node("add", driven, bias)
    hidden, cell = (part(call.tensor(name), index) for name in ("initial_h", "initial_c"))
    steps = []
    for step in sorted(range(driven.shape[0]), reverse=is_reversed):
        sums = make_node("add", reshaped(picked(driven, 0, [step]), driven.shape[1:]), product(hidden, feedback))
        new = make_node("mul", opening(sums, cell, 0), into_cell(part(sums, 3)))
        cell = make_node("add", make_node("mul", opening(sums, cell, 1), cell), new)
        if (limit := call.setting("clip", None)) is not None:
            cell = make_node("clip", cell, low=-limit, high=limit)
        hidden = make_node("mul", opening(sums, cell, 2), out_of_cell(cell))
        steps.append(reshaped(hidden, (1, *hidden.shape)))
    if not call.flag("output_sequence"):
        return steps[-1], hidden, cell
    # The way back of a bidirectional layer is in the order of the input. A reversed layer keeps its own order.
    return _joined(steps[::-1] if index else steps, 0), hidden, cell


def _joined(parts: list[Node], axis: int) -> Node:
    return make_node("concat", *parts, axis=axis) if len(parts) > 1 else parts[0]


def _lstm(call: MilCall) -> list[Node]:
    direction = call.choice("direction", "forward", "reverse", "bidirectional")
    ways = [_one_way(call, "", 0, is_reversed=direction == "reverse")]
    if direction == "bidirectional":
        ways.append(_one_way(call, "_back", 1, is_reversed=True))
    return [_joined(list(parts), len(parts[0].shape) - 1) for parts in zip(*ways, strict=True)]


OPERATORS: dict[str, Translate] = {"lstm": _lstm}
