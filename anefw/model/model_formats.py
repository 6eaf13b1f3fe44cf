"""The class that a format of trained models derives from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from anefw.errors import UnsupportedError, UsageError

if TYPE_CHECKING:
    from anefw.graph.nodes import Graph, Node


class ModelFormat(ABC):
    """Translates a model to a graph, and back. It knows no chip: the compiler's passes do the lowering."""

    format: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    """In lower case, with the dot. A model may be a folder."""

    @abstractmethod
    def read(
        self, path: Path, *, shapes: Mapping[str, Sequence[int]], inputs: Sequence[str], outputs: Sequence[str]
    ) -> Graph:
        """The arguments are those of `anefw.load_model`. Name each node for the model's layer that it is part of."""

    def functions(self, path: Path) -> Sequence[str]:
        """The names of a model's functions, if its format has any. The first is the one that `read` gives."""
        return ()

    def read_function(self, path: Path, function: str, **options: Any) -> Graph:
        """One of `functions`. The options are those of `read`."""
        raise UsageError(f"a model in the format {self.format} has no functions to choose from")

    def write(self, graph: Graph, *, name: str, layer_names: Mapping[Node, str]) -> bytes:
        """The bytes of a file. `layer_names` has the last node of each layer."""
        raise UnsupportedError(f"a model in the format {self.format} can only be read")

    def files(self, graph: Graph, path: Path, *, name: str, layer_names: Mapping[Node, str]) -> Mapping[Path, bytes]:
        """All that a model at `path` takes. A format that keeps its weights apart has this in place of `write`."""
        return {path: self.write(graph, name=name, layer_names=layer_names)}
