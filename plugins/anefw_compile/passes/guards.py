"""Keep the guards of logarithms and roots, which fp16 would round to 0.

log2(x + 1e-12) gives max(log2(relu(x)), -39.9). The guard itself is too small to hold, but its logarithm is not.
"""

import numpy as np

from anefw.graph import OPERATIONS, Node, make_node, rewrites
from anefw_compile.casts import SMALLEST_NORMAL, VANISHES
from anefw_compile.passes.expansions import clip

_FLOAT32_RANGE = 2.0**127
_GUARDED = ("log2", "sqrt", "rsqrt")


@rewrites("min(x, limit) or max(x, limit)")
def _widest_limit(node: Node, x: Node, limit: float) -> Node | None:
    """Exporters write float32's own range for the open side of a clamp."""
    return x if (limit if node.op == "min" else -limit) >= _FLOAT32_RANGE else None


@rewrites("any(max(x, least))")
def _clamped(node: Node, x: Node, least: float) -> Node | None:
    if node.op not in _GUARDED or not 0 < least < SMALLEST_NORMAL:
        return None
    limit = float(OPERATIONS[node.op].reference(np.float64(least)))
    return make_node("min" if node.op == "rsqrt" else "max", make_node(node.op, make_node("relu", x)), limit)


@rewrites("any(x + guard)")
def _added(node: Node, x: Node, guard: float) -> Node | None:
    """In fp16, x is 0 or larger than the guard."""
    if node.op in _GUARDED and 0 < guard <= VANISHES:
        return make_node(node.op, make_node("max", x, guard))
    return None


CLAMP_RULES = (clip, _widest_limit)
RULES = (_clamped, _added)
