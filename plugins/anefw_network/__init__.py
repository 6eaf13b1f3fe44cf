"""Programs as networks: the view `layers`, ONNX and Core ML. See docs/models.md and docs/compiler.md."""

from typing import TYPE_CHECKING

from anefw import Analyzer, ModelFormat, hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def anefw_analyzers() -> list[Analyzer]:
    from anefw_network.analyzer import LayerAnalyzer
    from anefw_network.model_analyzer import ModelAnalyzer

    return [LayerAnalyzer(), ModelAnalyzer()]


@hookimpl
def anefw_model_formats() -> list[ModelFormat]:
    from anefw_network.coreml import CoreML
    from anefw_network.onnx import Onnx

    return [Onnx(), CoreML()]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_network.commands import decompile

    return [decompile]
