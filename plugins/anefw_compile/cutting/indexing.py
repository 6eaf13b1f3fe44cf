"""Let the chip read and write rows at indices that the host knows, as in a cache of fixed length.

The host cannot do that between two layers. So it turns the indices into a matrix of 0 and 1, and the chip multiplies:

    take(x, [2, 0])  =  [[0, 0, 1], [1, 0, 0]] @ x
"""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from anefw.graph import Graph, Node, Shape, ancestors, constant, make_node, reshaped
from anefw_compile.cutting.sides import following, is_heavy, leading_to_heavy


def without_lookups_between_layers(graph: Graph) -> Graph:
    behind_heavy = following(graph, is_heavy)
    between = behind_heavy & leading_to_heavy(graph)
    lookups = {node for node in between if node.op in _BY_PRODUCT and node.inputs[1] not in behind_heavy}

    def spelled(old: Node, node: Node) -> Node:
        return _as_part_of(node, _BY_PRODUCT[node.op](node)) if old in lookups else node

    return graph.rewrite(spelled) if lookups else graph


def _take(node: Node) -> Node:
    (x, indices), axis = node.inputs, node.attributes["axis"]
    places = _whole("take", _numbered(x.shape[axis : axis + 1]), indices, axis=0)
    return _rows(reshaped(x, (prod(x.shape[:axis]), x.shape[axis], prod(x.shape[axis + 1 :]))), places)


def _take_nd(node: Node) -> Node:
    x, indices = node.inputs
    indexed, row = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
    return _rows(reshaped(x, (1, prod(indexed), prod(row))), _whole("take_nd", _numbered(indexed), indices))


def _put_nd(node: Node) -> Node:
    """Each row of the result has the number of its update, or -1 if it stays."""
    x, indices, updates = node.inputs
    indexed, row = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
    sources = _whole("put_nd", constant(np.full(indexed, -1.0), "int64"), indices, _numbered(indices.shape[:-1]))
    new = reshaped(updates, (1, prod(indices.shape[:-1]), prod(row)))
    is_written = replace(make_node("greater_equal", _column(sources), 0), dtype="bool")
    old = reshaped(x, (1, prod(indexed), prod(row)))
    return make_node("select", is_written, new if new.shape[1] == 1 else _rows(new, sources), old)


_BY_PRODUCT = {"take": _take, "take_nd": _take_nd, "put_nd": _put_nd}


def _rows(x: Node, places: Node) -> Node:
    """Along the middle one of three axes."""
    choices = replace(make_node("equal", _column(places), _numbered(x.shape[1:2])), dtype="bool")
    return make_node("matmul", choices, x)


def _column(numbers: Node) -> Node:
    return _whole("reshape", numbers, shape=(1, prod(numbers.shape), 1))


def _numbered(shape: Shape) -> Node:
    return constant(np.arange(prod(shape), dtype=float).reshape(shape), "int64")


def _whole(op: str, *inputs: Node, **attributes: Any) -> Node:
    return replace(make_node(op, *inputs, **attributes), dtype="int64")


def _as_part_of(layer: Node, result: Node) -> Node:
    """The new nodes get the layer's name, and the last its shape and type."""
    new = {source: source for source in layer.inputs}
    for node in ancestors([result], set(new)):
        inputs = tuple(new[source] for source in node.inputs)
        new[node] = replace(node, inputs=inputs, name=layer.name, operator=layer.operator) if inputs else node
    return replace(layer, op="reshape", inputs=(new[result],), attributes={"shape": layer.shape})
