"""Scale constants by powers of two, which costs no digits, and undo that in the same task.

The accumulator is fixed point: it drops products below 2^-16, and overflows at 32768. So small weights are lifted,
as far as leaves room for large inputs, and the task scales its sums back down.
"""

import math

import numpy as np

from anefw.graph import Array, Node, constant, is_known, make_node, rewrites
from anefw_compile.casts import LARGEST, SMALLEST_NORMAL, is_normal

_MEAN_WEIGHT = 0.25
"""Weights are lifted until their mean magnitude is this. Products with inputs of 0.01 then keep eight bits."""
_WEIGHT_SUM = 16.0
"""But one output's add up to no more than this, so that no sum of inputs below 2048 can overflow."""
_WEIGHT_NORM = 2.0
"""Many weights of mixed signs go on up to this L2 norm. No sum then overflows while the inputs' norm is below 16384."""
_LARGEST_BIAS = 1024.0
"""A lifted bias takes no more of the accumulator's room than this."""
LARGEST_START = 16384.0
"""A sum starts at its bias. A larger one is scaled down, to leave half of the accumulator's room for the products."""
WIDEST_SHIFT = round(-math.log2(SMALLEST_NORMAL))
"""The scale that undoes a shift is fp16 too."""


def room(peak: float, limit: float) -> int:
    """The largest shift that keeps `peak` within `limit`."""
    return math.floor(math.log2(limit / peak)) if 0 < peak < math.inf else WIDEST_SHIFT


def _lift(rows: Array) -> int:
    """How far these weights can go up. Each row has those of one output."""
    total = float(abs(rows).sum(-1, dtype=np.float64).max())
    signed_total = float(abs(rows.sum(-1, dtype=np.float64)).max())
    norm = math.sqrt(np.einsum("...i,...i", rows, rows, dtype=np.float64).max())
    safe = max(room(total, _WEIGHT_SUM), min(room(norm, _WEIGHT_NORM), room(signed_total, _WEIGHT_SUM)))
    return min(safe, room(total / rows.shape[-1], _MEAN_WEIGHT))


def _shift(rows: Array, bias: float = 0.0) -> int:
    """Up for small weights, down for those that fp16 cannot hold and for a large bias, and else 0."""
    lift = min(_lift(rows), room(bias, _LARGEST_BIAS))
    fit = min(room(max(float(rows.max()), -float(rows.min())), LARGEST), room(bias, LARGEST_START))
    return int(np.clip(min(max(lift, 0), fit), -WIDEST_SHIFT, WIDEST_SHIFT))


@rewrites("conv(x, *arrays) or linear(x, *arrays)")
def _layer(node: Node, x: Node, arrays: tuple[Node, ...], scale: float) -> Node | None:
    if scale != 1 or not all(map(is_known, arrays)):
        return None
    weights, *biases = (array.value for array in arrays)
    shift = _shift(weights.reshape(len(weights), -1), float(abs(biases[0]).max()) if biases else 0)
    shifted = (constant(np.ldexp(array.value, shift)) for array in arrays)
    return node.changed(x, *shifted, scale=2.0**-shift) if shift else None


@rewrites("matmul(a, b)")
def _product(node: Node, a: Node, b: Node, pre_scale: float, scale: float) -> Node | None:
    """Of a constant and a tensor, for which there is no `linear`."""
    position = next((position for position, one in enumerate((a, b)) if is_known(one)), None)
    if position is None:
        return None
    weights = node.inputs[position].value
    shift = _shift(weights if position == 0 else weights.swapaxes(-1, -2)) if pre_scale == 1 else 0
    if not shift or not is_normal(scale * 2.0**-shift):
        return None
    shifted = constant(np.ldexp(weights, shift))
    return node.changed(*((shifted, b) if position == 0 else (a, shifted)), scale=scale * 2.0**-shift)


@rewrites("matmul(shares := softmax(x), b) or matmul(reshape(shares := softmax(x)), b)")
def _probabilities(node: Node, b: Node, pre_scale: float, scale: float) -> Node | None:
    """Attention's weights add up to 1, and over a thousand tokens most of their products would be too small."""
    lift = 2.0 ** min(room(1, _WEIGHT_SUM), room(1 / b.shape[-2], _MEAN_WEIGHT))
    return node.changed(pre_scale=lift, scale=scale / lift) if pre_scale == 1 and lift > 1 else None


@rewrites("x * factors")
def _factors(x: Node, factors: Array) -> Node | None:
    peak = float(abs(factors).max())
    if not 0 < peak < math.inf or is_normal(peak):
        return None
    shift = int(np.clip(room(peak, 1), -WIDEST_SHIFT, WIDEST_SHIFT))
    return make_node("scaled_mul", x, constant(np.ldexp(factors, shift)), scale=2.0**-shift)


PRODUCT_RULES = (_product, _probabilities)
"""These need to see the operands before they are broadcast and expanded."""
RULES = (_layer, _factors)
