"""The operations that have no schedule of their own, in terms of those that have."""

import math
from typing import Any

import numpy as np

from anefw import UsageError
from anefw.graph import (
    OPERATIONS,
    REDUCTIONS,
    Node,
    Shape,
    along_axis,
    constant,
    count_along,
    is_known,
    make_node,
    reshaped,
    rewrites,
)
from anefw_compile.casts import to_scalar

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_EPSILON_ERROR = 2.0**-8
"""The share of an epsilon that rounding may take."""
_NEGLIGIBLE_EPSILON = 2.0**-35
"""Under a hundredth of the square of the smallest normal fp16, so no tensor can feel it."""


def planar_reduce(reduction: str, *inputs: Node, axes: Shape, **steps: Any) -> Node:
    return make_node("planar_reduce", *inputs, reduction=reduction, axes=axes, **steps)


def inverse_root(total: Node, epsilon: float) -> tuple[Node, float]:
    """Two factors of rsqrt(total + epsilon), for a total that is a `planar_reduce`.

    Its register holds an epsilon in fp16, which has few digits for 1e-6 and none for 1e-8. So both terms are lifted.
    """
    lift = 1.0
    allowed = max(epsilon * _EPSILON_ERROR, _NEGLIGIBLE_EPSILON)
    while epsilon < 1 and abs(float(np.float16(epsilon * lift**2)) / lift**2 - epsilon) > allowed:
        lift *= 2
    scale = total.attributes["scale"] * lift**2
    return total.changed(scale=scale, epsilon=epsilon * lift**2, activation="rsqrt"), lift


@rewrites("x / z")
def _quotient(x: Node, z: Node) -> Node:
    """The engines cannot divide. A tensor's reciprocal comes from a table."""
    if z.shape or z.op != "constant":
        return make_node("mul", x, make_node("reciprocal", z))
    if z.value.dtype.kind not in "fiub" or not np.isfinite(z.value):
        to_scalar(z.value)  # Refuses it, with the cause.
    if not z.value:
        raise UsageError("cannot divide by zero")
    return make_node("mul", x, constant(to_scalar(1 / float(z.value), f"the reciprocal of {z.value}"), "fp16"))


@rewrites("select(condition, a, b)")
def _select(condition: Node, a: Node, b: Node) -> Node:
    """The condition is 0 or 1."""
    is_constant = condition.op == "constant"
    inverse = constant(1 - condition.value) if is_constant else make_node("sub", 1, condition)
    return make_node("add", _masked(a, condition), _masked(b, inverse))


def _masked(x: Node, mask: Node) -> Node:
    if x.op == mask.op == "constant":
        return constant(np.where(mask.value, x.value, 0))
    return make_node("mul", x, mask)


@rewrites("matmul(a, b)")
def _batches(node: Node, a: Node, b: Node) -> Node | None:
    """Both operands get all the axes of the batch."""
    batch = node.shape[:-2]
    if a.shape[:-2] == b.shape[:-2] == batch:
        return None
    return node.changed(*(_broadcast(one, (*batch, *one.shape[-2:])) for one in (a, b)))


def _broadcast(x: Node, shape: Shape) -> Node:
    return x if x.shape == shape else make_node("broadcast", x, shape=shape)


@rewrites("square(x)")
def _square(x: Node) -> Node:
    return make_node("mul", x, x)


@rewrites("log(x)")
def _log(x: Node) -> Node:
    return make_node("mul", make_node("log2", x), math.log(2))


@rewrites("elu(x)")
def _elu(x: Node, alpha: float) -> Node:
    """exp(x) - 1 would cancel near 0, where it is 2t / (1 - t) for t = tanh(x / 2)."""
    t = make_node("tanh", make_node("mul", make_node("min", x, 0), 0.5))
    below = make_node("div", t, make_node("add", t, -1))
    return make_node("add", make_node("relu", x), make_node("mul", below, -2 * alpha))


@rewrites("selu(x)")
def _selu(x: Node) -> Node:
    return make_node("mul", make_node("elu", x, alpha=_SELU_ALPHA), _SELU_SCALE)


@rewrites("softplus(x)")
def _softplus(x: Node) -> Node:
    """In the form that cannot overflow."""
    falling = make_node("exp", make_node("mul", make_node("abs", x), -1))
    return make_node("add", make_node("relu", x), make_node("log", make_node("add", falling, 1)))


@rewrites("softsign(x)")
def _softsign(x: Node) -> Node:
    return make_node("div", x, make_node("add", make_node("abs", x), 1))


@rewrites("mish(x)")
def _mish(x: Node) -> Node:
    return make_node("mul", x, make_node("tanh", make_node("softplus", x)))


@rewrites("hard_swish(x)")
def _hard_swish(x: Node) -> Node:
    return make_node("mul", x, make_node("mul", make_node("clip", make_node("add", x, 3), low=0, high=6), 1 / 6))


@rewrites("clip(x)")
def clip(x: Node, low: float, high: float) -> Node:
    if low != -math.inf:
        x = make_node("relu", x) if low == 0 else make_node("max", x, low)
    return x if high == math.inf else make_node("min", x, high)


@rewrites(" or ".join(f"{op}(x)" for op in REDUCTIONS))
def _reduction(node: Node, x: Node, axes: Shape) -> Node:
    if node.op == "reduce_mean":
        return planar_reduce("sum", x, axes=axes, scale=1 / count_along(x, axes))
    return planar_reduce(REDUCTIONS[node.op], x, axes=axes)


@rewrites("softmax(x)")
def _softmax(x: Node, axis: int) -> Node:
    axes = (axis % len(x.shape),)
    powers = make_node("exp", make_node("sub", x, make_node("reduce_max", x, axes=axes)))
    return make_node("mul", powers, planar_reduce("sum", powers, axes=axes, activation="reciprocal"))


@rewrites("batch_norm(x, *arrays)")
def batch_norm(x: Node, arrays: tuple[Node, ...], epsilon: float) -> Node:
    """With constants it is one factor and one term, which a layer before it can take in."""
    scale, shift, mean, variance = (reshaped(one, (*one.shape, *(1,) * (len(x.shape) - 2))) for one in arrays)
    if all(map(is_known, arrays)):
        factors = scale.value / np.sqrt(variance.value.astype(np.float64) + epsilon)
        return make_node("add", make_node("mul", x, constant(factors)), constant(shift.value - mean.value * factors))
    factor = make_node("div", scale, make_node("sqrt", make_node("add", variance, epsilon)))
    return make_node("add", make_node("mul", make_node("sub", x, mean), factor), shift)


_NORM = "layer_norm(x, *affine) or rms_norm(x, *affine)"


@rewrites(_NORM)
def _norm(node: Node, x: Node, affine: tuple[Node, ...], axes: Shape, epsilon: float) -> Node:
    """The squares are summed, scaled by 1/n and inverted inside one pass, as Apple's compiler does it.

    So none is ever stored in fp16, which would overflow from 256 on.
    """
    if node.attributes.get("is_relative"):
        x = make_node("div", x, make_node("reduce_max", make_node("abs", x), axes=axes))
    mean = [make_node("reduce_mean", x, axes=axes)] if node.op == "layer_norm" else []
    variance = planar_reduce("sum", x, *mean, axes=axes, squared=True, scale=1 / count_along(x, axes))
    factor, lift = inverse_root(variance, epsilon)
    centred = make_node("sub", x, *mean) if mean else x
    y = make_node("mul", centred, factor) if lift == 1 else make_node("scaled_mul", centred, factor, scale=lift)
    return _scaled_and_shifted(y, affine)


@rewrites(_NORM)
def plain_norm(node: Node, x: Node, affine: tuple[Node, ...], axes: Shape, epsilon: float) -> Node | None:
    """A norm as its formula has it, with each step stored in fp16."""
    if node.attributes.get("is_relative"):
        return None
    x = make_node("sub", x, make_node("reduce_mean", x, axes=axes)) if node.op == "layer_norm" else x
    variance = make_node("add", make_node("reduce_mean", make_node("square", x), axes=axes), epsilon)
    return _scaled_and_shifted(make_node("div", x, make_node("sqrt", variance)), affine)


def _scaled_and_shifted(x: Node, affine: tuple[Node, ...]) -> Node:
    for op, operand in zip(("mul", "add"), affine, strict=False):
        x = make_node(op, x, operand)
    return x


@rewrites("average_pool(x)")
def _average_pool(x: Node, kernel: Shape, stride: Shape, pad: Shape, counts_padding: bool) -> Node:
    """No sample shows the planar engine's average, so it is a depthwise convolution."""
    if kernel == x.shape[2:] and not any(pad):
        return make_node("reduce_mean", x, axes=(2, 3))
    weights = constant(np.full((x.shape[1], 1, *kernel), 1 / math.prod(kernel)))
    mean = make_node("conv", x, weights, groups=x.shape[1], stride=stride, pad=pad)
    ones = np.ones((1, 1, *x.shape[2:]))
    inside = OPERATIONS["average_pool"].reference(ones, kernel=kernel, stride=stride, pad=pad)
    if counts_padding or inside.min() == 1:
        return mean
    return make_node("mul", mean, constant(1 / np.where(inside, inside, 1)))


@rewrites("upsample(x)")
def _upsample(x: Node, factor: Shape, mode: str) -> Node:
    for axis, times in zip((2, 3), factor, strict=True):
        identity = np.eye(x.shape[axis])[None, None]
        x = along_axis(x, OPERATIONS["upsample"].reference(identity, factor=(times, 1), mode=mode)[0, 0], axis)
    return x


RULES = (
    *(_quotient, _select, _batches, _square, _log, _elu, _selu, _softplus, _softsign, _mish, _hard_swish, clip),
    *(_reduction, _softmax, _norm, _average_pool, _upsample),
)
