"""Comparisons, from a difference and a ramp that is steep enough for every fp16. A table would blur the step at 0.

x > z gives min(relu(x - z) * 2^24, 1).
"""

import numpy as np

from anefw.graph import COMPARISONS, Node, constant, is_known, make_node, rewrites

_HALF_LIFT = 2.0**12
"""Applied twice, it takes fp16's smallest number to 1."""
_SMALLEST = _HALF_LIFT**-2
_WITH_ZERO = {
    "step": "greater",
    "is_zero": "equal",
    "negative": "less",
    "not_negative": "greater_equal",
    "not_positive": "less_equal",
}


def _ramp(x: Node, *, is_whole: bool) -> Node:
    """1 for any x above 0. None is below."""
    y = make_node("min", x, 1)
    for _ in range(0 if is_whole else 2):
        y = make_node("min", make_node("mul", y, _HALF_LIFT), 1)
    return y


@rewrites("nonzero(x)")
def _nonzero(x: Node) -> Node:
    return _ramp(make_node("abs", x), is_whole=x.is_whole)


@rewrites(" or ".join(f"{op}(x, z)" for op in (*COMPARISONS, "not_equal")))
def _comparison(node: Node, x: Node, z: Node) -> Node:
    is_whole = x.is_whole and z.is_whole
    if node.op in ("equal", "not_equal"):
        distance = make_node("abs", make_node("sub", _held(x, 0), _held(z, 0)))
    else:
        larger, smaller = (x, z) if node.op in ("greater", "less_equal") else (z, x)
        distance = make_node("relu", make_node("sub", _held(larger, 1), _held(smaller, -1)))
    differs = _ramp(distance, is_whole=is_whole)
    return differs if node.op in ("greater", "less", "not_equal") else make_node("sub", 1, differs)


def _held(x: Node, side: int) -> Node:
    """0 is less than 1e-12, which fp16 would round to 0. So such a constant goes up, down, or for 0 outward."""
    if not is_known(x) or not (is_tiny := (abs(x.value) < _SMALLEST) & (x.value != 0)).any():
        return x
    signs = np.sign(x.value)
    return constant(np.where(is_tiny, signs * _SMALLEST * (signs != -side), x.value))


@rewrites(" or ".join(f"{op}(x)" for op in _WITH_ZERO))
def _with_zero(node: Node, x: Node) -> Node:
    return make_node(_WITH_ZERO[node.op], x, 0)


@rewrites("sign(x)")
def _sign(x: Node) -> Node:
    return make_node("sub", make_node("step", x), make_node("negative", x))


RULES = (_nonzero, _comparison, _with_zero, _sign)
