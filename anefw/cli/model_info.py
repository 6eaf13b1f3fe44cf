"""What `info` says of a trained model."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any

from anefw.api.models import compile_model, load_any_shape
from anefw.api.risks import model_risks, unread_risks
from anefw.cli.model_options import compiler_options, noting_warnings, reader_options
from anefw.cli.output import note
from anefw.environment import Environment
from anefw.errors import UnsupportedError
from anefw.graph import Graph, source_layers
from anefw.model.findings import Lint
from anefw.model.models import ModelImage, ModelRisk
from anefw.verifier import verify

_UNKNOWN_CHOICES = (
    "note: these are the limits and the reports that anefw knows. It cannot know all of Core ML's choices, "
    "such as which layers it runs on the CPU"
)


def model_facts(
    image: ModelImage, options: Mapping[str, Any], environment: Environment
) -> tuple[dict[str, Any], list[Lint]]:
    """With a generation, the model is compiled too. The lints are those of its program, or why there is none."""
    generation = image.generation if image.generation_source else None
    try:
        with noting_warnings():
            graph, is_assumed = load_any_shape(image.path, environment=environment, **reader_options(options))
    except UnsupportedError as error:
        return {"risks": _rows(unread_risks(error))}, []
    if is_assumed:
        note("note: the sizes that the model leaves open are taken for 1; give them with --shape")
    facts = _contents(graph) | {"risks": _rows(model_risks(graph, generation, environment=environment))}
    if not facts["risks"]:
        note("note: no risk was found")
    note(_UNKNOWN_CHOICES)
    if generation is None:
        return facts, []
    try:
        with noting_warnings():
            program = compile_model(graph, generation, environment=environment, **compiler_options(options)).program
    except UnsupportedError as error:
        return facts, [Lint(rule="not-compiled", location=generation, message=error.message)]
    return facts | {"tasks": len(program.tasks)}, list(verify(program))


def _contents(graph: Graph) -> dict[str, Any]:
    tensors = [(node.name, "in", node) for node in graph.inputs]
    tensors += [(name, "out", node) for name, node in graph.outputs.items()]
    return {
        "layers": len(source_layers(graph)),
        "parameters": sum(prod(node.shape) for node in graph.nodes if node.op == "constant" and prod(node.shape) > 1),
        "tensors": [{"name": name, "direction": way, "shape": list(node.shape)} for name, way, node in tensors],
    }


def _rows(risks: list[ModelRisk]) -> list[dict[str, Any]]:
    """Chips that share a limit share its row."""
    chips: dict[ModelRisk, list[str]] = defaultdict(list)
    for risk in risks:
        chips[replace(risk, chip=None, source=None, evidence="documented")] += filter(None, [risk.chip])
    return [
        {
            "layer": one.layer,
            "operator": one.operator,
            "risk": one.risk,
            "chips": " ".join(own),
            "detail": one.detail,
            "advice": one.advice,
        }
        for one, own in chips.items()
    ]
