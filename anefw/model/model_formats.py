"""The class that a format of trained models derives from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from anefw.errors import UnsupportedError

if TYPE_CHECKING:
    from anefw.graph.nodes import Graph, Node


class ModelFormat(ABC):
    """Translates a model to a graph, and back. It knows no chip: the compiler's passes do the lowering."""

    format: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    """In lower case, with the dot."""

    @abstractmethod
    def read(
        self, path: Path, *, shapes: Mapping[str, Sequence[int]], inputs: Sequence[str], outputs: Sequence[str]
    ) -> Graph:
        """The arguments are those of `anefw.load_model`. Name each node for the model's layer that it is part of."""

    def write(self, graph: Graph, *, name: str, layer_names: Mapping[Node, str]) -> bytes:
        """The bytes of a file. `layer_names` has the last node of each layer."""
        raise UnsupportedError(f"a model in the format {self.format} can only be read")
