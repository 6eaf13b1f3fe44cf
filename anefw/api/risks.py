"""What may go wrong with a model on a chip."""

from collections.abc import Iterator
from contextlib import suppress

from anefw.api.models import model_compiler
from anefw.environment import Environment
from anefw.errors import UnsupportedError
from anefw.graph import Graph, risky_spellings
from anefw.graph.refusals import faults_of
from anefw.model.models import ModelRisk


def model_risks(
    graph: Graph, generation: str | None = None, *, environment: Environment | None = None
) -> list[ModelRisk]:
    """The rows of the view `model_risks`. With no generation, they are for each that the compiler knows."""
    environment = environment or Environment()
    compiler = model_compiler(environment)
    if generation:
        return [*compiler.risks(graph, generation, environment), *_of_spellings(graph, environment)]
    risks: list[ModelRisk] = []
    for described in environment.specs.described:
        with suppress(UnsupportedError):
            risks += compiler.risks(graph, described, environment)
    return list(dict.fromkeys([*risks, *_of_spellings(graph, environment)]))


def unread_risks(error: UnsupportedError) -> list[ModelRisk]:
    """The same for a model that `load_model` has refused."""
    return [
        ModelRisk(evidence="observed", layer=fault.node, operator=fault.operator, risk="unread", detail=fault.cause)
        for fault in faults_of(error)
    ]


def _of_spellings(graph: Graph, environment: Environment) -> Iterator[ModelRisk]:
    for node, spelling in risky_spellings(graph, environment.specs):
        yield ModelRisk(
            evidence=spelling.evidence,
            layer=node.name,
            operator=node.operator or node.op,
            risk="spelling",
            detail=spelling.failure,
            advice=str(spelling.advice),
            source=str(spelling.source),
        )
