"""Nodes and graphs. Both are immutable: a pass makes a new graph.

x = placeholder("x", (1, 8))
graph = Graph.of([x], {"y": make_node("relu", make_node("add", x, constant(1.0)))})
graph.evaluate({"x": np.zeros((1, 8))})["y"]
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anefw.errors import UsageError
from anefw.graph.operations import OPERATIONS, Array, Shape
from anefw.text import unknown_name


@dataclass(frozen=True, eq=False)
class Node:
    """A tensor, and how it is computed. `op` is `input`, `constant`, or a key of `OPERATIONS`."""

    op: str
    shape: Shape
    inputs: tuple["Node", ...] = field(default=(), repr=False)
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """A value for each of the operation's parameters. A constant has `value`."""
    name: str = ""
    """An input's name, or that of the model's layer that the node is part of."""
    dtype: str = "fp16"

    @property
    def value(self) -> Array:
        """A constant's numbers."""
        return np.asarray(self.attributes["value"])


def placeholder(name: str, shape: Sequence[int], dtype: str = "fp16") -> Node:
    """An input of a graph."""
    return Node("input", tuple(shape), name=name, dtype=dtype)


def constant(value: ArrayLike, dtype: str = "fp32") -> Node:
    """One without axes is a scalar. `fp16` says that the numbers are already as the chip will hold them."""
    array = np.asarray(value)
    return Node("constant", array.shape, attributes={"value": array}, dtype=dtype)


def missing(shape: Sequence[int]) -> Node:
    """A constant whose numbers did not come with the program."""
    return constant(np.broadcast_to(np.float32(np.nan), shape), "missing")


def is_known(node: Node) -> bool:
    """Whether it is a constant, with its numbers."""
    return node.op == "constant" and node.dtype != "missing"


def scalar_of(node: Node) -> float | None:
    """The number of a constant that has only one."""
    return float(node.value.flat[0]) if is_known(node) and node.value.size == 1 else None


def make_node(op: str, *inputs: Node, name: str = "", **attributes: Any) -> Node:
    """Apply an operation of the table. Raise `UsageError` if the inputs or the attributes do not suit it."""
    if op not in OPERATIONS:
        raise UsageError(unknown_name("operation", op, OPERATIONS))
    attributes = OPERATIONS[op].bind(len(inputs), attributes)
    return Node(op, OPERATIONS[op].shape(*(node.shape for node in inputs), **attributes), inputs, attributes, name)


@dataclass(frozen=True)
class Graph:
    inputs: tuple[Node, ...]
    outputs: Mapping[str, Node]
    nodes: tuple[Node, ...]
    """In the order in which they are computed."""

    @classmethod
    def of(cls, inputs: Iterable[Node], outputs: Mapping[str, Node], order: Iterable[Node] = ()) -> "Graph":
        """The nodes of `order` come first, each after those that it needs. So do the outputs then."""
        inputs = tuple(inputs)
        nodes: dict[Node, None] = {}
        stack = [*inputs, *order, *outputs.values()][::-1]
        while stack:  # Not recursive, since a network may be thousands of nodes deep.
            if waiting := [node for node in stack[-1].inputs if node not in nodes]:
                stack += reversed(waiting)
            else:
                nodes[stack.pop()] = None
        return cls(inputs, outputs, tuple(nodes))

    def rewrite(self, rule: Callable[[Node], Node]) -> "Graph":
        """Put what `rule` returns in each node's place. It gets the node with its inputs already rewritten."""
        new: dict[Node, Node] = {}
        for node in self.nodes:
            inputs = tuple(new[source] for source in node.inputs)
            new[node] = rule(node if inputs == node.inputs else replace(node, inputs=inputs))
        return Graph.of(self.inputs, {name: new[node] for name, node in self.outputs.items()}, new.values())

    def evaluate(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """The outputs by the numpy references, in float64."""
        values = {node: np.reshape(inputs[node.name], node.shape) for node in self.nodes if node.op == "input"}
        _compute(self.nodes, values)
        return {name: values[node] for name, node in self.outputs.items()}


def evaluate_from(node: Node, given: Mapping[Node, Array]) -> Array:
    """One node in float64, from values that are given for some of the nodes before it."""
    values = {source: value for source, value in given.items() if source is not node}
    _compute(ancestors(node, values), values)
    return values[node]


def ancestors(node: Node, boundary: Container[Node]) -> list[Node]:
    """The node and those that it needs, each after its inputs, as far back as the boundary and without it."""
    found: dict[Node, None] = {}
    stack = [node]
    while stack:
        if waiting := [source for source in stack[-1].inputs if source not in found and source not in boundary]:
            stack += reversed(waiting)
        else:
            found[stack.pop()] = None
    return list(found)


def _compute(nodes: Iterable[Node], values: dict[Node, Array]) -> None:
    for node in nodes:
        if node.inputs:
            arrays = (np.asarray(values[source], np.float64) for source in node.inputs)
            values[node] = OPERATIONS[node.op].reference(*arrays, **node.attributes)
        elif node not in values:
            values[node] = node.value
