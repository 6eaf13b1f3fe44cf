"""Compile a graph: give each tensor a place, schedule each node, and emit the tasks.

For `y = relu(x + z)`, x and z get a slot each and so does y. The sum gets a place in scratch memory. The schedule of
`add` gives a pass of the planar engine that writes there, and that of `relu` a pass of the cores that reads it.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from anefw import Environment, Placement, UnsupportedError, isa, verify
from anefw.graph import Graph, Node, WeightSource, probe_graph, probe_operation
from anefw_compile.emit import Pass, emit
from anefw_compile.passes.legalize import legalize
from anefw_compile.places import Place
from anefw_compile.schedules import SCHEDULES
from anefw_compile.schedules.copies import copy
from anefw_compile.scratch import reuse_scratch
from anefw_compile.slots import bind_tensors, with_strides_in_buffers
from anefw_compile.storage import Storage
from anefw_compile.target import Target, find_target

_Made = dict[Node, tuple[range, Place]]
"""A node's tasks, and where they leave it. A reader may later give it another place."""


def compile_probe(
    generation: str, parameters: Mapping[str, Any], weights: WeightSource, environment: Environment
) -> isa.Program:
    target = find_target(environment.specs, generation)
    graph = probe_graph(parameters, weights).rewrite(lambda _, node: legalize(target, node))
    if probe_operation(parameters["op"]) == "matmul":  # Slots follow the names, and this is the one in Apple's probes.
        graph = replace(graph, outputs={"product": graph.outputs["y"]})
    return compile_graph(target, graph)


def compile_graph(target: Target, graph: Graph) -> isa.Program:
    return compile_and_place(target, graph)[0]


def compile_and_place(target: Target, graph: Graph) -> tuple[isa.Program, dict[Node, Placement]]:
    """Its nodes have been through `legalize`."""
    tensors = bind_tensors(target, graph)
    storage = Storage(target, target.conventions.slots.constants or max(tensor.slot for tensor in tensors) + 1)
    named = {node.name: node for node in graph.inputs} | dict(graph.outputs)
    places = {one.name: Place.dense(one.slot, one.offset, named[one.name].shape, target.row_bytes) for one in tensors}
    storage.places |= {node: places[name] for name, node in graph.outputs.items() if node.inputs}
    storage.places |= {node: places[node.name] for node in graph.inputs}
    passes, made = _scheduled(storage, graph, places)
    passes, scratch, relocate = reuse_scratch(storage, passes)
    target.check_limit("slot_bytes", scratch)
    passes = with_strides_in_buffers(passes, tensors)
    written = {storage.scratch_slot, *(tensor.slot for tensor in tensors if tensor.direction == "out")}
    passes = [step._replace(dependent=any(view.slot in written for view in step.operation.sources)) for step in passes]
    buffers = (
        isa.Buffer(storage.constants_slot, len(storage.constants), bytes(storage.constants)),
        isa.Buffer(storage.scratch_slot, isa.align(scratch, target.page_bytes)),
    )
    bindings = tuple(sorted(tensors, key=lambda tensor: tensor.direction))
    names = [""] * len(passes)
    placements = {}
    for node, (own, place) in made.items():
        names[own.start : own.stop] = [node.name] * len(own)
        offset = relocate(place.offset) if place.slot == storage.scratch_slot else place.offset
        placements[node] = Placement(tasks=own, slot=place.slot, offset=offset, strides=place.strides)
    used = tuple(one for one in buffers if one.size)
    stream = _within_boundaries(emit(target, passes))
    program = isa.Program(stream, bindings, used, tuple(names) if any(names) else (), is_compiled=True)
    if hazards := verify(program):
        first = hazards[0]
        raise UnsupportedError(f"{first.location} would fail the verifier's rule {first.rule}: {first.message}")
    return program, placements


def _within_boundaries(stream: isa.Stream) -> isa.Stream:
    """A task that would cross a multiple of the spec's `task_boundary` starts there instead."""
    boundary = stream.spec.datapath.task_boundary
    if not boundary or stream.tasks[-1].offset + stream.tasks[-1].size <= boundary:
        return stream
    tasks = []
    end = 0
    for task in stream.tasks:
        start = isa.align(end, stream.spec.grammar.alignment)
        crosses = start % boundary + task.size > boundary
        if crosses:
            start = isa.align(start, boundary)
        tasks.append(task._replace(gap=bytes(start - end)) if crosses else task)
        end = start + task.size
    return isa.decode(isa.encode(stream._replace(tasks=tuple(tasks))), stream.spec)  # For the new links.


def _scheduled(storage: Storage, graph: Graph, places: Mapping[str, Place]) -> tuple[list[Pass], _Made]:
    """The passes, and what each node takes of them. A node that no output needs is left out."""
    passes: list[Pass] = []
    made: _Made = {}
    needed = set(Graph.of(graph.inputs, graph.outputs).nodes)
    for node in (node for node in graph.nodes if node.inputs and node in needed):
        first = len(passes)
        try:
            passes += SCHEDULES[node.op](storage, node)
        except UnsupportedError as error:
            raise UnsupportedError(f"{node.name}: {error.message}" if node.name else error.message) from None
        if len(passes) > first:
            made[node] = range(first, len(passes)), storage.place(node)
        storage.target.check_limit("tasks", len(passes))
    for name, node in graph.outputs.items():
        if storage.place(node) != places[name]:  # It is another view of something, or is named twice.
            passes += copy(storage.target, storage.place(node), places[name])
    return passes, made
