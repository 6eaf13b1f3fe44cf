"""What every format of models needs: values and their types, the names of layers, and safe paths."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from anefw import AnefwError, UnsupportedError
from anefw.graph import COMPARISONS, LAYOUT, Array, Graph, Node, Quantisation, ancestors, constant

Value: TypeAlias = Node | Array

NO_SUCH_OPERATOR = "the compiler has no such operator"
VARYING_SIZE = "the size of its result depends on the inputs' values, and a program has fixed shapes"
MISFITS = (ValueError, IndexError, KeyError, TypeError, ZeroDivisionError, OverflowError)
"""What a translation raises when the operands of a layer do not fit together."""


class DamagedModelError(AnefwError):
    """The model breaks its format's rules. It ends the reading, where a node that is refused does not."""


class QuantisedArray(np.ndarray[Any, Any]):
    """Dequantised weights. They are folded as any array is, and the constant that they become is quantised."""

    quantisation: Quantisation | None = None

    @classmethod
    def of(cls, values: Array, quantisation: Quantisation | None) -> "QuantisedArray":
        array = values.view(cls)
        array.quantisation = quantisation
        return array


def node_type(dtype: np.dtype[Any], floating: str) -> str:
    """The `Node.dtype` for an element type. Every kind of floating point gets the one that is given."""
    if dtype.name.startswith(("bool", "int", "uint")):
        return str(dtype.name)
    if "float" not in dtype.name:
        raise UnsupportedError("a tensor holds neither real numbers nor booleans")
    return floating


def as_node(value: Value) -> Node:
    if isinstance(value, Node):
        return value
    if not isinstance(value, np.ndarray) or not value.size:
        raise UnsupportedError("a tensor is empty, or is a sequence")
    dtype = node_type(value.dtype, "fp32")
    needs_double = value.dtype.itemsize > (4 if dtype == "fp32" else 2)
    node = constant(value.astype(np.float64 if needs_double else np.float32, copy=False), dtype)
    return replace(node, quantisation=value.quantisation) if isinstance(value, QuantisedArray) else node


class _EarlierLayers:
    """The nodes that have their labels. A translation may reach past its operands, as a dequantisation does."""

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and bool(node.operator)


def labelled(results: Sequence[Value], *, name: str, operator: str, dtype: str) -> list[Value]:
    """Give a layer's name and its type to all the nodes that it became. An index or a truth value keeps its own."""
    new: dict[Node, Node] = {}
    made = [one for one in results if isinstance(one, Node) and not one.operator]
    for node in ancestors(made, _EarlierLayers()):
        inputs = tuple(new.get(source, source) for source in node.inputs)
        if node.is_whole:
            own = node.dtype
        elif node.op in COMPARISONS:
            own = "bool"
        elif node.op in LAYOUT and node not in made and inputs[0].is_whole:
            own = inputs[0].dtype
        else:
            own = dtype
        new[node] = replace(node, inputs=inputs, name=name, dtype=own, operator=operator) if inputs else node
    return [new.get(one, one) if isinstance(one, Node) else one for one in results]


def layer_labels(graph: Graph, layer_names: Mapping[Node, str]) -> dict[Node, str]:
    """`layer_names` has the last node of each layer. The nodes before it get its name too."""
    labels = dict(layer_names)
    for node in reversed(graph.nodes):
        labels |= {source: labels[node] for source in node.inputs if node in labels and source not in labels}
    return labels


def lies_within(path: Path, folder: Path, anchor: Path) -> bool:
    """Whether a model may read the path. `anchor` is the model's first file.

    Links are followed within the model's folder, and into the one that the anchor itself links to. So a store that
    keeps all files under their hashes works, as Hugging Face's cache does.
    """
    return any(map(path.resolve().is_relative_to, (folder.resolve(), anchor.resolve().parent)))
