"""Measure a model or a program, and gather the result."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from anefw import Environment, compile_model, isa
from anefw.graph import Array, Graph
from anefw_emulate.program.numbers import Halves
from anefw_emulate.program.precision.culprits import Search
from anefw_emulate.program.precision.cures import ALARM, model_cure, program_cure
from anefw_emulate.program.precision.errors import error_of
from anefw_emulate.program.precision.layers import compare_layers
from anefw_emulate.program.precision.spellings import SpellingCheck, SpellingFailure
from anefw_emulate.program.precision.subjects import ModelSubject, ProgramSubject, Subject, TracedLayer, model_inputs


@dataclass(frozen=True, kw_only=True)
class LayerError:
    name: str
    kind: str
    tasks: tuple[int, ...]
    error: float
    """The root mean square of what it adds, as a share of that of its true result."""
    cause: str | None
    cure: str | None


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    output: str
    layer: str
    """Where the harm arises. It may be an input."""
    cause: str
    detail: str
    cure: str


@dataclass(frozen=True, kw_only=True)
class Precision:
    reference: Literal["model", "program"]
    """What the run is compared with, in float64. A program's own graph cannot show what compiling it changed."""
    outputs: dict[str, float]
    """Each output's error."""
    diagnoses: list[Diagnosis]
    """One for each output that is off."""
    layers: list[LayerError]
    """Those with a cause, then the worst first."""
    under_core_ml: list[SpellingFailure] = field(default_factory=list)
    """Where Apple's compiler is reported to spell a layer so that it would fail on these inputs."""


def measure_program(
    program: isa.Program, inputs: Mapping[str, ArrayLike], environment: Environment | None = None
) -> Precision:
    with np.errstate(all="ignore"):
        subject = ProgramSubject(program, inputs)
        found = _measured(subject, subject.source.evaluate(inputs), lambda _, cause: program_cure(cause))
        # Spellings apply to layers, which only the recovered graph has.
        network = subject.network
        names = {layer.node: layer.name for layer in network.layers}
        spellings = SpellingCheck(network.graph, (environment or Environment()).specs, names)
        if spellings.applies:
            network.graph.evaluate(inputs, spellings.watch)
        return replace(found, under_core_ml=spellings.failures)


def measure_model(
    graph: Graph,
    inputs: Mapping[str, ArrayLike],
    generation: str,
    environment: Environment | None = None,
    *,
    split_gelu: bool = True,
    scale_norms: bool = True,
    calibrate: bool = False,
) -> Precision:
    arrays = model_inputs(graph, inputs)
    options = {"split_gelu": split_gelu, "scale_norms": scale_norms, "calibrate": calibrate}

    def compiled(calibrate: bool, **flags: bool) -> Subject:
        samples = arrays if calibrate else None
        model = compile_model(graph, generation, environment=environment, samples=samples, **flags)
        prepared = model.host.prepare(arrays)
        return ModelSubject(model, {node.name: prepared[node.name] for node in model.source.inputs})

    @cache
    def errors_with(names: tuple[str, ...]) -> dict[str, float]:
        outputs: dict[str, Halves] = {}
        with warnings.catch_warnings(action="ignore"):
            for _ in compiled(**options | dict.fromkeys(names, True)).run(outputs):
                pass
        return {name: error_of(values, exact[name]) for name, values in outputs.items()}

    def cure(output: str, cause: str) -> str:
        return model_cure(cause, options, lambda names: errors_with(names)[output])

    with np.errstate(all="ignore"):
        subject = compiled(**options)
        spellings = SpellingCheck(subject.source, (environment or Environment()).specs)
        exact = subject.source.evaluate(subject.inputs, spellings.watch)
        return replace(_measured(subject, exact, cure), under_core_ml=spellings.failures)


def _measured(subject: Subject, exact: Mapping[str, Array], cure: Callable[[str, str], str]) -> Precision:
    added, on_chip = compare_layers(subject)
    errors = {name: error_of(on_chip[name], exact[name]) for name in exact}
    search = Search(subject, exact, on_chip)
    diagnoses = []
    for output in (name for name, error in errors.items() if error >= ALARM):
        found = search.culprit(output)
        advice = cure(output, found.cause)
        diagnoses.append(
            Diagnosis(output=output, layer=found.layer, cause=found.cause, detail=found.detail, cure=advice)
        )
    blamed = {one.layer: one for one in reversed(diagnoses)}
    tasks: dict[TracedLayer | None, list[int]] = defaultdict(list)
    for node, own in subject.tasks.items():
        tasks[subject.owners.get(node)] += own
    layers = []
    for layer, error in sorted(added.items(), key=lambda item: -item[1]):
        why = blamed.pop(layer.name, None)
        layers.append(
            LayerError(
                name=layer.name,
                kind=layer.kind,
                tasks=tuple(sorted(tasks[layer])),
                error=error,
                cause=why.cause if why else None,
                cure=why.cure if why else None,
            )
        )
    layers.sort(key=lambda layer: layer.cause is None)
    reference: Literal["model", "program"] = "model" if isinstance(subject, ModelSubject) else "program"
    return Precision(reference=reference, outputs=errors, diagnoses=diagnoses, layers=layers)
