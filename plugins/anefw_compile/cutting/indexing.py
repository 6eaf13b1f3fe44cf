"""Let the chip read and write rows at indices that the host knows, as in a cache of fixed length.

The host cannot do that between two layers. So it turns the indices into a matrix of 0 and 1, and the chip multiplies:

    take(x, [2, 0])  =  [[0, 0, 1], [1, 0, 0]] @ x
"""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from anefw.graph import (
    Graph,
    Node,
    Shape,
    ancestors,
    constant,
    folded,
    is_known,
    make_node,
    reshaped,
    sliced,
    transposed,
)
from anefw_compile.cutting.sides import following, is_heavy, leading_to_heavy

_MOST_CHOICES = 1 << 24
"""The values in the matrices of one gather by rows. For attention they grow with the square of the text's length."""


def without_lookups_between_layers(graph: Graph) -> Graph:
    behind_heavy = following(graph, is_heavy)
    between = behind_heavy & leading_to_heavy(graph)
    lookups = {node for node in between if node.op in _BY_PRODUCT and node.inputs[1] not in behind_heavy}
    lookups = set(filter(_has_room, lookups))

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


def _take_along(node: Node) -> Node:
    """Each row has a matrix of its own. Rows with equal indices share one, as the heads of attention do."""
    (x, indices), axis = node.inputs, node.attributes["axis"]
    shared = _shared_axes(node)
    own = [other for other in range(len(x.shape)) if other != axis and other not in shared]
    for other in shared:
        indices = folded(sliced(indices, other, 0, 1))
    order = (*own, *shared, axis)
    count = prod(x.shape[other] for other in own)
    places = _whole("take", _numbered(x.shape[axis : axis + 1]), indices, axis=0)
    places = _whole("reshape", _whole("transpose", places, order=order), shape=(count, 1, node.shape[axis]))
    choices = replace(make_node("equal", places, _numbered((x.shape[axis], 1))), dtype="bool")
    rows = reshaped(transposed(x, order), (count, prod(x.shape[other] for other in shared), x.shape[axis]))
    y = reshaped(make_node("matmul", rows, choices), [node.shape[other] for other in order])
    return transposed(y, np.argsort(order).tolist())


def _shared_axes(node: Node) -> list[int]:
    """Those along which the indices of a `take_along` are known to be the same."""
    indices = node.inputs[1]
    others = (axis for axis in range(len(node.shape)) if axis != node.attributes["axis"])
    return [axis for axis in others if is_known(indices) and not np.diff(indices.value, axis=axis).any()]


def _has_room(node: Node) -> bool:
    if node.op != "take_along":
        return True
    sharing = prod(node.shape[axis] for axis in _shared_axes(node))
    length: int = node.inputs[0].shape[node.attributes["axis"]]
    return prod(node.shape) // sharing * length <= _MOST_CHOICES


_BY_PRODUCT = {"take": _take, "take_nd": _take_nd, "put_nd": _put_nd, "take_along": _take_along}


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
