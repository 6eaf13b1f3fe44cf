"""Try a lowered graph on real inputs, with each tensor stored in fp16, to see whether that can hold it."""

from collections.abc import Mapping

import numpy as np

from anefw.graph import Array, Fault, Graph, Node, refusal
from anefw_compile.casts import LARGEST

HARMLESS_ERROR = 0.01
"""Of an output's size. Overflow that does less than this does no harm, as before a tanh."""


def rehearse(lowered: Graph, samples: Mapping[str, Array], exact: Mapping[str, Array]) -> float:
    """The error of the worst output. Raise `UnsupportedError` with the nodes that overflow, if that does harm."""
    overflows: list[Fault] = []

    def stored(node: Node, value: Array) -> Array:
        if node.op == "constant":
            return value
        if node.op == "reciprocal":  # Its table gives 0 for infinity, and so the norm of zeros is right.
            value = np.where(abs(value) <= 1 / LARGEST, 0, value)
        if not _is_large_near_zero(node) and (peak := float(np.nanmax(abs(value.astype(float)), initial=0))) > LARGEST:
            cause = f"on the given inputs it reaches {peak:.3g}, which fp16 cannot hold"
            operator = (node.origin.node if node.origin else node).op
            overflows.append(Fault(node=node.name, operator=operator, cause=cause))
        return value.astype(float).clip(-LARGEST, LARGEST).astype(np.float16)

    error = _error(lowered.evaluate(samples, stored), exact)
    if error > HARMLESS_ERROR and overflows:
        # Rounding alone may be what spoils it, which is for `precision` to explain.
        unbounded = _error(lowered.evaluate(samples, _rounded), exact)
        if not error <= 2 * unbounded < np.inf:
            raise refusal(overflows)
    return error


def _is_large_near_zero(node: Node) -> bool:
    """A logarithm, or the inverse of a norm. If it is infinite, it is the model's tensor that is too small."""
    return node.op == "log2" or (node.op == "planar_reduce" and node.attributes["activation"] == "rsqrt")


def _rounded(node: Node, value: Array) -> Array:
    return value if node.op == "constant" else np.where(abs(value) > LARGEST, value, value.astype(np.float16))


def _error(found: Mapping[str, Array], exact: Mapping[str, Array]) -> float:
    errors = []
    for name, true in exact.items():
        is_defined = np.isfinite(true)
        difference = np.linalg.norm((found[name].astype(float) - true)[is_defined])
        errors.append(difference / np.linalg.norm(true[is_defined]) if difference else 0.0)
    return float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max())
