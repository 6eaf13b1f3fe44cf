"""Find where Apple's spelling of a layer would fail on the given inputs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from anefw.graph import Array, Graph, Node, risky_spellings
from anefw.spec import Specs


@dataclass(frozen=True, kw_only=True)
class SpellingFailure:
    layer: str
    count: int
    """How many of its results would be wrong."""
    detail: str
    advice: str
    source: str


class SpellingCheck:
    def __init__(self, graph: Graph, specs: Specs, layer_names: Mapping[Node, str] | None = None) -> None:
        self.failures: list[SpellingFailure] = []
        self._spellings = dict(risky_spellings(graph, specs))
        self._names = layer_names or {}

    @property
    def applies(self) -> bool:
        return bool(self._spellings)

    def watch(self, node: Node, values: Array) -> Array:
        """To be given each node's true values, which it leaves as they are."""
        spelling = self._spellings.get(node)
        # What is infinite in truth, as under a mask, is no failure.
        if spelling and (wrong := values[spelling.fails(values) & np.isfinite(values)]).size:
            example = wrong[np.abs(wrong).argmin()]
            self.failures.append(
                SpellingFailure(
                    layer=self._names.get(node) or node.name or node.op,
                    count=wrong.size,
                    detail=f"{spelling.failure}: here {wrong.size} of {values.size}, from {example:.4g} on",
                    advice=str(spelling.advice),
                    source=str(spelling.source),
                )
            )
        return values
