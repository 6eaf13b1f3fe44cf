"""What is measured: a compiled model or a bare program, in one form."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from anefw import CompiledModel, Stage, UsageError, isa
from anefw.graph import (
    Array,
    Graph,
    Host,
    Node,
    Origin,
    ancestors,
    checked_inputs,
    decompile,
    main_node,
    recognise,
    with_state,
)
from anefw_emulate.program.arrays import bound_slots, read_outputs, tensors, with_tensors
from anefw_emulate.program.machine import Step, stepping
from anefw_emulate.program.memory import Region
from anefw_emulate.program.numbers import Halves


@dataclass(frozen=True, eq=False, kw_only=True)
class TracedLayer:
    name: str
    kind: str
    node: Node
    """Its result in the lowered graph."""
    origin: Origin


@dataclass(eq=False, kw_only=True)
class Subject(ABC):
    program: isa.Program
    inputs: Mapping[str, Array]
    source: Graph
    """The truth."""
    lowered: Graph
    tasks: Mapping[Node, Sequence[int]]
    """For each lowered node whose values the chip stores."""
    layers: Sequence[TracedLayer]

    @abstractmethod
    def _stored(self, slots: Mapping[int, Region]) -> Iterator[tuple[Node, Halves]]: ...

    def stages(self) -> Iterator[Stage]:
        """The steps from the source to the lowered graph."""
        return iter(())

    def run(self, outputs: dict[str, Halves] | None = None) -> Iterator[tuple[Node, Halves]]:
        """Each stored node as soon as the chip has made it. At the end, `outputs` is filled in."""
        slots = bound_slots(self.program, _in_four_axes(self.program, self.inputs))
        yield from self._stored(slots)
        if outputs is not None:
            for name, values in read_outputs(self.program, slots).items():
                outputs[name] = values.reshape(self.source.outputs[name].shape)

    @cached_property
    def order(self) -> list[Node]:
        """In which `run` gives the nodes."""
        return sorted(self.tasks, key=lambda node: max(self.tasks[node]))

    @cached_property
    def cast_inputs(self) -> dict[str, Array]:
        """As the chip holds them."""
        return {name: values.astype(np.float16) for name, values in self.inputs.items()}

    @cached_property
    def owners(self) -> dict[Node, TracedLayer]:
        """The layer that each lowered node is part of."""
        ends = {layer.node: layer for layer in self.layers}
        owners = dict(ends)
        for node in reversed(self.lowered.nodes):
            if node in owners:
                owners |= {source: owners[node] for source in node.inputs if source.inputs and source not in ends}
        return owners

    def feeding(self, node: Node) -> list[Node]:
        """The stored nodes that this one is computed from."""
        read = (source for member in ancestors([node], self.tasks) for source in member.inputs)
        return [source for source in dict.fromkeys(read) if source in self.tasks]

    def _completed(self) -> dict[int, list[Node]]:
        """The nodes that each task completes."""
        by_task = defaultdict(list)
        for node in self.order:
            by_task[max(self.tasks[node])].append(node)
        return by_task


class ModelSubject(Subject):
    def __init__(self, compiled: CompiledModel, inputs: Mapping[str, Array]) -> None:
        super().__init__(
            program=compiled.program,
            inputs=inputs,
            source=compiled.source,
            lowered=compiled.lowered,
            tasks={node: placement.tasks for node, placement in compiled.placements.items()},
            layers=_model_layers(compiled),
        )
        self._compiled = compiled

    def stages(self) -> Iterator[Stage]:
        return self._compiled.stages()

    def _stored(self, slots: Mapping[int, Region]) -> Iterator[tuple[Node, Halves]]:
        completed = self._completed()
        for task in stepping(self.program, slots, []):
            for node in completed[task]:
                place = self._compiled.placements[node]
                view: Halves = np.ndarray(node.shape, "<f2", slots[place.slot].data, place.offset, place.strides)
                yield node, view.copy()


class ProgramSubject(Subject):
    """With no model, the truth is what the tasks would give without rounding."""

    def __init__(self, program: isa.Program, inputs: Mapping[str, ArrayLike]) -> None:
        program = with_tensors(program)
        bound_slots(program, inputs)  # Refuses wrong inputs before the slow work.
        self.network = network = decompile(program)
        ends = ((layer, network.originals.get(layer.node)) for layer in network.layers)
        super().__init__(
            program=program,
            inputs={name: np.asarray(values) for name, values in inputs.items()},
            source=network.raw,
            lowered=network.raw,
            tasks=network.tasks,
            layers=[
                TracedLayer(name=one.name, kind=one.kind, node=end, origin=Origin(end)) for one, end in ends if end
            ],
        )

    def _stored(self, slots: Mapping[int, Region]) -> Iterator[tuple[Node, Halves]]:
        completed = self._completed()
        results = {}
        readers = Counter(task for tasks in self.tasks.values() for task in tasks)

        def keep(step: Step) -> None:
            if readers[step.operation.task]:
                results[step.operation.task] = step.result.copy()

        for task in stepping(self.program, slots, [], keep):
            for node in completed[task]:
                yield node, self.network.value(node, results)
                readers.subtract(self.tasks[node])
                for done in {one for one in self.tasks[node] if not readers[one]}:
                    del results[done]


def model_inputs(graph: Graph, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
    """Raise `UsageError` unless they have the model's shapes, but for axes of size 1 in front."""
    arrays = checked_inputs(graph, with_state(Host.of(graph), inputs)[0])
    for name in (name for name, array in arrays.items() if np.isnan(array).any()):
        raise UsageError(f"{name} holds NaN, which the chip does not have")
    return arrays


def _in_four_axes(program: isa.Program, inputs: Mapping[str, Array]) -> dict[str, Array]:
    return {tensor.name: inputs[tensor.name].reshape(tensor.shape) for tensor in tensors(program, "in")}


def _model_layers(compiled: CompiledModel) -> list[TracedLayer]:
    """A layer ends where a tensor of the source is still there, and a task has run since the last one."""
    ends: dict[Node, Origin] = {}
    is_open: set[Node] = set()
    for node in compiled.lowered.nodes:
        if node in compiled.placements or not is_open.isdisjoint(node.inputs):
            if node.origin:
                ends[node] = node.origin
            else:
                is_open.add(node)
    _, recognised = recognise(compiled.source)
    equals = {node: recognised.get(origin.node, origin.node) for node, origin in ends.items()}
    boundary = set(equals.values())
    layers = []
    for node, origin in ends.items():
        members = [one for one in ancestors([equals[node]], boundary) if one.inputs]
        main = main_node(members or [origin.node])
        layers.append(TracedLayer(name=main.name or main.op, kind=main.op, node=node, origin=origin))
    return layers
