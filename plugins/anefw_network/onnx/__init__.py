"""ONNX, to a graph and back. The package onnx is imported only when a model is read or written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from anefw import AnefwError, ModelFormat

if TYPE_CHECKING:
    from anefw.graph import Graph, Node


class Onnx(ModelFormat):
    format = "onnx"
    suffixes = (".onnx",)

    def read(
        self, path: Path, *, shapes: Mapping[str, Sequence[int]], inputs: Sequence[str], outputs: Sequence[str]
    ) -> Graph:
        _check_installed()
        from anefw_network.onnx.files import load_proto
        from anefw_network.onnx.reader import read_model

        return read_model(load_proto(path), shapes, inputs, outputs, path)

    def write(self, graph: Graph, *, name: str, layer_names: Mapping[Node, str]) -> bytes:
        _check_installed()
        from anefw_network.onnx.writer import to_onnx

        return bytes(to_onnx(graph, name, layer_names).SerializeToString())


def _check_installed() -> None:
    if not find_spec("onnx"):
        raise AnefwError("an ONNX model needs the package onnx, which comes with anefw's extra `onnx`")
