"""Cut a model into the chip's part and the host's, whatever its format.

    ids ─ take ─ add ─ layer_norm ─ linear ─ … ─ linear ─ argmax
          before │           the program              │ after

`sides` chooses each node's side. Here the three graphs are made, and the tensors that cross between them get names.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count

from anefw.graph import Graph, Host, Node, ancestors, constant, evaluate_from, placeholder
from anefw_compile.cutting.indexing import without_lookups_between_layers
from anefw_compile.cutting.sides import Sides, choose_sides
from anefw_compile.passes.masks import held_by_host


def cut(graph: Graph) -> tuple[Graph, Host]:
    """Raise `UnsupportedError` if the chip lacks something in the middle of the model, or would have nothing to do."""
    graph = without_lookups_between_layers(graph)
    sides = choose_sides(graph)
    if not sides.before and not sides.after:
        return graph, Host.of(graph)
    return _Cut(graph, sides).parts()


class _Cut:
    def __init__(self, graph: Graph, sides: Sides) -> None:
        self._graph, self._sides = graph, sides
        self._names = {node: name for name, node in graph.outputs.items()} | {node: node.name for node in graph.inputs}
        self._taken = {*graph.outputs, *self._names.values()}

    def parts(self) -> tuple[Graph, Host]:
        graph, sides = self._graph, self._sides
        late = self._stand_ins([node for node in graph.nodes if node in sides.after], graph.outputs.values())
        results = {one.name: node for node, one in late.items() if node.inputs and node not in sides.before}
        early = self._stand_ins([node for node in graph.nodes if node in sides.chip])
        given = {one.name: node for node, one in (early | late).items() if one.op == "input"}
        prepared = {name: node for name, node in given.items() if name not in results}
        masks = held_by_host(graph, [node for node in early if node in sides.before and node not in late])
        before = Graph.of(graph.inputs, {name: masks.get(node, node) for name, node in prepared.items()})
        after = _part(graph, graph.outputs, late)
        return _part(graph, results, early), Host(before=before, after=after, state=graph.state)

    def _stand_ins(self, part: list[Node], outputs: Iterable[Node] = ()) -> dict[Node, Node]:
        """An input for each tensor that a part takes from outside, or a constant if it depends on no input."""
        own = set(part)
        read = (*(source for node in part for source in node.inputs), *outputs)
        return {node: self._stand_in(node) for node in dict.fromkeys(read) if node not in own and node.op != "constant"}

    def _stand_in(self, node: Node) -> Node:
        if node in self._sides.before and not any(one.op == "input" for one in ancestors([node])):
            return constant(evaluate_from(node, {}), node.dtype if node.is_whole else "fp32")
        if node not in self._names:
            names = (f"{node.name or node.op}{f'_{number}' if number else ''}" for number in count())
            self._names[node] = next(name for name in names if name not in self._taken)
            self._taken.add(self._names[node])
        return placeholder(self._names[node], node.shape, node.dtype)


def _part(graph: Graph, outputs: Mapping[str, Node], stand_ins: Mapping[Node, Node]) -> Graph:
    """The nodes between the stand-ins and the outputs, in the model's order."""
    needed = set(ancestors([node for node in outputs.values() if node not in stand_ins], stand_ins))
    new = dict(stand_ins)
    for node in (node for node in graph.nodes if node in needed):
        new[node] = replace(node, inputs=tuple(new[source] for source in node.inputs)) if node.inputs else node
    inputs = [node for node in stand_ins.values() if node.op == "input"]
    order = [new[node] for node in graph.nodes if node in needed]
    return Graph.of(inputs, {name: new[node] for name, node in outputs.items()}, order)
