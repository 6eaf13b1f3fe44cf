"""The layers of a model that a chip cannot take as they are: it lacks them, or they are past its limits."""

from collections.abc import Container, Iterator

from anefw import ModelRisk, UnsupportedError, unread_risks
from anefw.graph import OPERATIONS, Graph, Node, source_layers
from anefw_compile.cutting.indexing import without_lookups_between_layers
from anefw_compile.cutting.sides import choose_sides
from anefw_compile.storage import four_axes, tensor_size
from anefw_compile.target import Target

_WAYS_ROUND = {
    "width": "reshape so that the long axis is the channels or two axes, or work on pieces of at most {allowed}",
    "height": "reshape so that the long axis is the channels or two axes, or work on pieces of at most {allowed}",
    "channels": "split the channels into pieces of at most {allowed}, and join or add the results",
    "batch": "run at most {allowed} at a time",
    "kernel_width": "add up the results of kernels that are at most {allowed} wide, each on a shifted slice",
    "kernel_height": "add up the results of kernels that are at most {allowed} high, each on a shifted slice",
    "slot_bytes": "work on pieces of at most {allowed} bytes",
}
"""The limit on strides is left out: it is only as far as the samples go, and no source says that chips have it."""


def risks(target: Target, graph: Graph) -> Iterator[ModelRisk]:
    graph = without_lookups_between_layers(graph)
    try:
        sides = choose_sides(graph)
    except UnsupportedError as error:
        yield from unread_risks(error)
        yield from _past_limits(target, graph, set(graph.nodes))
        return
    for layer in source_layers(graph):
        for side, nodes in (("before", sides.before), ("after", sides.after)):
            if not nodes.isdisjoint(layer.nodes):
                detail = f"it runs on the host, {side} the chip's part"
                yield ModelRisk(
                    evidence="inferred", layer=layer.name, operator=layer.operator, risk="host", detail=detail
                )
    yield from _past_limits(target, graph, sides.chip)


def _past_limits(target: Target, graph: Graph, on_chip: Container[Node]) -> Iterator[ModelRisk]:
    limits = target.conventions.limits
    sources = "; ".join(target.conventions.sources[source] for source in limits.source)
    for layer in source_layers(graph):
        needs: dict[str, int] = {}
        for name, size in (need for node in layer.nodes if node in on_chip for need in _needs(target, node)):
            needs[name] = max(size, needs.get(name, 0))
        for name, size in needs.items():
            if name in _WAYS_ROUND and size > (allowed := getattr(limits, name)):
                yield ModelRisk(
                    evidence=limits.evidence,
                    layer=layer.name,
                    operator=layer.operator,
                    risk="limit",
                    chip=target.spec.generation,
                    limit_name=name,
                    size=size,
                    allowed=allowed,
                    detail=f"{name.replace('_', ' ')} {size} is past the limit of {allowed}",
                    advice=_WAYS_ROUND[name].format(allowed=allowed),
                    source=sources,
                )


def _needs(target: Target, node: Node) -> Iterator[tuple[str, int]]:
    yield from OPERATIONS[node.op].limits(node)
    yield "slot_bytes", tensor_size(target, four_axes(node.shape))
    # The table gives these two no limits, because this compiler works round them.
    if "kernel" in node.attributes:
        yield from zip(("kernel_height", "kernel_width"), node.attributes["kernel"], strict=True)
    if node.op == "linear":
        yield "channels", max(node.inputs[1].shape)
