"""The passes for a whole model, in order."""

from collections import Counter
from dataclasses import replace

from anefw import AnefwError, UnsupportedError
from anefw.graph import Graph, Node, rewrite_counting, scalar_of, simplify
from anefw_compile.passes.expansions import plain_norm
from anefw_compile.passes.legalize import legalize, legalize_parts
from anefw_compile.target import Target


def lowered(target: Target, graph: Graph, *, scale_norms: bool = True) -> Graph:
    """Raise `UnsupportedError` with every node that is past the chip's limits."""
    graph, _ = rewrite_counting(simplify(graph)[0], _into_one_task)
    faults: list[str] = []

    def lower(node: Node) -> Node:
        try:
            if node.op in ("layer_norm", "rms_norm") and not scale_norms:
                return legalize_parts(target, node, plain_norm(node))
            return legalize(target, node)
        except AnefwError as error:
            faults.append(f"{node.name or node.op}: {error.message}")
            return node

    graph = graph.rewrite(lower)
    if faults:
        raise refusal(faults)
    return graph


def refusal(faults: list[str]) -> UnsupportedError:
    listed = dict.fromkeys(faults)
    return UnsupportedError(f"{len(listed)} of its nodes cannot be compiled:\n  " + "\n  ".join(listed))


def _into_one_task(node: Node, uses: Counter[Node]) -> Node:
    """The planar engine can end a sum with a ReLU, and the cores can add the epsilon of a root."""
    if node.op not in ("relu", "rsqrt") or (total := node.inputs[0]).op != "add" or uses[total] != 1:
        return node
    if node.op == "relu":
        return replace(total, attributes={"relu": True})
    x, epsilon = total.inputs[0], scalar_of(total.inputs[1])
    return (
        node if epsilon is None or x.shape != node.shape else replace(node, inputs=(x,), attributes={"bias": epsilon})
    )
