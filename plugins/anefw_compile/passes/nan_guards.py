"""PyTorch's guard round attention: `select(is_nan(p), 0, p)`, for a softmax p.

Of finite scores, a softmax is NaN only in a row whose mask is -inf throughout. The chip has no NaN, so those rows are
found from the mask. Where there can be none, the guard disappears.
"""

import numpy as np

from anefw import UnsupportedError
from anefw.graph import LAYOUT, Node, constant, folded, is_known, make_node, reshaped, rewrites, scalar_of
from anefw_compile.casts import LARGEST

_FINITE = ("input", "conv", "linear", "matmul", "softmax")
"""No mask comes through these."""


@rewrites("select(is_nan(probabilities := softmax(x)), z, probabilities)")
def _guard(probabilities: Node, x: Node, z: Node) -> Node:
    rows = hidden_rows(x, len(x.shape), probabilities.attributes["axis"])
    return make_node("select", rows, z, probabilities) if rows else probabilities


def hidden_rows(x: Node, rank: int, axis: int, *, inputs_are_masks: bool = False) -> Node | None:
    """1 for each row along the axis that is -inf throughout, and else 0, with this many axes. None if there is none.

    In an input that is a mask, all that fp16 cannot hold counts as -inf, since that is how the chip gets it.
    """
    if (masked := _minus_infinity(x, inputs_are_masks)) is None:
        return None
    masked = reshaped(masked, (1,) * (rank - len(masked.shape)) + masked.shape)
    rows = folded(make_node("reduce_min", masked, axes=(axis % rank,)))
    return None if is_known(rows) and not rows.value.any() else rows


def _minus_infinity(x: Node, inputs_are_masks: bool) -> Node | None:
    """1 where a constant makes x -inf, and 0 elsewhere, in a shape that broadcasts to x's. None if that is nowhere."""
    if is_known(x):
        return constant(np.isneginf(x.value) * 1.0) if np.isneginf(x.value).any() else None
    if x.op == "input" and inputs_are_masks and not x.is_whole:
        return make_node("less", x, -LARGEST)
    if x.op in _FINITE:
        operands: tuple[Node, ...] = ()
    elif x.op == "select":
        operands = x.inputs[1:]
    else:
        operands = x.inputs
    # An input that any other arithmetic takes, as in (1 - x) * -1e9, holds no -inf.
    keeps_masks = inputs_are_masks and x.op in (*LAYOUT, "select", "add", "min")
    found = [_minus_infinity(operand, keeps_masks) for operand in operands]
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
