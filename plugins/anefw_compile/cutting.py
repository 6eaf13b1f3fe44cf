"""Cut a model into the chip's part and the host's."""

from anefw.graph import Graph, Host, placeholder


def cut(graph: Graph) -> tuple[Graph, Host]:
    results = {name: placeholder(name, node.shape, node.dtype) for name, node in graph.outputs.items()}
    before = Graph.of(graph.inputs, {node.name: node for node in graph.inputs})
    return graph, Host(before=before, after=Graph.of(results.values(), results), state=graph.state)
