"""The passes that the decompiler and the compiler share.

Each is exact in real numbers, but that a constant may be taken for the number that it is a rounding of, as 0.70703 is
for sqrt(1/2). So the result is exactly that of a graph whose constants differ by no more than fp16's rounding.
"""

from anefw.graph.nodes import Graph, Node
from anefw.graph.passes import algebra, fusing, recognising
from anefw.graph.passes.curves import Curves
from anefw.graph.passes.rewriting import rewrite_counting


def recognise(graph: Graph) -> tuple[Graph, dict[Node, Node]]:
    """Merge equal nodes, drop dead ones, tidy arithmetic, and name what plain operations spell out."""
    return rewrite_counting(graph, *algebra.RULES, *recognising.RULES, Curves().named)


def fuse(graph: Graph) -> tuple[Graph, dict[Node, Node]]:
    """Fold what follows a layer into it."""
    return rewrite_counting(graph, *fusing.RULES)


def simplify(graph: Graph) -> tuple[Graph, dict[Node, Node]]:
    """`recognise`, then `fuse`. The mapping gives, for each old node that still has an equal, that equal."""
    graph, first = recognise(graph)
    graph, second = fuse(graph)
    return graph, {old: second[new] for old, new in first.items() if new in second}
