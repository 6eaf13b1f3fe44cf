"""Comparisons, from a difference and a ramp that is steep enough for every fp16. A table would blur the step at 0.

x > z gives min(relu(x - z) * 2^24, 1).
"""

import numpy as np

from anefw.graph import COMPARISONS, Array, Node, constant, is_known, make_node, rewrites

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
    if node.op in ("greater", "less_equal"):
        distance = _excess(x, z)
    elif node.op in ("less", "greater_equal"):
        distance = _excess(z, x)
    elif _is_tiny(x).any() or _is_tiny(z).any():
        distance = make_node("max", _excess(x, z), _excess(z, x))
    else:
        distance = make_node("abs", make_node("sub", x, z))
    differs = _ramp(distance, is_whole=x.is_whole and z.is_whole)
    return differs if node.op in ("greater", "less", "not_equal") else make_node("sub", 1, differs)


def _excess(x: Node, z: Node) -> Node:
    return make_node("relu", make_node("sub", _held(x, np.ceil), _held(z, np.floor)))


def _is_tiny(x: Node) -> Array:
    return (abs(x.value) < _SMALLEST) & (x.value != 0) if is_known(x) else np.array(False)


def _held(x: Node, rounding: np.ufunc) -> Node:
    """0 is less than 1e-12, which fp16 would make 0. So such a constant is rounded the way that keeps the answer."""
    if not (is_tiny := _is_tiny(x)).any():
        return x
    return constant(np.where(is_tiny, rounding(np.sign(x.value) / 2) * _SMALLEST, x.value))


@rewrites(" or ".join(f"{op}(x)" for op in _WITH_ZERO))
def _with_zero(node: Node, x: Node) -> Node:
    return make_node(_WITH_ZERO[node.op], x, 0)


@rewrites("sign(x)")
def _sign(x: Node) -> Node:
    return make_node("sub", make_node("step", x), make_node("negative", x))


RULES = (_nonzero, _comparison, _with_zero, _sign)
