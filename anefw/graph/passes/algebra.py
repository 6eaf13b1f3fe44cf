"""Bring arithmetic and moves into one form, so that other patterns need to know only that one."""

from math import isclose, prod

import numpy as np

from anefw.graph.nodes import Node, constant, make_node
from anefw.graph.passes.patterns import rewrites
from anefw.graph.table import Array, Shape

ROUNDING = float(np.finfo(np.float16).eps) / 2
"""How far a constant may be from its exact value, as a share of it, having been rounded to fp16."""
_FP32_ROUNDING = float(np.finfo(np.float32).eps)


def count_along(x: Node, axes: Shape) -> int:
    return prod(x.shape[axis] for axis in axes)


@rewrites("x + z or x * z")
def _neutral(node: Node, x: Node, z: Array) -> Node | None:
    return x if (z == (0 if node.op == "add" else 1)).all() else None


@rewrites("reshape(x) or transpose(x) or broadcast(x)")
def _idle_move(node: Node, x: Node, order: Shape = ()) -> Node | None:
    return x if x.shape == node.shape and list(order) == sorted(order) else None


@rewrites("reshape(reshape(x))")
def _two_reshapes(x: Node, shape: Shape) -> Node:
    return make_node("reshape", x, shape=shape)


@rewrites("transpose(first := transpose(x))")
def _two_transposes(x: Node, first: Node, order: Shape) -> Node:
    return make_node("transpose", x, order=tuple(first.attributes["order"][axis] for axis in order))


@rewrites("z + x or z * x")
def _constant_last(node: Node, x: Node, z: Node) -> Node | None:
    return node.changed(x, z) if node.inputs == (z, x) and z.op == "constant" and x.op != "constant" else None


@rewrites("x - z")
def _constant_subtracted(x: Node, z: Array) -> Node:
    return make_node("add", x, constant(-z.astype(np.float64)))


@rewrites("x / z")
def _constant_divisor(x: Node, z: Array) -> Node | None:
    return make_node("mul", x, constant(1 / z.astype(np.float64))) if z.all() else None


@rewrites("(x * first) * second")
def _two_factors(x: Node, first: float, second: float) -> Node:
    return x if isclose(first * second, 1, rel_tol=_FP32_ROUNDING) else make_node("mul", x, first * second)


@rewrites("1 / x")
def _reciprocal(x: Node) -> Node:
    return make_node("reciprocal", x)


@rewrites("reciprocal(reciprocal(x))")
def _two_reciprocals(x: Node) -> Node:
    return x


@rewrites("reciprocal(sqrt(x))")
def _inverse_root(x: Node) -> Node:
    return make_node("rsqrt", x)


@rewrites("x * reciprocal(z)")
def _quotient(x: Node, z: Node) -> Node:
    return make_node("div", x, z)


@rewrites("x * x or square(abs(x))")
def _square(x: Node) -> Node:
    return make_node("square", x)


@rewrites("(total := reduce_sum(x)) * share")
def _mean(x: Node, total: Node, share: float) -> Node | None:
    is_mean = isclose(share * count_along(x, total.attributes["axes"]), 1, rel_tol=ROUNDING)
    return make_node("reduce_mean", x, **total.attributes) if is_mean else None


@rewrites("(squares := reduce_mean(square(x))) - square(mean := reduce_mean(x))")
def _variance(x: Node, squares: Node, mean: Node) -> Node | None:
    """As TensorFlow and Flax spell it. In fp16 that difference would cancel."""
    if squares.attributes != mean.attributes:
        return None
    return make_node("reduce_mean", make_node("square", make_node("sub", x, mean)), **mean.attributes)


RULES = (
    _neutral,
    _idle_move,
    _two_reshapes,
    _two_transposes,
    _constant_last,
    _constant_subtracted,
    _constant_divisor,
    _two_factors,
    _reciprocal,
    _two_reciprocals,
    _inverse_root,
    _quotient,
    _square,
    _mean,
    _variance,
)
