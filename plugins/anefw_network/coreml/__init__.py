"""Core ML's ML programs, to a graph and back. See docs/models.md.

`files` finds a model's parts. `messages` and `text` each give the plain data of `program`, which `reader` translates.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anefw import ModelFormat

if TYPE_CHECKING:
    from anefw.graph import Graph, Node


class CoreML(ModelFormat):
    format = "coreml"
    suffixes = (".mlpackage", ".mlmodelc", ".mlmodel", ".mil")

    def read(
        self, path: Path, *, shapes: Mapping[str, Sequence[int]], inputs: Sequence[str], outputs: Sequence[str]
    ) -> Graph:
        return self.read_function(path, None, shapes=shapes, inputs=inputs, outputs=outputs)

    def functions(self, path: Path) -> Sequence[str]:
        from anefw_network.coreml.files import open_model

        return open_model(path)[0].names()

    def read_function(self, path: Path, function: str | None, **options: Any) -> Graph:
        from anefw_network.coreml.files import open_model
        from anefw_network.coreml.reader import read_function

        program, weights = open_model(path)
        return read_function(program.function(function), weights, **options)

    def files(self, graph: Graph, path: Path, *, name: str, layer_names: Mapping[Node, str]) -> Mapping[Path, bytes]:
        from anefw_network.coreml.writer import mil_files

        return mil_files(graph, path, layer_names)
