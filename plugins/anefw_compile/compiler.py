"""Compile a graph: give each tensor a place, schedule each node, and emit the tasks.

For `y = relu(x + z)`, x and z get a slot each and so does y. The sum gets a place in scratch memory. The schedule of
`add` gives a pass of the planar engine that writes there, and that of `relu` a pass of the cores that reads it.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from anefw import Environment, isa
from anefw.graph import Graph, WeightSource, probe_graph, probe_operation
from anefw_compile.emit import Pass, emit
from anefw_compile.legalize import legalize
from anefw_compile.schedules import SCHEDULES
from anefw_compile.storage import Storage, four_axes
from anefw_compile.target import Target, find_target


def compile_probe(
    generation: str, parameters: Mapping[str, Any], weights: WeightSource, environment: Environment
) -> isa.Program:
    target = find_target(environment.specs, generation)
    graph = probe_graph(parameters, weights).rewrite(partial(legalize, target))
    if probe_operation(parameters["op"]) == "matmul":  # Slots follow the names, and this is the one in Apple's probes.
        graph = replace(graph, outputs={"product": graph.outputs["y"]})
    return compile_graph(target, graph)


def compile_graph(target: Target, graph: Graph) -> isa.Program:
    """Its nodes have been through `legalize`. Tensors get their slots in the order of their names."""
    slots = target.conventions.slots
    named = {node.name: node for node in graph.inputs} | dict(graph.outputs)
    tensors = [
        isa.make_tensor(name, "out" if name in graph.outputs else "in", slot, four_axes(named[name].shape))
        for slot, name in enumerate(sorted(named), slots.first_tensor)
    ]
    storage = Storage(target, slots.constants or slots.first_tensor + len(tensors))
    views = storage.views
    views |= {named[tensor.name]: isa.View.of(tensor) for tensor in tensors}
    passes: list[Pass] = []
    for node in graph.nodes:
        if node.inputs:
            views[node] = views.get(node) or storage.scratch(four_axes(node.shape))
            passes += SCHEDULES[node.op](storage, node, views[node])
            target.check_limit("tasks", len(passes))
    written = {storage.scratch_slot, *(tensor.slot for tensor in tensors if tensor.direction == "out")}
    passes = [step._replace(dependent=any(view.slot in written for view in step.operation.sources)) for step in passes]
    bindings = sorted(tensors, key=lambda tensor: tensor.direction)
    return isa.Program(emit(target, passes), tuple(bindings), storage.buffers())
