"""Join steps that one task can take. What lay between them is then neither stored nor rounded."""

from anefw.graph import Node, make_node, rewrites, scalar_of
from anefw_compile.casts import is_normal


@rewrites("relu(total := x + z)", sole=["total"])
def _sum_and_relu(x: Node, z: Node) -> Node:
    return make_node("add_relu", x, z)


@rewrites("(x * first) * second")
def _two_factors(x: Node, first: float, second: float) -> Node:
    return x if first * second == 1 else make_node("mul", x, first * second)


@rewrites("(inner := x * z) * scale or x * (inner := z * scale)", sole=["inner"])
def _product_and_factor(x: Node, z: Node, scale: float) -> Node | None:
    are_tensors = scalar_of(x) is None and scalar_of(z) is None
    return make_node("scaled_mul", x, z, scale=scale) if are_tensors and is_normal(scale) else None


@rewrites("(total := planar_reduce(x)) * factor", sole=["total"])
def _reduction_and_factor(total: Node, factor: float) -> Node | None:
    return None if total.attributes["activation"] else total.changed(scale=total.attributes["scale"] * factor)


RULES = (_sum_and_relu, _two_factors, _product_and_factor, _reduction_and_factor)
