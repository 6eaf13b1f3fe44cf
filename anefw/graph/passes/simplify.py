"""Run the rules over a graph."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from anefw.graph.nodes import Graph, Node
from anefw.graph.passes.curves import Curves
from anefw.graph.passes.fusing import fused
from anefw.graph.passes.patterns import recognised

Rule = Callable[[Node, Counter[Node]], Node]
"""It is also told how many times each earlier node is used."""


def simplify(graph: Graph) -> tuple[Graph, dict[Node, Node]]:
    """Drop dead code, name what plain operations spell out, and fold what follows a layer into it.

    The mapping gives, for each old node that still has an equal, that equal.
    """
    curves = Curves()
    graph, first = rewrite_counting(graph, lambda node, _: curves.named(recognised(node)))
    graph, second = rewrite_counting(graph, fused)
    return graph, {old: second[new] for old, new in first.items() if new in second}


def rewrite_counting(graph: Graph, rule: Rule) -> tuple[Graph, dict[Node, Node]]:
    """As `Graph.rewrite`, without the nodes that no output needs."""
    graph = Graph.of(graph.inputs, graph.outputs)
    old_uses = Counter([*(source for node in graph.nodes for source in node.inputs), *graph.outputs.values()])
    new: dict[Node, Node] = {}
    uses = Counter[Node]()
    for node in graph.nodes:
        inputs = tuple(new[source] for source in node.inputs)
        result = rule(node if inputs == node.inputs else replace(node, inputs=inputs), uses)
        # Where a node gives way to its input, its users take the place of that one use.
        uses[result] += old_uses[node] - (result in inputs)
        new[node] = result
    graph = Graph.of(graph.inputs, {name: new[node] for name, node in graph.outputs.items()})
    alive = set(graph.nodes)
    return graph, {old: node for old, node in new.items() if node in alive}
