"""Run a program together with the host's part of its model, call after call."""

import warnings
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

import anefw
from anefw import CompiledModel, Environment, UsageError, isa
from anefw.graph import Array, Graph, Host, Node, with_state, without_empty_places
from anefw_emulate.program.arrays import Outcome, emulate_watched, tensors, with_tensors
from anefw_emulate.program.machine import Decoded, Observer


class Runner:
    """Call it with a model's inputs by name to get its outputs. State that is not given is that of the last call."""

    def __init__(self, program: isa.Program, host: Host | None = None) -> None:
        self.program = with_tensors(program)
        self.host = host
        self.state: dict[str, Array] = {}
        """What the next call starts from, by the names of the inputs."""
        self._decoded: Decoded | None = None
        if host:
            _check_match(self.program, host)

    @property
    def inputs(self) -> list[isa.Tensor] | list[Node]:
        return list(self.host.inputs) if self.host else tensors(self.program, "in")

    def reset(self) -> None:
        """Forget the state, as for a new text."""
        self.state = {}

    def __call__(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Each hazard becomes a `RuntimeWarning`."""
        outputs, hazards = self.step(inputs)
        for hazard in hazards:
            warnings.warn(str(hazard), RuntimeWarning, stacklevel=2)
        return outputs

    def step(self, inputs: Mapping[str, ArrayLike], observe: Observer | None = None) -> Outcome:
        """As a call, but the hazards are returned."""
        if self.host is None:
            return self._emulate(inputs, observe)
        complete, empty = with_state(self.host, {**self.state, **inputs})
        prepared = self.host.prepare(complete)
        given = {one.name: prepared[one.name].reshape(one.shape) for one in tensors(self.program, "in")}
        results, hazards = self._emulate(given, observe)
        outputs = without_empty_places(self.host, self.host.finish(prepared | results), empty)
        self.state = {name: outputs[output].copy() for name, output in self.host.state.items()}
        return Outcome(outputs, hazards)

    def _emulate(self, inputs: Mapping[str, ArrayLike], observe: Observer | None) -> Outcome:
        """Weights are kept from the second call on, so that a single run needs no memory for them."""
        outcome = emulate_watched(self.program, inputs, observe, self._decoded)
        self._decoded = self._decoded or {}
        return outcome


def runner_for(
    subject: CompiledModel | Graph | isa.Program | Path | str,
    generation: str | None,
    environment: Environment,
    options: Mapping[str, Any],
) -> Runner:
    if isinstance(subject, Path | str) and Path(subject).suffix.lower() in environment.model_formats:
        subject = anefw.load_model(subject, environment=environment)
    if isinstance(subject, Graph):
        if generation is None:
            raise UsageError("a model needs the generation to compile it for")
        subject = anefw.compile_model(subject, generation, environment=environment, **options)
    elif options:
        raise UsageError(f"{min(options)} is for a model, and a program is compiled already")
    if isinstance(subject, CompiledModel):
        return Runner(subject.program, subject.host)
    if isinstance(subject, isa.Program):
        return Runner(subject)
    program = anefw.load_program(subject, generation=generation, environment=environment)
    host = anefw.load_host(subject, environment=environment)
    with anefw.blaming(subject):
        return Runner(program, host)


def _check_match(program: isa.Program, host: Host) -> None:
    sizes = {name: prod(node.shape) for name, node in host.before.outputs.items()}
    needed = {one.name: prod(one.shape) for one in tensors(program, "in")}
    needed |= {node.name: prod(node.shape) for node in host.after.inputs}
    sizes |= {one.name: prod(one.shape) for one in tensors(program, "out")}
    if wrong := [name for name, size in needed.items() if sizes.get(name) != size]:
        raise UsageError(f"the host's part is that of another program, as {wrong[0]} shows; compile the model again")
