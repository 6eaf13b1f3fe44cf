"""Run rules over a graph. Equal nodes are merged on the way, so that a rule can compare nodes by identity."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from anefw.errors import AnefwError
from anefw.graph.nodes import Graph, Node, ancestors, is_known
from anefw.graph.passes.patterns import PatternRule
from anefw.graph.refusals import Fault, refusal

Rule = Callable[[Node, Counter[Node]], Node]
"""It returns the node, or one that computes the same. It is also told how many times each earlier node is read."""

_LARGEST_COMPARED = 1 << 12
"""In values. Larger constants are weights, which are not worth hashing."""


def rewrite_counting(graph: Graph, *rules: Rule) -> tuple[Graph, dict[Node, Node]]:
    """Give each node to the first rule that changes it. What a pattern gives is offered to the rules again.

    New nodes get the name of the one that they replace, and the last of them its origin. The mapping has the equal of
    each old node that still has one. If rules refuse nodes, an `UnsupportedError` names them all.
    """
    rewriter = _Rewriter(rules)
    readers = graph.uses()
    equals: dict[Node, Node] = {}
    faults: list[Fault] = []

    def rewrite(old: Node, node: Node) -> Node:
        try:
            equals[old] = rewriter.settled(node)
        except AnefwError as error:
            faults.append(Fault(node=node.name, operator=node.op, cause=error.message))
            equals[old] = rewriter.kept(node)
        # Where a node gives way to its input, its readers take the place of that one use.
        rewriter.uses[equals[old]] += readers[old] - (equals[old] in node.inputs)
        return equals[old]

    graph = graph.rewrite(rewrite)
    if faults:
        raise refusal(faults)
    alive = set(graph.nodes)
    return graph, {old: node for old, node in equals.items() if node in alive}


def rewrite_node(node: Node, *rules: Rule) -> Node:
    """One node, whose inputs are left as they are. A rule's error is passed on."""
    rewriter = _Rewriter(rules)
    for source in node.inputs:
        rewriter.kept(source)
    return rewriter.settled(node)


class _Rewriter:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.uses = Counter[Node]()
        self._rules = rules
        self._done: set[Node] = set()
        self._results: dict[Hashable, Node] = {}

    def kept(self, node: Node) -> Node:
        self._done.add(node)
        return node

    def settled(self, node: Node) -> Node:
        """Its inputs are settled already."""
        key = _identity(node)
        if key not in self._results:
            self._results[key] = self._rewritten(node)
        return self._results[key]

    def _rewritten(self, node: Node) -> Node:
        if not node.inputs:
            return self.kept(node)
        for rule in self._rules:
            if (result := rule(node, self.uses)) is not node:
                return self._adopted(result, node, self.settled if isinstance(rule, PatternRule) else self.kept)
        return self.kept(node)

    def _adopted(self, result: Node, old: Node, settle: Callable[[Node], Node]) -> Node:
        if result in self._done:
            return result
        parts = ancestors([result], self._done)
        readers = Counter(source for part in parts for source in part.inputs)
        new: dict[Node, Node] = {}
        for part in parts:
            inputs = tuple(new.get(source, source) for source in part.inputs)
            origin = old.origin if part is result else part.origin
            new[part] = settle(replace(old.handed_on(part), inputs=inputs, name=part.name or old.name, origin=origin))
            self.uses[new[part]] += readers[part]
        return new[result]


def _identity(node: Node) -> Hashable:
    """What two nodes share if they are sure to be equal."""
    if is_known(node) and node.value.size <= _LARGEST_COMPARED:
        return node.shape, node.dtype, node.quantisation, node.value.dtype, node.value.tobytes()
    if not node.inputs or any(isinstance(value, np.ndarray) for value in node.attributes.values()):
        return node
    return node.op, node.inputs, node.dtype, tuple(sorted(node.attributes.items()))
