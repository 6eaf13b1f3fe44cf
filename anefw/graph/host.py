"""The host's part of a model: what runs before the program and after it, and what is kept between calls.

    model's inputs ─ before ─┬─ program ─┬─ after ─ model's outputs
                             └───────────┘

Tensors are matched by name. The host stores real numbers in float32, and whole numbers exactly up to 2^53.
"""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from anefw.errors import UsageError
from anefw.graph.nodes import Graph, Node, ancestors, placeholder
from anefw.graph.source_layers import source_layers
from anefw.graph.table import OPERATIONS, Array, Shape

_MOST_LISTED = 8
"""A language model has two inputs for each of its layers."""


@dataclass(frozen=True, kw_only=True)
class Host:
    before: Graph
    """From the model's inputs to the program's, and to what only `after` reads."""
    after: Graph
    """From those and the program's outputs to the model's."""
    state: Mapping[str, str] = field(default_factory=dict)
    """As `Graph.state`."""

    def __post_init__(self) -> None:
        names = {node.name for node in self.inputs}
        for name, output in self.state.items():
            if name not in names or output not in self.after.outputs:
                raise UsageError(f"the state {name} needs an input of that name, and the output {output}")

    @classmethod
    def of(cls, graph: Graph) -> "Host":
        """For a model that runs on the chip whole."""
        results = {name: placeholder(name, node.shape, node.dtype) for name, node in graph.outputs.items()}
        before = Graph.of(graph.inputs, {node.name: node for node in graph.inputs})
        return cls(before=before, after=Graph.of(results.values(), results), state=graph.state)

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

    def summary(self) -> list[str]:
        """What was left to the host, in a line for each part."""
        lines = []
        for side, graph in (("before", self.before), ("after", self.after)):
            work = {name: node for name, node in graph.outputs.items() if node.inputs}
            if work:
                layers = Counter(layer.operator for layer in source_layers(graph))
                kinds = ", ".join(f"{count} {operator}" for operator, count in layers.most_common())
                sources = [_spelled(node.name, node) for node in ancestors(work.values()) if node.op == "input"]
                results = [_spelled(name, node) for name, node in work.items()]
                lines.append(f"on the host, {side} it: {kinds}: {_first_few(sources)} -> {_first_few(results)}")
        if self.state:
            lines.append(f"state: {_first_few([f'{output} -> {name}' for name, output in self.state.items()])}")
        return lines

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
        raise UsageError(f"{_first_few(problems, '; ')}. The model takes {_first_few(takes) or 'no input'}")
    return {name: arrays[name].reshape(node.shape) for name, node in nodes.items()}


def without_unread(inputs: Mapping[str, Array], names: Sequence[str]) -> dict[str, Array]:
    """An export may declare inputs that no output needs. If one of `names` is missing, the others may be misspelt."""
    unread = [name for name in inputs if name not in names]
    if not unread or not inputs.keys() >= set(names):
        return dict(inputs)
    warnings.warn(f"nothing reads the given {_first_few(unread)}", RuntimeWarning, 2)
    return {name: inputs[name] for name in names}


def growing_axes(old: Shape, new: Shape) -> list[int]:
    """Those along which a state's next value differs from it. There is one for a cache that grows."""
    return [axis for axis, (before, after) in enumerate(zip(old, new, strict=False)) if before != after]


def _spelled(name: str, node: Node) -> str:
    return f"{name}{list(node.shape)}"


def _first_few(items: list[str], separator: str = ", ") -> str:
    rest = len(items) - _MOST_LISTED
    return separator.join(items[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def _evaluated(graph: Graph, inputs: Mapping[str, Array]) -> dict[str, Array]:
    values = {node: np.reshape(inputs[node.name], node.shape) for node in graph.inputs}
    for node in (node for node in graph.nodes if node not in values):
        values[node] = _computed(node, values) if node.inputs else node.value
    return {name: values[node] for name, node in graph.outputs.items()}


def _computed(node: Node, values: Mapping[Node, Array]) -> Array:
    """A constant keeps its type, so that looking up one row does not copy a whole table."""
    arrays = (values[one] if one.op == "constant" else values[one].astype(np.float64) for one in node.inputs)
    try:
        with np.errstate(all="ignore"):
            result = np.asarray(OPERATIONS[node.op].reference(*arrays, **node.attributes))
    except UsageError as error:
        raise UsageError(f"{node.name}: {error.message}") from None
    if node.is_whole and not _fits(node, np.trunc(result)):
        raise UsageError(f"{node.name}: on these inputs its results do not fit {node.dtype}")
    return result if node.is_whole else result.astype(np.float32)


def _in_type_of(node: Node, values: Array) -> Array:
    """numpy has no integers of fewer than 8 bits."""
    return values.astype(node.dtype if node.dtype in np.sctypeDict else "int8") if node.is_whole else values


def _fits(node: Node, values: Array) -> bool:
    with np.errstate(invalid="ignore"):
        return not node.is_whole or np.array_equal(_in_type_of(node, values), values)
