"""Name an activation that is spelled out, by what it computes.

`x * (erf(x / 1.414) + 1) * 0.5` depends only on x, so it is a curve. Drawn at some thousand points it lies on GELU's,
however its terms were ordered. It may miss that curve only by what the rounding of its own constants can explain, so
`exp(x) + 1e-9` is never taken for `exp(x)`.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from anefw.graph.nodes import Node, make_node, scalar_of
from anefw.graph.operations import ELEMENTWISE
from anefw.graph.passes.algebra import ROUNDING
from anefw.graph.table import OPERATIONS, Array

_MAGNITUDES = np.concatenate([np.geomspace(1e-8, 1e6, 140), np.linspace(0, 12, 400)])
_POINTS = np.concatenate([-_MAGNITUDES, _MAGNITUDES])
_NAMED = ("gelu", "gelu_tanh", "hard_swish", "exp", "log", "elu", "selu", "softplus", "softsign", "mish")
_FLOAT64_NOISE = 4 * float(np.finfo(np.float64).eps)
_EXACT_BITS = 4
"""A constant with no more significant bits than this, such as 0.5, 1 or 6, is meant as it stands."""
_MAY_OVERFLOW = _POINTS > 300
"""Where a spelling such as log(1 + exp(x)) may overflow float64, though its function does not."""
_MOST_SLACK = 4e-3
"""Absolute where the function is within ±1, and relative beyond. exp with log2(e) in fp16 needs 2.4e-3."""
_LARGEST = float(np.finfo(np.float16).max)
_LONGEST = 16
"""In operations."""


@dataclass(frozen=True)
class _Curve:
    values: Array
    slack: Array
    """How far each value could move if the constants were not rounded."""


class Curves:
    def __init__(self) -> None:
        self._curves: dict[Node, dict[Node, _Curve]] = {}

    def named(self, node: Node, _: Counter[Node]) -> Node:
        with np.errstate(all="ignore"):
            for root, curve in self._through(node).items():
                is_spelled_out = any(source is not root and scalar_of(source) is None for source in node.inputs)
                if name := is_spelled_out and _name_of(curve):
                    return make_node(name, root)
        return node

    def _through(self, node: Node) -> dict[Node, _Curve]:
        """For each earlier node that this one is a function of alone, that function."""
        if node.op not in ELEMENTWISE:
            return {}
        if node not in self._curves:
            identity = _Curve(_POINTS, np.zeros(()))
            tensors = {one: self._through(one) | {one: identity} for one in node.inputs if scalar_of(one) is None}
            shared = [root for root in next(iter(tensors.values()), ()) if all(root in one for one in tensors.values())]
            self._curves[node] = {
                root: _applied(node, [tensors[one][root] if one in tensors else _number(one) for one in node.inputs])
                for root in shared[-_LONGEST:]
                if root.shape == node.shape
            }
        return self._curves[node]


def _number(node: Node) -> _Curve:
    value = float(node.value.flat[0])
    is_exact = not math.isfinite(value) or math.ldexp(math.frexp(value)[0], _EXACT_BITS).is_integer()
    return _Curve(np.asarray(value), np.asarray(0.0 if is_exact else abs(value) * ROUNDING))


def _applied(node: Node, inputs: list[_Curve]) -> _Curve:
    def compute(moved: int = 0, step: Array | float = 0.0) -> Array:
        arrays = (one.values + step if position == moved else one.values for position, one in enumerate(inputs))
        return OPERATIONS[node.op].reference(*arrays, **node.attributes)

    values = compute()
    slack = abs(values) * _FLOAT64_NOISE + np.finfo(np.float64).tiny
    for position, one in enumerate(inputs):
        # A condition is exact. The least step from 0 would take the other branch, and excuse any difference.
        if one.slack.any() and (node.op, position) != ("select", 0):
            slack = slack + np.fmax(*(abs(compute(position, step) - values) for step in (-one.slack, one.slack)))
    return _Curve(values, np.nan_to_num(slack, nan=0.0, posinf=0.0))


@cache
def _known(name: str) -> Array:
    return OPERATIONS[name].reference(_POINTS)


def _is_near(values: Array, known: Array) -> Array:
    """Where a spelling cancels, as x - x does, its slack is vast, and it would pass for any function."""
    values, known = values.clip(-_LARGEST, _LARGEST), known.clip(-_LARGEST, _LARGEST)
    return np.asarray(abs(values - known) <= _MOST_SLACK * np.maximum(abs(known), 1))


def _name_of(curve: _Curve) -> str | None:
    has_overflowed = _MAY_OVERFLOW & ~np.isfinite(curve.values)
    for name in _NAMED:
        known = _known(name)
        is_same = (curve.values == known) | (np.isnan(curve.values) & np.isnan(known))
        is_explained = (abs(curve.values - known) <= curve.slack) & _is_near(curve.values, known)
        if (is_same | has_overflowed | is_explained).all():
            return name
    return None
