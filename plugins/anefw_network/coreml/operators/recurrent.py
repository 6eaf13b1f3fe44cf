"""MIL's LSTM, unrolled over its steps."""

from anefw.graph import Node, make_node, picked, reshaped
from anefw_network.compositions import product, swapped
from anefw_network.coreml.call import MilCall, Translate

_FUNCTIONS = ("sigmoid", "tanh", "relu")


def _one_way(call: MilCall, suffix: str, index: int, is_reversed: bool) -> tuple[Node, Node, Node]:
    """The output, the last hidden state and the last cell. `index` picks this way's part of the initial ones."""
    gate = call.choice("recurrent_activation", *_FUNCTIONS)
    into_cell, out_of_cell = (call.choice(name, "tanh", *_FUNCTIONS) for name in ("cell_activation", "activation"))
    feedback = swapped(call.tensor(f"weight_hh{suffix}"))
    size = feedback.shape[0]

    def part(x: Node, number: int) -> Node:
        return picked(x, 1, range(number * size, (number + 1) * size))

    driven = product(call.x, swapped(call.tensor(f"weight_ih{suffix}")))
    for bias in call.tensors(f"bias{suffix}"):
        driven = make_node("add", driven, bias)
    hidden, cell = (part(call.tensor(name), index) for name in ("initial_h", "initial_c"))
    steps = {}
    for step in sorted(range(driven.shape[0]), reverse=is_reversed):
        sums = make_node("add", reshaped(picked(driven, 0, [step]), driven.shape[1:]), product(hidden, feedback))
        admit, keep, show = (make_node(gate, part(sums, number)) for number in range(3))
        new = make_node("mul", admit, make_node(into_cell, part(sums, 3)))
        cell = make_node("add", make_node("mul", keep, cell), new)
        hidden = make_node("mul", show, make_node(out_of_cell, cell))
        steps[step] = reshaped(hidden, (1, *hidden.shape))
    if not call.flag("output_sequence"):
        return reshaped(hidden, (1, *hidden.shape)), hidden, cell
    return _joined([steps[step] for step in sorted(steps)], 0), hidden, cell


def _joined(parts: list[Node], axis: int) -> Node:
    return make_node("concat", *parts, axis=axis) if len(parts) > 1 else parts[0]


def _lstm(call: MilCall) -> list[Node]:
    """Peepholes and clipping are refused."""
    direction = call.choice("direction", "forward", "reverse", "bidirectional")
    ways = [_one_way(call, "", 0, is_reversed=direction == "reverse")]
    if direction == "bidirectional":
        ways.append(_one_way(call, "_back", 1, is_reversed=True))
    return [_joined(list(parts), len(parts[0].shape) - 1) for parts in zip(*ways, strict=True)]


OPERATORS: dict[str, Translate] = {"lstm": _lstm}
