"""Compute GELU and SiLU as x times a gate.

A table of the function itself is coarsest near 0, where most values lie and the function is small: GELU's is 9% off
at 0.1. The gate is near 1/2 there, and almost straight.
"""

from anefw.graph import Node, make_node, rewrites

_GATES = {"gelu": "normal_cdf", "gelu_tanh": "tanh_gate", "silu": "sigmoid"}


@rewrites("gelu(x) or gelu_tanh(x) or silu(x)")
def _gated(node: Node, x: Node) -> Node:
    return make_node("mul", x, make_node(_GATES[node.op], x))


RULES = (_gated,)
