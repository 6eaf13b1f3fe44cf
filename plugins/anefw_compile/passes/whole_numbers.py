"""Tensors of integers and booleans are computed exactly, or refused.

The chip holds them in fp16, which has every whole number up to 2048. So each gets bounds, from those of its inputs.
One that may pass 2048 can still be moved and cast to floating point, where it is rounded as any other value is.
"""

from collections.abc import Callable

from anefw.graph import COMPARISONS, LAYOUT, Fault, Graph, Node, count_along, refusal
from anefw.isa import LARGEST_WHOLE_INPUT

Bounds = tuple[float, float]

_LARGEST_EXACT = 2048
_MOVES = LAYOUT | {"pad"}


def _product(a: Bounds, b: Bounds) -> Bounds:
    corners = [first * second for first in a for second in b]
    return min(corners), max(corners)


def _union(*parts: Bounds) -> Bounds:
    return min(low for low, _ in parts), max(high for _, high in parts)


_RULES: dict[str, Callable[..., Bounds]] = {
    **dict.fromkeys((*LAYOUT, "reduce_min", "reduce_max", "max_pool"), lambda node, *parts: _union(*parts)),
    "pad": lambda node, x: _union(x, (node.attributes["value"],) * 2),
    "select": lambda node, condition, a, b: _union(a, b),
    **dict.fromkeys((*COMPARISONS, "not_equal", "nonzero", "is_nan"), lambda node, *_: (0, 1)),
    "add": lambda node, a, b: (a[0] + b[0], a[1] + b[1]),
    "sub": lambda node, a, b: (a[0] - b[1], a[1] - b[0]),
    "mul": lambda node, a, b: _product(a, b),
    "min": lambda node, a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "max": lambda node, a, b: (max(a[0], b[0]), max(a[1], b[1])),
    "quantise": lambda node, *_: (node.attributes["low"], node.attributes["high"]),
    "relu": lambda node, x: (max(x[0], 0), max(x[1], 0)),
    "abs": lambda node, x: (0, max(-x[0], x[1])),
    "reduce_sum": lambda node, x: _product(x, (count_along(node.inputs[0], node.attributes["axes"]),) * 2),
}


def checked(graph: Graph) -> Graph:
    if causes := inexact(graph):
        raise refusal(Fault(node=node.name, operator=node.op, cause=cause) for node, cause in causes.items())
    return graph


def inexact(graph: Graph) -> dict[Node, str]:
    """The nodes that the chip cannot compute exactly, each with the cause."""
    bounds: dict[Node, Bounds] = {}
    rounded_by: dict[Node, Node] = {}
    causes: dict[Node, str] = {}
    for node in (node for node in graph.nodes if node.is_whole):
        lowest, highest = _range_of(node.dtype)
        if node.op == "input":
            bounds[node] = max(lowest, -LARGEST_WHOLE_INPUT), min(highest, LARGEST_WHOLE_INPUT)
        elif node.op in _RULES:
            bounds[node] = _RULES[node.op](node, *(bounds.get(source) or _own(source) for source in node.inputs))
        elif node.op != "constant":
            causes[node] = "it is not exact on whole numbers"
        if node not in bounds:
            continue
        low, high = bounds[node]
        inherited = [rounded_by[source] for source in node.inputs if source in rounded_by]
        if inherited or max(-low, high) > _LARGEST_EXACT:
            rounded_by[node] = inherited[0] if inherited else node
        elif low < lowest or high > highest:
            causes[node] = f"its results may lie from {low:.0f} to {high:.0f}, and wrap around in {node.dtype}"
            bounds[node] = max(low, lowest), min(high, highest)
    read_as_whole = [one for node in graph.nodes if node.is_whole and node.op not in _MOVES for one in node.inputs]
    narrow = [node for node in rounded_by if _range_of(node.dtype)[1] < bounds[node][1]]
    for node in (rounded_by[one] for one in (*read_as_whole, *narrow, *graph.outputs.values()) if one in rounded_by):
        reach = max(map(abs, bounds[node]))
        causes[node] = f"its whole numbers may reach {reach:.0f}, and fp16 is exact only up to {_LARGEST_EXACT}"
    return causes


def _own(node: Node) -> Bounds:
    """Of a constant, or of a tensor that is refused already or that is no whole number."""
    return (float(node.value.min()), float(node.value.max())) if node.op == "constant" else (0, 0)


def _range_of(dtype: str) -> Bounds:
    if dtype == "bool":
        return 0, 1
    count = 2 ** int(dtype.rpartition("int")[2])
    return (0, count - 1) if dtype.startswith("u") else (-count // 2, count // 2 - 1)
