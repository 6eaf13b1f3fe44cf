"""Keep the guards of logarithms and roots, which fp16 would round to 0.

log(x + 1e-12) gives max(log(relu(x)), -27.6). The guard itself is too small to hold, but its logarithm is not.
"""

import numpy as np

from anefw.graph import OPERATIONS, Node, make_node, rewrites, scalar_of
from anefw_compile.casts import SMALLEST_NORMAL, VANISHES
from anefw_compile.passes.expansions import clip

_FLOAT32_RANGE = 2.0**127
_GUARDED = ("log", "log2", "sqrt", "rsqrt")


def bounded(op: str, x: Node, least: float) -> Node:
    """op(max(x, least)), for an x that is not negative."""
    limit = float(OPERATIONS[op].reference(np.float64(least)))
    return make_node("min" if op == "rsqrt" else "max", make_node(op, x), limit)


@rewrites("min(x, limit) or max(x, limit)")
def _widest_limit(node: Node, x: Node, limit: float) -> Node | None:
    """Exporters write float32's own range for the open side of a clamp."""
    return x if (limit if node.op == "min" else -limit) >= _FLOAT32_RANGE else None


@rewrites("any(max(x, least))")
def _clamped(node: Node, x: Node, least: float) -> Node | None:
    is_too_small = node.op in _GUARDED and 0 < least < SMALLEST_NORMAL
    return bounded(node.op, x if _is_sum_of_squares(x) else make_node("relu", x), least) if is_too_small else None


@rewrites("any(x + guard)")
def _added(node: Node, x: Node, guard: float) -> Node | None:
    """In fp16, x is 0 or larger than the guard. A sum of squares is never stored, and takes its guard in."""
    if node.op in _GUARDED and 0 < guard <= VANISHES and not _is_sum_of_squares(x):
        return make_node(node.op, make_node("max", x, guard))
    return None


@rewrites("log(softmax(x))")
def _log_of_softmax(node: Node, x: Node) -> Node:
    """A probability under 6e-8 would be stored as 0, whose logarithm is lost."""
    axes = (node.inputs[0].attributes["axis"] % len(x.shape),)
    shifted = make_node("sub", x, make_node("reduce_max", x, axes=axes))
    return make_node("sub", shifted, make_node("log", make_node("reduce_sum", make_node("exp", shifted), axes=axes)))


def _is_sum_of_squares(x: Node) -> bool:
    while x.op == "reshape" or (x.op == "mul" and (scalar_of(x.inputs[1]) or 0) > 0):
        x = x.inputs[0]
    return x.op in ("reduce_sum", "reduce_mean") and x.inputs[0].op == "square"


CLAMP_RULES = (clip, _widest_limit)
RULES = (_clamped, _added, _log_of_softmax)
