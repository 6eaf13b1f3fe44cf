"""The layers of a model that are past a chip's limits, as the model has them and before any pass."""

from collections.abc import Iterator

from anefw import ModelRisk
from anefw.graph import OPERATIONS, Graph, Node, source_layers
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


def past_limits(target: Target, graph: Graph) -> Iterator[ModelRisk]:
    limits = target.conventions.limits
    sources = "; ".join(target.conventions.sources[source] for source in limits.source)
    for layer in source_layers(graph):
        needs: dict[str, int] = {}
        for name, size in (need for node in layer.nodes for need in _needs(target, node)):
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
