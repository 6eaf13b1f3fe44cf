"""PyTorch's guard round attention: `select(is_nan(p), 0, p)`, for a softmax p.

Of finite scores, a softmax is NaN only in a row whose mask is -inf throughout. The chip has no NaN, so those rows are
found from the mask. Where there can be none, the guard disappears.
"""

import numpy as np

from anefw import UnsupportedError
from anefw.graph import LAYOUT, Node, ancestors, constant, evaluate_from, is_known, make_node, rewrites, scalar_of

_FINITE = ("input", "conv", "linear", "matmul", "softmax")
"""No mask comes through these."""


@rewrites("select(is_nan(probabilities := softmax(x)), z, probabilities)")
def _guard(probabilities: Node, x: Node, z: Node) -> Node:
    if (masked := _minus_infinity(x)) is None:
        return probabilities
    rank = len(x.shape)
    masked = make_node("reshape", masked, shape=(1,) * (rank - len(masked.shape)) + masked.shape)
    rows = make_node("reduce_min", masked, axes=(probabilities.attributes["axis"] % rank,))
    if not any(one.op == "input" for one in ancestors([rows])):
        rows = constant(evaluate_from(rows, {}))
    return probabilities if is_known(rows) and not rows.value.any() else make_node("select", rows, z, probabilities)


def _minus_infinity(x: Node) -> Node | None:
    """1 where a constant makes x -inf, and 0 elsewhere, in a shape that broadcasts to x's. None if that is nowhere."""
    if is_known(x):
        return constant(np.isneginf(x.value) * 1.0) if np.isneginf(x.value).any() else None
    operands = () if x.op in _FINITE else x.inputs[1:] if x.op == "select" else x.inputs
    found = [_minus_infinity(operand) for operand in operands]
    if not any(found):
        return None
    flags = [one or constant(0.0) for one in found]
    if x.op == "select":
        return x.changed(x.inputs[0], *flags)
    if x.op in LAYOUT:
        return x.changed(*(make_node("broadcast", one, shape=y.shape) for one, y in zip(flags, operands, strict=True)))
    if x.op in ("add", "min"):
        return make_node("max", *flags) if all(found) else found[0] or found[1]
    if (x.op == "sub" and not found[1]) or (x.op in ("mul", "div") and (scalar_of(operands[1]) or 0) > 0):
        return found[0]
    raise UnsupportedError(f"the compiler cannot follow the mask's -inf through {x.name or x.op}")


RULES = (_guard,)
