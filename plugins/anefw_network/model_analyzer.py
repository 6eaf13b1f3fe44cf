"""The analyzer that stores a trained model's layers, weights and risks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import anefw
from anefw import Analyzer, Context, Finding, Image, ModelImage, ModelRisk, Query, UnsupportedError
from anefw.spec import Specs
from anefw_network.model_findings import ModelLayer, ModelRow, ModelWeights

if TYPE_CHECKING:
    from pathlib import Path

    from anefw.graph import Graph, Node

_RISKS = """
    SELECT path, risk, group_concat(DISTINCT chip) AS chips, count(DISTINCT layer) AS layers, min(layer) AS example,
        detail, advice
    FROM model_risks JOIN (SELECT image, min(last_path) AS path FROM images GROUP BY image) USING (image)
    WHERE chip IS NULL OR chip = coalesce(:generation, chip)
    GROUP BY path, risk, detail ORDER BY path, risk, detail"""


@dataclass(frozen=True)
class ModelAnalyzer(Analyzer):
    name = "models"
    produces = (ModelRow, ModelLayer, ModelWeights, ModelRisk)
    queries = (Query("model-risks", "What may go wrong with each model on a chip? :generation narrows it", _RISKS),)
    uses_hooks = ("anefw_model_formats", "anefw_model_compilers")

    shapes: str = ""
    """Sizes for the models that leave them open, as for `--shape` and apart by spaces: `batch=1 sequence=128`."""

    def spec_files(self, specs: Specs) -> list[Path]:
        return [*specs.subfolder_files("compiler"), *specs.subfolder_files("common")]

    def accepts(self, image: Image) -> bool:
        return isinstance(image, ModelImage)

    def analyze(self, image: ModelImage, context: Context) -> Iterator[Finding]:
        from anefw.cli import named_shapes
        from anefw.graph import source_layers

        shapes = named_shapes(self.shapes.split())
        try:
            graph, is_assumed = anefw.load_any_shape(image.path, shapes=shapes, environment=context.environment)
        except UnsupportedError as error:
            yield ModelRow()
            yield from anefw.unread_risks(error)
            return
        layers = source_layers(graph)
        stored: set[Node] = set()
        for position, layer in enumerate(layers):
            tensors = [source for source in layer.sources if source.op != "constant"]
            weights = [source for source in layer.sources if source.op == "constant" and source.value.size > 1]
            yield ModelLayer(
                position=position,
                name=layer.name,
                operator=layer.operator,
                kind=layer.main.op,
                inputs=tuple(source.name for source in tensors),
                input_shape=tensors[0].shape if tensors else (),
                output_shape=layer.nodes[-1].shape,
                parameters=sum(one.value.size for one in weights),
            )
            yield from (_weights(layer.name, one) for one in weights if one not in stored)
            stored.update(weights)
        yield _summary(graph, len(layers), sum(one.value.size for one in stored), is_assumed)
        generation = None if image.generation_source is None else image.generation
        yield from anefw.model_risks(graph, generation, environment=context.environment)


def _summary(graph: Graph, layers: int, parameters: int, is_assumed: bool) -> ModelRow:
    return ModelRow(
        inputs=tuple(f"{node.name}{list(node.shape)}" for node in graph.inputs),
        outputs=tuple(f"{name}{list(node.shape)}" for name, node in graph.outputs.items()),
        layers=layers,
        parameters=parameters,
        has_assumed_shapes=is_assumed,
    )


def _weights(layer: str, node: Node) -> ModelWeights:
    import numpy as np

    values = node.value
    finite = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        halves = finite.astype(np.float16)
    zeros = int(finite.size - np.count_nonzero(finite))
    levels = node.quantisation
    quantised = "integers" if levels is None or levels.tables is None else "palette"
    return ModelWeights(
        layer=layer,
        shape=node.shape,
        count=values.size,
        form=quantised if levels else "plain",  # type: ignore[arg-type]
        bits=levels.bits if levels else None,
        minimum=float(finite.min()) if finite.size else None,
        maximum=float(finite.max()) if finite.size else None,
        zeros=zeros,
        lost_in_fp16=int(np.count_nonzero((halves == 0) | np.isinf(halves))) - zeros,
    )
