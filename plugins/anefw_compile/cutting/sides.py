"""Choose for each node of a model whether it runs before the program, in it, or after it.

The host gets what the chip lacks, and as little else as will do. It never gets a heavy node, so the products of a
model are always computed in the chip's arithmetic.
"""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from math import prod

from anefw.graph import HOST_ONLY, LAYOUT, Fault, Graph, Node, ancestors, refusal
from anefw_compile.passes import masks, whole_numbers

_HEAVY = ("conv", "conv_transpose", "attention", "einsum", "linear", "matmul")


@dataclass(frozen=True, kw_only=True)
class Sides:
    """Inputs and constants are on no side."""

    before: set[Node]
    chip: set[Node]
    after: set[Node]


def choose_sides(graph: Graph) -> Sides:
    lacking = whole_numbers.inexact(graph)
    lacking |= {node: "the chip has no such operation" for node in graph.nodes if node.op in HOST_ONLY}
    behind_heavy, ahead_of_heavy = following(graph, is_heavy), leading_to_heavy(graph)
    last = behind_heavy - ahead_of_heavy
    lacking |= {node: "fp16 cannot hold its mask" for node in masks.whose_value_matters(graph) if node in last}
    if stuck := _firsts(graph, {node for node in lacking if node in behind_heavy and node in ahead_of_heavy}):
        raise refusal(_fault(node, _between_layers(node, lacking[node])) for node in stuck)
    # In a model without products, the chip keeps the arithmetic that comes first.
    late = behind_heavy or following(graph, lambda node: _is_arithmetic(node) and node not in lacking)
    after = following(graph, lambda node: node in lacking and node in late)
    early = [node for node in graph.nodes if node not in behind_heavy and node not in after]
    needs = [node for node in early if node in lacking or _is_sine_of_positions(node)]
    before = {node for node in ancestors(needs) if node.inputs}
    # Token ids do not fit fp16, so once the host has them it does all that keeps them whole.
    if before:
        for node in early:
            if node.inputs and node.is_whole and all(_is_at_hand(source, before) for source in node.inputs):
                before.add(node)
    chip = {node for node in graph.nodes if node.inputs} - before - after
    if any(node.op not in LAYOUT for node in chip):
        return Sides(before=before, chip=chip, after=after)
    if lacking:
        raise _nothing_left(graph, lacking)
    return Sides(before=set(), chip=chip | before, after=set())


def is_heavy(node: Node) -> bool:
    """Whether it sums products. An outer product, as of positions and frequencies, sums none."""
    is_outer = node.op in ("linear", "matmul") and node.inputs[0].shape[-1] == 1
    return node.op in _HEAVY and not is_outer and not _only_picks(node)


def _only_picks(node: Node) -> bool:
    """A linear layer that copies one input to each output, as when a mask is resized to its nearest cells."""
    if node.op != "linear" or node.inputs[1].op != "constant":
        return False
    return all(row[row != 0].tolist() == [1] for row in node.inputs[1].value)


def following(graph: Graph, is_start: Callable[[Node], bool]) -> set[Node]:
    """Some nodes, and all that depend on them."""
    found: set[Node] = set()
    for node in graph.nodes:
        if not found.isdisjoint(node.inputs) or is_start(node):
            found.add(node)
    return found


def leading_to_heavy(graph: Graph) -> set[Node]:
    return set(ancestors(filter(is_heavy, graph.nodes)))


def _is_arithmetic(node: Node) -> bool:
    return bool(node.inputs) and not node.is_whole and node.op not in LAYOUT


def _is_at_hand(node: Node, before: Container[Node]) -> bool:
    return node in before or node.op == "constant" or (node.op == "input" and node.is_whole)


def _is_sine_of_positions(node: Node) -> bool:
    """Positions or time steps times frequencies. fp16 holds an angle of 1000 only to within a quarter of a radian."""
    if node.op not in ("sin", "cos"):
        return False
    inputs = [one for one in ancestors([node]) if one.op == "input"]
    return all(one.is_whole or prod(one.shape) < prod(node.shape) for one in inputs)


def _firsts(graph: Graph, nodes: Container[Node]) -> list[Node]:
    """Those that follow no other."""
    behind = following(graph, nodes.__contains__)
    return [node for node in graph.nodes if node in nodes and behind.isdisjoint(node.inputs)]


def _between_layers(node: Node, cause: str) -> str:
    sources = ",".join(dict.fromkeys(source.name for source in node.inputs if source.inputs))
    return f"{cause}, and layers lie before and after it; end the model with --outputs {sources}"


def _nothing_left(graph: Graph, lacking: Mapping[Node, str]) -> Exception:
    return refusal(
        _fault(node, f"{lacking[node]}; the host could do it, but then nothing is left for the chip")
        for node in _firsts(graph, lacking)
    )


def _fault(node: Node, cause: str) -> Fault:
    return Fault(node=node.name, operator=node.operator or node.op, cause=cause)
