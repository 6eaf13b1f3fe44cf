"""Recognise the operations that a compiler or an exporter spells out."""

from math import sqrt

from anefw.graph.nodes import Node, make_node
from anefw.graph.passes.algebra import count_along
from anefw.graph.passes.patterns import rewrites
from anefw.graph.table import Shape

_SQUARES = "(total := (reduce_mean(square(x)) or reduce_sum(square(x))))"
_VARIANCE = f"({_SQUARES} * factor + epsilon or {_SQUARES} + epsilon or {_SQUARES} * factor or {_SQUARES})"


@rewrites("(powers := exp(x)) / (total := reduce_sum(powers))")
def _softmax(x: Node, total: Node) -> Node | None:
    axes = total.attributes["axes"]
    return make_node("softmax", x, axis=axes[0]) if len(axes) == 1 else None


@rewrites("softmax(x - (largest := reduce_max(x)))")
def _shifted_softmax(x: Node, largest: Node, axis: int) -> Node | None:
    return make_node("softmax", x, axis=axis) if largest.attributes["axes"] == (axis % len(x.shape),) else None


@rewrites(f"x * rsqrt({_VARIANCE}) or x / sqrt({_VARIANCE})")
def _rms_norm(x: Node, total: Node, factor: float = 1.0, epsilon: float = 0.0) -> Node | None:
    """Any multiple of the mean square will do: with the sum, it is a division by the L2 norm."""
    axes = total.attributes["axes"]
    multiple = factor * count_along(x, axes) if total.op == "reduce_sum" else factor
    if multiple <= 0:
        return None
    norm = make_node("rms_norm", x, axes=axes, epsilon=epsilon / multiple)
    return norm if multiple == 1 else make_node("mul", norm, 1 / sqrt(multiple))


@rewrites("rms_norm(x - (mean := reduce_mean(x)))")
def _layer_norm(x: Node, mean: Node, axes: Shape, epsilon: float, is_relative: bool) -> Node | None:
    is_centred = mean.attributes["axes"] == axes and not is_relative
    return make_node("layer_norm", x, axes=axes, epsilon=epsilon) if is_centred else None


@rewrites("x / ((largest := reduce_max(abs(x))) * sqrt((mean := reduce_mean(square(x / largest))) + epsilon))")
def _relative_norm(x: Node, largest: Node, mean: Node, epsilon: float) -> Node | None:
    """Apple's form."""
    if largest.attributes != mean.attributes:
        return None
    return make_node("rms_norm", x, axes=mean.attributes["axes"], epsilon=epsilon, is_relative=True)


@rewrites("nonzero(condition) * a + is_zero(condition) * b")
def _select(condition: Node, a: Node, b: Node) -> Node:
    return make_node("select", condition, a, b)


@rewrites("min(relu(x) or max(x, 0), 6) or relu(min(x, 6)) or max(min(x, 6), 0)")
def _relu6(x: Node) -> Node:
    return make_node("relu6", x)


@rewrites("clip(x)")
def _clip_as_relu6(node: Node, x: Node) -> Node | None:
    return make_node("relu6", x) if node.attributes == {"low": 0, "high": 6} else None


RULES = (_softmax, _shifted_softmax, _rms_norm, _layer_norm, _relative_norm, _select, _relu6, _clip_as_relu6)
