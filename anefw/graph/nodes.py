"""Nodes and graphs. Both are immutable: a pass makes a new graph.

x = placeholder("x", (1, 8))
graph = Graph.of([x], {"y": make_node("relu", make_node("add", x, 1.0))})
graph.evaluate({"x": np.zeros((1, 8))})["y"]
"""

from collections import ChainMap, Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anefw.errors import UsageError
from anefw.graph.table import OPERATIONS, Array, Shape
from anefw.text import unknown_name


@dataclass(frozen=True)
class Origin:
    """A tensor of the source model. The node that has this origin holds its values, times `gain`."""

    node: "Node"
    gain: float = 1.0


@dataclass(frozen=True, eq=False)
class Quantisation:
    """The levels that a constant's numbers are multiples of. See `anefw.graph.quantised`."""

    bits: int
    tables: Array | None = field(default=None, repr=False)
    """A row for each palette. Without any, the levels are whole numbers."""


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
    """A model's integers and booleans keep their type, under numpy's name for it."""
    origin: Origin | None = field(default=None, repr=False)
    quantisation: Quantisation | None = field(default=None, repr=False)
    operator: str = field(default="", repr=False)
    """What the model's format calls the layer's operation."""

    @property
    def value(self) -> Array:
        """A constant's numbers."""
        return np.asarray(self.attributes["value"])

    @property
    def is_whole(self) -> bool:
        """Whether its type is one of integers or booleans."""
        return self.dtype.startswith(("bool", "int", "uint"))

    def with_value(self, value: ArrayLike) -> "Node":
        """A constant that is made of this one's numbers, moved or scaled. It is quantised if this one is."""
        return replace(constant(value, self.dtype), quantisation=self.quantisation)

    def changed(self, *inputs: "Node | float", **attributes: Any) -> "Node":
        """The same operation in the same layer, with other inputs or attributes. It may compute something else."""
        new = (self.handed_on(one) if isinstance(one, Node) else one for one in inputs or self.inputs)
        return make_node(self.op, *new, name=self.name, **{**self.attributes, **attributes})

    def handed_on(self, new: "Node") -> "Node":
        """Weights that a pass makes in place of this layer's are taken to be quantised as those were."""
        quantisation = next((one.quantisation for one in self.inputs[1:2] if one.quantisation), None)
        is_weights = new.op == "constant" and new.quantisation is None and len(new.shape) > 1
        return replace(new, quantisation=quantisation) if quantisation and is_weights else new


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


def make_node(op: str, *operands: Node | float, name: str = "", **attributes: Any) -> Node:
    """Apply an operation of the table. Raise `UsageError` if the inputs or the attributes do not suit it.

    A number stands for a constant.
    """
    inputs = tuple(one if isinstance(one, Node) else constant(float(one)) for one in operands)
    if op not in OPERATIONS:
        raise UsageError(unknown_name("operation", op, OPERATIONS))
    attributes = OPERATIONS[op].bind(len(inputs), attributes)
    return Node(op, OPERATIONS[op].shape(*(node.shape for node in inputs), **attributes), inputs, attributes, name)


Store = Callable[[Node, Array], Array]


@dataclass(frozen=True)
class Graph:
    inputs: tuple[Node, ...]
    outputs: Mapping[str, Node]
    nodes: tuple[Node, ...]
    """In the order in which they are computed."""
    state: Mapping[str, str] = field(default_factory=dict)
    """For each input that is kept between calls, the output that is its next value. It starts as zeros.

    The output may be longer along one axis, as a cache is that grows. Such a one starts empty."""

    @classmethod
    def of(
        cls,
        inputs: Iterable[Node],
        outputs: Mapping[str, Node],
        order: Iterable[Node] = (),
        *,
        state: Mapping[str, str] | None = None,
    ) -> "Graph":
        """The nodes of `order` come first, each after those that it needs. So do the outputs then."""
        inputs = tuple(inputs)
        return cls(inputs, outputs, tuple(ancestors((*inputs, *order, *outputs.values()))), state or {})

    def rewrite(self, rule: Callable[[Node, Node], Node]) -> "Graph":
        """Put what `rule` returns in each node's place. It gets the node, and that node with its inputs rewritten.

        This is the one walk that passes take. Nodes that no output needs are dropped, and the rest keep their order.
        """
        new: dict[Node, Node] = {}
        for node in self.nodes:
            inputs = tuple(new[source] for source in node.inputs)
            new[node] = rule(node, node if inputs == node.inputs else replace(node, inputs=inputs))
        outputs = {name: new[node] for name, node in self.outputs.items()}
        needed = set(ancestors(outputs.values()))
        return Graph.of(self.inputs, outputs, filter(needed.__contains__, new.values()), state=self.state)

    def uses(self) -> Counter[Node]:
        """How many times each node is read. An output counts once more."""
        return Counter([*(source for node in self.nodes for source in node.inputs), *self.outputs.values()])

    def values(self, inputs: Mapping[str, ArrayLike], store: Store | None = None) -> Iterator[tuple[Node, Array]]:
        """Each node's value in turn, in float64. It is kept, as `store` returns it, until its last reader has run."""
        kept: dict[Node, Array] = {}
        readers = self.uses()
        for node in self.nodes:
            value = np.reshape(inputs[node.name], node.shape) if node.op == "input" else _computed(node, kept)
            kept[node] = value = store(node, value) if store else value
            yield node, value
            readers.subtract(node.inputs)
            for source in {one for one in node.inputs if not readers[one]}:
                del kept[source]

    def evaluate(self, inputs: Mapping[str, ArrayLike], store: Store | None = None) -> dict[str, Array]:
        """The outputs by the numpy references, in float64."""
        wanted = set(self.outputs.values())
        values = {node: value for node, value in self.values(inputs, store) if node in wanted}
        return {name: values[node] for name, node in self.outputs.items()}


def evaluate_from(node: Node, given: Mapping[Node, Array]) -> Array:
    """One node in float64, from values that are given for some of the nodes before it."""
    computed: dict[Node, Array] = {}
    values = ChainMap(computed, given)  # type: ignore[arg-type]  # Only the first is written to.
    for one in ancestors([node], given):
        computed[one] = _computed(one, values)
    return computed[node]


def ancestors(nodes: Iterable[Node], boundary: Container[Node] = ()) -> list[Node]:
    """The nodes and those that they need, each after its inputs, as far back as the boundary and without it."""
    found: dict[Node, None] = {}
    stack = [*nodes][::-1]
    while stack:  # Not recursive, since a network may be thousands of nodes deep.
        if waiting := [source for source in stack[-1].inputs if source not in found and source not in boundary]:
            stack += reversed(waiting)
        else:
            found[stack.pop()] = None
    return list(found)


def _computed(node: Node, values: Mapping[Node, Array]) -> Array:
    if not node.inputs:
        return node.value
    arrays = (np.asarray(values[source], np.float64) for source in node.inputs)
    return np.asarray(OPERATIONS[node.op].reference(*arrays, **node.attributes))
