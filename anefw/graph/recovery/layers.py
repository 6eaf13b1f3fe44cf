"""Group a decompiled graph into layers, as a model's author would count them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from anefw import isa
from anefw.graph.layout_operations import LAYOUT
from anefw.graph.nodes import Graph, Node, ancestors
from anefw.graph.operations import ELEMENTWISE
from anefw.graph.table import Shape


@dataclass(frozen=True, kw_only=True)
class Layer:
    name: str
    kind: str
    """An operation of the table, or `global_mean`."""
    inputs: tuple[str, ...]
    """The names of layers, and of the program's inputs."""
    tasks: tuple[int, ...]
    """Without those that only move data."""
    input_shape: Shape
    output_shape: Shape
    activation: str | None
    node: Node = field(repr=False)
    """Its result."""
    main: Node = field(repr=False)
    """The operation that gives it its kind, with the kernel, the axes and so on as its attributes."""

    @property
    def kernel(self) -> Shape | None:
        return self.main.inputs[1].shape[2:] if self.kind == "conv" else self.main.attributes.get("kernel")

    def __str__(self) -> str:
        return f"{self.name} = {self.call(self.inputs)}"

    def call(self, inputs: Sequence[str]) -> str:
        """What it computes from inputs of these names."""
        attributes = {"kernel": self.kernel, **self.main.attributes}
        usual = {"kernel": (1, 1), "stride": (1, 1), "pad": (0, 0, 0, 0), "groups": 1, "scale": 1.0}
        shown = ("axis", "axes", "mode", "slope", "low", "high", "order", *usual) if self.kind != "global_mean" else ()
        details = [
            f"{key}={_text(value)}" for key in shown if (value := attributes.get(key)) not in (None, usual.get(key))
        ]
        call = f"{self.kind}({', '.join([*inputs, *details])})"
        return f"{self.activation}({call})" if self.activation else call


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def find_layers(
    program: isa.Program, raw: Graph, graph: Graph, equals: Mapping[Node, Node], tasks: Mapping[Node, Sequence[int]]
) -> tuple[Layer, ...]:
    """A layer ends where a task's result is still a node. A result that a pattern swallowed counts with its user."""
    owners = dict(equals)
    by_owner: dict[Node, set[int]] = defaultdict(set)
    for node in reversed(raw.nodes):
        owners |= {source: owners[node] for source in node.inputs if source not in owners}
        if node in tasks and owners[node].inputs:
            by_owner[owners[node]].update(tasks[node])
    ends = {*by_owner, *(node for node in graph.nodes if node.op == "concat")}
    ends |= {node for node in graph.outputs.values() if node.inputs and not ends.intersection(ancestors([node]))}
    names = {node: node.name for node in graph.inputs}
    layers = []
    counts = Counter(names.values())
    boundary = {*ends, *graph.inputs}
    order = {node: max(by_owner.get(node, ()), default=-1) for node in graph.nodes}
    for node in graph.nodes:  # A layer without tasks comes just after its inputs.
        order[node] = max([order[node], *(order[source] for source in node.inputs)])
    for node in sorted((node for node in graph.nodes if node in ends), key=order.__getitem__):
        members = [one for one in ancestors([node], boundary) if one.inputs]
        main, own = main_node(members), sorted(by_owner.get(node, ()))
        kind = _kind(main)
        given = next((program.layer_names[task] for task in own if program.layer_names[task:]), "")
        counts[given or kind] += 1
        names[node] = given if given and counts[given] == 1 else f"{given or kind}_{counts[given or kind]}"
        sources = (source for member in (main, *members) for one in member.inputs for source in _feeding(one, boundary))
        is_activation = node is not main and node.op in ELEMENTWISE and len(node.inputs) == 1
        layer = Layer(
            name=names[node],
            kind=kind,
            inputs=tuple(names[source] for source in dict.fromkeys(sources)),
            tasks=tuple(own),
            input_shape=main.inputs[0].shape,
            output_shape=node.shape,
            activation=node.op if is_activation else main.attributes.get("activation"),
            node=node,
            main=main,
        )
        layers.append(layer)
    return tuple(layers)


def _feeding(node: Node, boundary: set[Node]) -> list[Node]:
    if node in boundary:
        return [node]
    return [source for member in ancestors([node], boundary) for source in member.inputs if source in boundary]


def main_node(members: Iterable[Node]) -> Node:
    """The one that gives a layer its kind."""
    return max(members, key=_significance)


class _Significance(IntEnum):
    RESHAPE = -1
    MOVE = 0
    CONSTANT_FACTOR = 1
    FUNCTION = 2
    COMBINES_TWO_TENSORS = 3
    COMBINES_MANY_VALUES = 4


def _significance(node: Node) -> int:
    """How well a node stands for the layer that it is part of. The higher, the better."""
    if node.op == "reshape":
        return _Significance.RESHAPE
    if node.op in LAYOUT:
        return _Significance.MOVE
    if node.op not in ELEMENTWISE:
        return _Significance.COMBINES_MANY_VALUES
    if sum(source.op != "constant" for source in node.inputs) > 1:
        return _Significance.COMBINES_TWO_TENSORS
    return _Significance.FUNCTION if len(node.inputs) == 1 else _Significance.CONSTANT_FACTOR


def _kind(main: Node) -> str:
    if main.op == "reduce_mean" and main.attributes["axes"] == (2, 3):
        return "global_mean"
    is_on_vectors = main.op == "conv" and main.inputs[0].shape[2:] == main.inputs[1].shape[2:] == main.shape[2:] == (
        1,
        1,
    )
    return "linear" if is_on_vectors and main.attributes["groups"] == 1 else main.op
