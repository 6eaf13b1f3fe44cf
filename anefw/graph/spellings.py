"""Where Apple's compiler is reported to spell an operator so that it fails in fp16, though anefw's does not."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from anefw.document import DocumentError, Place, Problem, convert, lay_over, read_tree
from anefw.evidence import Evidence
from anefw.graph.nodes import Graph, Node, constant
from anefw.graph.passes.patterns import PatternRule, rewrites
from anefw.graph.source_layers import source_layers
from anefw.graph.table import Array
from anefw.spec import Specs


@dataclass(kw_only=True)
class Spelling:
    place: Place
    operators: tuple[str, ...] = ()
    pattern: str | None = None
    unless: str | None = None
    """The safe forms of the pattern."""
    when: Literal["offset along the width"] | None = None
    spelled: str
    above: float = np.inf
    below: float = -np.inf
    gives: str
    advice: str
    evidence: Evidence
    source: str

    def fails(self, results: Array) -> Array:
        """Of a layer's true results, those that the chip would get wrong."""
        return (results > self.above) | (results < self.below)

    @property
    def failure(self) -> str:
        bounds = {"above": self.above, "below": self.below}
        where = " or ".join(f"{side} {bound:g}" for side, bound in bounds.items() if np.isfinite(bound))
        return f"Apple is reported to spell it as {self.spelled}, which gives {self.gives} for results {where}"

    def matches(self, node: Node) -> bool:
        if not self._has_form(node, self.pattern) or self._has_form(node, self.unless):
            return False
        if self.when is None:
            return True
        start, _, _ = node.attributes.get("ranges", [(0, 0, 0)])[-1]
        return bool(start)

    def _has_form(self, node: Node, pattern: str | None) -> bool:
        try:
            return pattern is not None and _rule(pattern)(node, Counter()) is not node
        except (SyntaxError, KeyError, AssertionError):
            raise DocumentError([Problem(self.place, f"{pattern!r} is no pattern of operations")]) from None


@cache
def _rule(pattern: str) -> PatternRule:
    def anything_else(node: Node) -> Node:
        return constant(np.broadcast_to(0.0, node.shape))

    return rewrites(pattern)(anything_else)


@dataclass(kw_only=True)
class _File:
    spellings: dict[str, Spelling]


def risky_spellings(graph: Graph, specs: Specs) -> Iterator[tuple[Node, Spelling]]:
    """Each result of a model's layer to which a spelling applies."""
    first, *others = (read_tree(path) for path in specs.subfolder_files("common") if path.stem == "spellings")
    for other in others:
        first = lay_over(first, other)
    spellings = convert(first, _File).spellings.values()
    for layer in source_layers(graph):
        for spelling in spellings:
            if layer.operator in spelling.operators:
                yield layer.nodes[-1], spelling
            else:
                yield from ((node, spelling) for node in layer.nodes if spelling.matches(node))
