"""Keep every sum of squares out of fp16, where a square overflows from 256 on and vanishes below 0.0002.

The planar engine squares, sums, scales and takes the inverse root in one pass, and only that root is stored. So each
spelling is brought into that form: sqrt(sum(x * x) + e) gives 1 / rsqrt(sum(x * x) + e).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from anefw.graph import LAYOUT, Node, make_node, reshaped, rewrites, scalar_of
from anefw_compile.passes.expansions import inverse_root, planar_reduce

_MOVES = ("reshape", "transpose", "slice", "broadcast")


@rewrites("planar_reduce(values * factor) or planar_reduce(values)")
def _summed_squares(node: Node, values: Node, reduction: str, squared: bool, factor: float = 1.0) -> Node | None:
    x = _unsquared(values) if reduction == "sum" and not squared and values.shape == node.inputs[0].shape else None
    return x and node.changed(x, squared=True, scale=node.attributes["scale"] * factor)


@rewrites("matmul(x, moved := (transpose(x) or reshape(x)))")
def _row_times_itself(node: Node, x: Node, moved: Node, pre_scale: float, scale: float) -> Node | None:
    last = len(x.shape) - 1
    keeps_batch = moved.attributes.get("order", range(last))[: last - 1] == tuple(range(last - 1))
    if node.shape != (*x.shape[:-2], 1, 1) or not (moved.op == "reshape" or keeps_batch):
        return None
    return planar_reduce("sum", x, axes=(last,), squared=True, scale=pre_scale * scale)


def _unsquared(node: Node) -> Node | None:
    """The tensor whose square it is, even if that was moved about afterwards."""
    if node.op == "mul" and node.inputs[0] is node.inputs[1]:
        return node.inputs[0]
    sources = [_unsquared(source) for source in node.inputs] if node.op in LAYOUT else [None]
    return None if None in sources else node.changed(*filter(None, sources))


@dataclass(frozen=True)
class _Root:
    inverse: Node
    least: float
    """What guards keep the radicand above. It may be too small to show in `inverse`."""


@rewrites("rsqrt(x) or sqrt(x) or log2(x)")
def _root(node: Node, x: Node) -> Node | None:
    if (root := _root_of(x, 1.0, 0.0)) is None:
        return None
    if node.op == "rsqrt":
        return root.inverse
    norm = make_node("reciprocal", root.inverse)
    if node.op == "sqrt":
        return norm
    logarithm = make_node("mul", make_node("log2", norm), 2)
    return make_node("max", logarithm, math.log2(root.least)) if root.least else logarithm


def _root_of(node: Node, scale: float, epsilon: float) -> _Root | None:
    """rsqrt(node * scale + epsilon) with no square stored, if the node is made of squares."""
    if node.op == "planar_reduce":
        if not node.attributes["squared"] or node.attributes["activation"] or node.attributes["scale"] <= 0:
            return None
        total = node.changed(scale=node.attributes["scale"] * scale)
        return _Root(make_node("mul", *inverse_root(total, epsilon)), epsilon)
    if side := _unsquared(node):
        return _root_of(_stacked_squares([side]), scale, epsilon)
    if node.op in _MOVES:
        inner = _root_of(node.inputs[0], scale, epsilon)
        return inner and _Root(node.changed(reshaped(inner.inverse, node.inputs[0].shape)), inner.least)
    if node.op not in ("add", "mul", "min", "max"):
        return None
    for x, z in (node.inputs, node.inputs[::-1]):
        if (number := scalar_of(z)) is not None:
            return _with_number(node.op, x, number, scale, epsilon) if 0 <= number < math.inf else None
    return _of_two(node, scale, epsilon)


def _with_number(op: str, x: Node, number: float, scale: float, epsilon: float) -> _Root | None:
    if op == "add":
        return _root_of(x, scale, epsilon + number * scale)
    if op == "mul":
        return _root_of(x, scale * number, epsilon) if number else None
    limit = number * scale + epsilon
    if not limit or (inner := _root_of(x, scale, epsilon)) is None:
        return None
    if op == "min":
        return _Root(make_node("max", reshaped(inner.inverse, x.shape), limit**-0.5), min(inner.least, limit))
    return _Root(make_node("min", reshaped(inner.inverse, x.shape), limit**-0.5), max(inner.least, limit))


def _of_two(node: Node, scale: float, epsilon: float) -> _Root | None:
    """A product of sums, as in a cosine, or a sum of terms, as in sqrt(a * a + b * b)."""
    if node.op == "mul" and not epsilon:
        a, b = node.inputs
        first, second = _root_of(a, scale, 0.0), _root_of(b, 1.0, 0.0)
        if first and second:
            product = make_node("mul", reshaped(first.inverse, a.shape), reshaped(second.inverse, b.shape))
            return _Root(product, first.least * second.least)
    if node.op != "add":
        return None
    sides = []
    for term in _terms(node):
        if (number := scalar_of(term)) is not None and number >= 0:
            epsilon += number * scale
        elif term.shape == node.shape and (side := _unsquared(term) or _norm(term)):
            sides.append(side)
        else:
            return None
    return _root_of(_stacked_squares(sides), scale, epsilon) if sides else None


def _norm(node: Node) -> Node | None:
    root = _root_of(node, 1.0, 0.0)
    return make_node("reciprocal", reshaped(root.inverse, node.shape)) if root else None


def _stacked_squares(sides: list[Node]) -> Node:
    """Their sum, along a new last axis."""
    columns = [reshaped(side, (*side.shape, 1)) for side in sides]
    axis = len(sides[0].shape)
    stacked = make_node("concat", *columns, axis=axis) if columns[1:] else columns[0]
    return planar_reduce("sum", stacked, axes=(axis,), squared=True)


def _terms(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        if (term := waiting.pop()).op == "add":
            waiting += term.inputs
        else:
            yield term


@rewrites("reciprocal(reciprocal(x)) or x * 1")
def _undone(x: Node) -> Node:
    return x


RULES = (_summed_squares, _row_times_itself, _root, _undone)
