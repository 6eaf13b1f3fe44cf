"""Recognise the operations that a compiler or an exporter spells out."""

from collections.abc import Iterator
from dataclasses import replace
from math import isclose, prod

import numpy as np

from anefw.graph.nodes import Node, constant, is_known, make_node, scalar_of

_ROUNDING = 2e-3
"""How far a factor may be from its exact value, having been rounded to fp16."""


def recognised(node: Node) -> Node:
    for rule in (_tidied, _named_arithmetic, _softmax, _norm, _select):
        if (better := rule(node)) is not None:
            return recognised(
                replace(better, name=node.name)
                if better.inputs and not better.name and better not in node.inputs
                else better
            )
    return node


def either_way(node: Node, op: str) -> Iterator[tuple[Node, Node]]:
    """The inputs of a node of this commutative operation, in both orders."""
    if node.op == op:
        yield node.inputs[0], node.inputs[1]
        yield node.inputs[1], node.inputs[0]


def _tidied(node: Node) -> Node | None:
    """x * 1, x + 0 and moves that move nothing give x. Two reshapes, or two transposes, give one."""
    for op, neutral in (("add", 0), ("mul", 1)):
        for x, other in either_way(node, op):
            if is_known(other) and x.shape == node.shape and (other.value == neutral).all():
                return x
    if node.op not in ("reshape", "transpose", "broadcast"):
        return None
    (x,), order = node.inputs, node.attributes.get("order", ())
    if x.shape == node.shape and list(order) == sorted(order):
        return x
    if node.op == x.op == "reshape":
        return make_node("reshape", x.inputs[0], shape=node.shape)
    if node.op == x.op == "transpose":
        return make_node("transpose", x.inputs[0], order=tuple(x.attributes["order"][axis] for axis in order))
    return None


def _named_arithmetic(node: Node) -> Node | None:
    """x * x gives square(x), x * (1 / z) gives x / z, and sum(x) * (1 / n) gives mean(x)."""
    if node.op == "div" and scalar_of(node.inputs[0]) == 1 and node.inputs[1].shape == node.shape:
        return make_node("reciprocal", node.inputs[1])
    if node.op in ("sub", "div") and is_known(z := node.inputs[1]) and (node.op == "sub" or z.value.all()):
        value = z.value.astype(np.float64)
        return make_node(
            "add" if node.op == "sub" else "mul", node.inputs[0], constant(-value if node.op == "sub" else 1 / value)
        )
    for x, z in either_way(node, "mul"):
        if x is z:
            return make_node("square", x)
        if z.op == "reciprocal":
            return make_node("div", x, z.inputs[0])
        count = prod(x.inputs[0].shape) // prod(x.shape) if x.op == "reduce_sum" and x.shape == node.shape else 0
        if isclose((scalar_of(z) or 0) * count, 1, rel_tol=_ROUNDING):
            return make_node("reduce_mean", x.inputs[0], **x.attributes)
    return None


def _reduced_from(node: Node, op: str, source: Node) -> tuple[int, ...] | None:
    """The axes, if the node is this reduction of the source."""
    return node.attributes["axes"] if node.op == op and node.inputs[0] is source else None


def _softmax(node: Node) -> Node | None:
    """e / sum(e), for e = exp(x - max(x))."""
    if node.op != "div" or node.inputs[0].op != "exp":
        return None
    powers, total = node.inputs
    axes, x = _reduced_from(total, "reduce_sum", powers), powers.inputs[0]
    if axes is None or len(axes) != 1:
        return None
    if x.op == "sub" and _reduced_from(x.inputs[1], "reduce_max", x.inputs[0]) == axes:
        x = x.inputs[0]
    return make_node("softmax", x, axis=axes[0])


def _norm(node: Node) -> Node | None:
    """x / sqrt(mean(square(x)) + epsilon) is an RMS norm, and a layer norm if x is a difference from its mean."""
    pairs = [(x, z.inputs[0]) for x, z in either_way(node, "mul") if z.op == "rsqrt"]
    if node.op == "div":
        x, divisor = node.inputs
        pairs += [(x, divisor.inputs[0])] if divisor.op == "sqrt" else []
        for root, largest in either_way(divisor, "mul"):
            if root.op == "sqrt" and (found := _relative_norm(x, root.inputs[0], largest)):
                return found
    for x, variance in pairs:
        squared, axes, epsilon = _mean_square(variance)
        if squared is not x:
            continue
        if x.op == "sub" and _reduced_from(x.inputs[1], "reduce_mean", x.inputs[0]) == axes:
            return make_node("layer_norm", x.inputs[0], axes=axes, epsilon=epsilon)
        return make_node("rms_norm", x, axes=axes, epsilon=epsilon)
    return None


def _relative_norm(x: Node, variance: Node, largest: Node) -> Node | None:
    """Apple's form: x / (m * sqrt(mean(square(x / m)) + epsilon)), for m = max(abs(x))."""
    scaled, axes, epsilon = _mean_square(variance)
    is_scaled = scaled is not None and scaled.op == "div" and scaled.inputs == (x, largest)
    if not is_scaled or largest.op != "reduce_max" or largest.attributes["axes"] != axes:
        return None
    is_largest = largest.inputs[0].op == "abs" and largest.inputs[0].inputs[0] is x
    return make_node("rms_norm", x, axes=axes, epsilon=epsilon, is_relative=True) if is_largest else None


def _mean_square(node: Node) -> tuple[Node | None, tuple[int, ...], float]:
    """Of mean(square(x)) + epsilon: x, the axes and epsilon."""
    sums = [(mean, number) for mean, z in either_way(node, "add") if (number := scalar_of(z)) is not None]
    mean, epsilon = sums[0] if sums else (node, 0.0)
    if mean.op == "reduce_mean" and mean.inputs[0].op == "square":
        return mean.inputs[0].inputs[0], mean.attributes["axes"], epsilon
    return None, (), 0.0


def _select(node: Node) -> Node | None:
    """nonzero(c) * a + is_zero(c) * b."""
    for first, second in either_way(node, "add"):
        for if_set, a in either_way(first, "mul"):
            for if_clear, b in either_way(second, "mul"):
                if (if_set.op, if_clear.op) == ("nonzero", "is_zero") and if_set.inputs == if_clear.inputs:
                    return make_node("select", if_set.inputs[0], a, b)
    return None
