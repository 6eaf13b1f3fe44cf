"""A model's layers as its file has them. A front end may have made several nodes of one."""

from collections import defaultdict
from dataclasses import dataclass

from anefw.graph.nodes import Graph, Node
from anefw.graph.recovery.layers import main_node


@dataclass(frozen=True)
class SourceLayer:
    name: str
    nodes: tuple[Node, ...]
    """In the order in which they are computed."""

    @property
    def main(self) -> Node:
        return main_node(self.nodes)

    @property
    def operator(self) -> str:
        return self.nodes[-1].operator or self.main.op

    @property
    def sources(self) -> list[Node]:
        """What it reads: the results of other layers, inputs and constants."""
        own = set(self.nodes)
        return list(dict.fromkeys(source for node in self.nodes for source in node.inputs if source not in own))


def source_layers(graph: Graph) -> list[SourceLayer]:
    by_name: dict[str, list[Node]] = defaultdict(list)
    for position, node in enumerate(graph.nodes):
        if node.inputs:
            by_name[node.name or f"{node.op}_{position}"].append(node)
    return [SourceLayer(name, tuple(nodes)) for name, nodes in by_name.items()]
