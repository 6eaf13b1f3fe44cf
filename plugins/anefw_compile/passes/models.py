"""The passes for a whole model, in order."""

from collections import Counter, defaultdict
from dataclasses import replace

from anefw import AnefwError, UnsupportedError
from anefw.graph import Graph, Node, rewrite_counting, scalar_of, simplify
from anefw_compile.passes.expansions import gelu_by_erf, plain_norm
from anefw_compile.passes.legalize import legalize, legalize_parts
from anefw_compile.target import Target


def lowered(target: Target, graph: Graph, *, scale_norms: bool = True, split_gelu: bool = False) -> Graph:
    """Raise `UnsupportedError` with every node that is past the chip's limits."""
    graph, _ = rewrite_counting(simplify(graph)[0], _into_one_task)
    graph = graph.rewrite(gelu_by_erf) if split_gelu else graph
    faults: list[tuple[str, str]] = []

    def lower(node: Node) -> Node:
        try:
            if node.op in ("layer_norm", "rms_norm") and not scale_norms:
                return legalize_parts(target, node, plain_norm(node))
            return legalize(target, node)
        except AnefwError as error:
            faults.append((node.name or node.op, error.message))
            return node

    graph = graph.rewrite(lower)
    if faults:
        raise refusal(faults)
    return graph


def refusal(faults: list[tuple[str, str]]) -> UnsupportedError:
    """Each fault is a node and its cause. Nodes that share a cause are listed together."""
    distinct, by_cause = dict.fromkeys(faults), defaultdict(list)
    for node, cause in distinct:
        by_cause[cause].append(node)
    groups = (f"{', '.join(nodes)}: {cause}" for cause, nodes in by_cause.items())
    return UnsupportedError(f"{len(distinct)} of its nodes cannot be compiled. {'. '.join(groups)}")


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
