"""Take the logarithm of a probability or a power without storing that, since fp16 has nothing below 6e-8.

log(sigmoid(x)) gives -softplus(-x), and log(max(softmax(x), 1e-12)) gives max(x - logsumexp(x), -27.6).
"""

import math

from anefw.graph import Node, count_along, make_node, rewrites, scalar_of
from anefw_compile.casts import LARGEST, SMALLEST_NORMAL
from anefw_compile.passes.scaling import room

_LARGE_FACTOR = 256.0
"""Times this, a value of the same size overflows."""


@rewrites("log(x)")
def _of_a_power(x: Node) -> Node | None:
    return _logarithm(x)


@rewrites("log(total := reduce_sum(exp(x - reduce_max(x))))")
def _of_a_long_sum(x: Node, total: Node) -> Node | None:
    """A flat softmax over a large vocabulary sums more ones than fp16 holds, so a share of the sum is stored."""
    share = 2.0 ** room(count_along(x, total.attributes["axes"]), LARGEST)
    if share >= 1:
        return None
    return make_node("add", make_node("log", make_node("mul", total, share)), -math.log(share))


@rewrites("log(x * factor + term)")
def _of_a_large_multiple(x: Node, factor: float, term: float) -> Node | None:
    """Audio models compress a spectrum as log(1 + 2^20 x). As much of the factor goes outside as the term can bear."""
    if not (_LARGE_FACTOR <= factor < math.inf and 0 < term < math.inf):
        return None
    outside = 2.0 ** min(room(1, factor), room(SMALLEST_NORMAL, term))
    if outside <= 1:
        return None
    inner = make_node("add", make_node("mul", x, factor / outside), term / outside)
    return make_node("add", make_node("log", inner), math.log(outside))


@rewrites("elu(x) + 1")
def _shifted_elu(node: Node, x: Node) -> Node | None:
    """Linear attention's features. The 1 would cancel what ELU took off."""
    is_plain = all(source.attributes["alpha"] == 1 for source in node.inputs if source.op == "elu")
    return make_node("add", make_node("relu", x), make_node("exp", make_node("min", x, 0))) if is_plain else None


def _logarithm(node: Node) -> Node | None:
    if node.op == "exp":
        return node.inputs[0]
    if node.op == "sigmoid":
        return make_node("mul", make_node("softplus", make_node("mul", node.inputs[0], -1)), -1)
    if node.op == "sub" and scalar_of(node.inputs[0]) == 1 and node.inputs[1].op == "sigmoid":
        return make_node("mul", make_node("softplus", *node.inputs[1].inputs), -1)
    if node.op == "softmax":
        (x,), axes = node.inputs, (node.attributes["axis"] % len(node.shape),)
        shifted = make_node("sub", x, make_node("reduce_max", x, axes=axes))
        total = make_node("reduce_sum", make_node("exp", shifted), axes=axes)
        return make_node("sub", shifted, make_node("log", total))
    number = scalar_of(node.inputs[1]) if node.op in ("add", "mul", "min", "max") else None
    if number is None or not 0 < number < math.inf or (inner := _logarithm(node.inputs[0])) is None:
        return None
    other = math.log(number)
    if node.op != "add":
        return make_node("add" if node.op == "mul" else node.op, inner, other)
    distance = make_node("mul", make_node("abs", make_node("add", inner, -other)), -1)
    return make_node("add", make_node("max", inner, other), make_node("softplus", distance))


RULES = (_of_a_power, _of_a_long_sum, _of_a_large_multiple, _shifted_elu)
