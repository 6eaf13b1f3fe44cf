"""The host's part of a model: what runs before the program and after it, and what is kept between calls.

    model's inputs ─ before ─┬─ program ─┬─ after ─ model's outputs
                             └───────────┘

Tensors are matched by name. The host computes in float64, which holds whole numbers exactly up to 2^53.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from anefw.errors import UsageError
from anefw.graph.nodes import Graph, Node, evaluate_from
from anefw.graph.table import Array


@dataclass(frozen=True, kw_only=True)
class Host:
    before: Graph
    """From the model's inputs to the program's, and to what only `after` reads."""
    after: Graph
    """From those and the program's outputs to the model's."""
    state: Mapping[str, str] = field(default_factory=dict)
    """As `Graph.state`."""

    @property
    def inputs(self) -> tuple[Node, ...]:
        """The model's own."""
        return self.before.inputs

    @property
    def is_needed(self) -> bool:
        """Whether the program alone is less than the model."""
        ends = (*self.before.outputs.items(), *self.after.outputs.items())
        is_passed_on = all(node.op == "input" and node.name == name for name, node in ends)
        return bool(self.state) or not is_passed_on

    def prepare(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """The outputs of `before`. Raise `UsageError` for inputs that the model does not take."""
        return _evaluated(self.before, checked_inputs(self.before, inputs))

    def finish(self, tensors: Mapping[str, Array]) -> dict[str, Array]:
        """The model's outputs, from those of `prepare` and the program. Whole numbers get the model's types."""
        results = _evaluated(self.after, tensors)
        return {name: _in_type_of(self.after.outputs[name], values) for name, values in results.items()}


def checked_inputs(graph: Graph, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
    """Raise `UsageError` unless they have the model's shapes, but for axes of size 1 in front, and fit its types."""
    nodes = {node.name: node for node in graph.inputs}
    arrays = {name: np.asarray(values) for name, values in inputs.items()}
    problems = [f"there is no input {name}" for name in arrays if name not in nodes]
    for name, node in nodes.items():
        if (array := arrays.get(name)) is None:
            problems.append(f"{name} is missing")
        elif array.dtype.kind not in "fiub":
            problems.append(f"{name} holds {array.dtype}, not real numbers")
        elif (1,) * len(node.shape) + array.shape != (1,) * array.ndim + node.shape:
            problems.append(f"{name} has shape {list(array.shape)}")
        elif not _fits(node, array):
            problems.append(f"{name} must hold whole numbers that fit {node.dtype}")
    if problems:
        takes = [f"{name} {list(node.shape)}" for name, node in nodes.items()]
        raise UsageError(f"{_first_few(problems, '; ')}. The model takes {_first_few(takes, ', ') or 'no input'}")
    return {name: arrays[name].reshape(node.shape) for name, node in nodes.items()}


_MOST_LISTED = 8
"""A language model has two inputs for each of its layers."""


def _first_few(items: list[str], separator: str) -> str:
    rest = len(items) - _MOST_LISTED
    return separator.join(items[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def _evaluated(graph: Graph, inputs: Mapping[str, Array]) -> dict[str, Array]:
    values = {node: np.reshape(inputs[node.name], node.shape) for node in graph.inputs}
    for node in (node for node in graph.nodes if node not in values):
        try:
            with np.errstate(all="ignore"):
                values[node] = evaluate_from(node, values)
        except UsageError as error:
            raise UsageError(f"{node.name}: {error.message}") from None
    return {name: values[node] for name, node in graph.outputs.items()}


def _in_type_of(node: Node, values: Array) -> Array:
    if node.is_whole:
        return values.astype(node.dtype)
    return values if node.op == "input" else values.astype(np.float32)


def _fits(node: Node, values: Array) -> bool:
    with np.errstate(invalid="ignore"):
        return not node.is_whole or np.array_equal(values.astype(node.dtype), values)
