"""Decompile a program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np

from anefw import isa
from anefw.errors import UnsupportedError, UsageError
from anefw.graph.nodes import Graph, Node
from anefw.graph.passes.simplify import simplify
from anefw.graph.recovery.constants import TaskConstants
from anefw.graph.recovery.frames import Frames
from anefw.graph.recovery.indices import Indices, Strided, counting, equal, listed
from anefw.graph.recovery.layers import Layer, find_layers
from anefw.graph.recovery.memory import CellMemory
from anefw.graph.recovery.tasks import TaskRunner
from anefw.graph.recovery.values import Values
from anefw.graph.table import Array

_LARGEST_TENSOR = 1 << 27


@dataclass(frozen=True)
class Network:
    graph: Graph
    layers: tuple[Layer, ...]
    table_errors: Mapping[str, float]
    """The only approximation: for each function that stands for a table, how far the table is from it at worst.
    The error is absolute where the function is within ±1, and relative beyond."""
    raw: Graph = field(repr=False)
    """The graph before it was simplified, with every step of every task."""
    originals: Mapping[Node, Node] = field(repr=False)
    """For a layer's node, its equal in `raw`."""
    tasks: Mapping[Node, Sequence[int]] = field(repr=False)
    """For each node of `raw` that ends a task, or several that each make a piece of it: those tasks."""
    _results: Mapping[Node, tuple[int, Indices | None]] = field(repr=False)
    """For a node that a task made: the task, and the node's index for each place of its result if they differ."""
    _pieces: Mapping[Node, tuple[Sequence[Node], int]] = field(repr=False)

    def value(self, node: Node, results: Mapping[int, Array]) -> Array:
        """A key of `tasks`, from what its tasks gave in a run, as groups, depth, channels, height and width."""
        if node not in self._results:
            pieces, axis = self._pieces[node]
            return np.concatenate([self.value(piece, results) for piece in pieces], axis)
        task, indices = self._results[node]
        if indices is None:
            return results[task].reshape(node.shape)
        numbers = np.zeros(node.shape, results[task].dtype)
        numbers.put(listed(indices), results[task])
        return numbers


def decompile(program: isa.Program, *, with_weights: bool = True) -> Network:
    """Raise `UnsupportedError`, naming the task, for what is not modelled.

    Weights that did not come with the program are constants of the type `missing`. So are all but the smallest
    without `with_weights`, which is quicker.
    """
    program = program if program.tensors else isa.infer_bindings(program)
    _check(program)
    values = Values()
    frames = Frames(values)
    memory = CellMemory(program, values)
    runner = TaskRunner(frames, TaskConstants(program, values, memory, with_weights))
    results: dict[Node, tuple[int, Indices | None]] = {}
    tasks: dict[Node, list[int]] = {}
    for operation in program.operations:
        assert operation.result is not None
        try:
            cells = runner.run(operation, [memory.read(view) for view in operation.sources])
            memory.write(operation.result, cells)
        except (UnsupportedError, UsageError) as error:
            raise UnsupportedError(f"task {operation.task}: {error.message}") from None
        if runner.has_computed:
            node, indices = values.of_first(cells)
            results.setdefault(node, (operation.task, _order(node, indices) if with_weights else None))
            tasks.setdefault(node, []).append(operation.task)
    outputs = {
        tensor.name: frames.arranger.node(memory.read(isa.View.of(tensor))[:, 0])
        for tensor in program.tensors
        if tensor.direction == "out"
    }
    pieces = frames.arranger.joins.pieces
    for joined, (parts, _) in pieces.items():
        if all(part in tasks for part in parts):
            tasks[joined] = [task for part in parts for task in tasks[part]]
    raw = Graph.of(memory.inputs, outputs)
    graph, equals = simplify(raw)
    layers = find_layers(program, raw, graph, equals, tasks)
    originals = {equals[node]: node for node in raw.nodes if node in tasks and node in equals and equals[node].inputs}
    errors = {name: error for name, error in values.table_errors.items() if error}
    made = {node: tasks[node] for node in raw.nodes if node in tasks and node.inputs}
    return Network(graph, layers, errors, raw, originals, made, results, pieces)


def _order(node: Node, indices: Indices) -> Indices | None:
    """Most results lie in the node's own order, which need not be kept."""
    if equal(indices.reshape((-1,)), counting([prod(node.shape)])):
        return None
    return indices if isinstance(indices, Strided) else indices.astype(np.int32)


def _check(program: isa.Program) -> None:
    shapes = [tensor.shape for tensor in program.tensors]
    for operation in program.operations:
        if cause := operation.refusal:
            raise UnsupportedError(f"task {operation.task}: {cause}")
        shapes += [operation.input or (), operation.output or ()]
    for size in map(prod, shapes):
        if not 0 < size <= _LARGEST_TENSOR:
            raise UnsupportedError(f"a tensor has {size} values, and 1 to {_LARGEST_TENSOR} can be followed")
