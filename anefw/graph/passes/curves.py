"""Name an activation that is spelled out, by what it computes.

`x * (erf(x / 1.414) + 1) * 0.5` depends only on x, so it is a curve. Drawn at some thousand points it lies on GELU's,
however its terms were ordered.
"""

import numpy as np

from anefw.graph.nodes import Node, make_node, scalar_of
from anefw.graph.operations import ELEMENTWISE, OPERATIONS, Array

_LARGEST = 65504.0
_FAR = np.geomspace(10, _LARGEST, 64)
_POINTS = np.concatenate([-_FAR, np.linspace(-10, 10, 1001), _FAR])
_NAMED = ("gelu", "hard_swish", "exp", "log", "elu", "selu", "softplus", "softsign", "mish")
_TOLERANCE = 4e-3
"""Of the value, or of `_SMALL`. It lets in factors that were rounded to fp16, and GELU's approximation by tanh."""
_SMALL = 0.15
_LONGEST = 16
"""In operations."""


class Curves:
    def __init__(self) -> None:
        self._curves: dict[Node, dict[Node, Array]] = {}
        """For a node, and each earlier one that it is a function of alone, its values at the points."""
        with np.errstate(all="ignore"):
            self._known = {name: OPERATIONS[name].reference(_POINTS).clip(-_LARGEST, _LARGEST) for name in _NAMED}

    def named(self, node: Node) -> Node:
        if node.op not in ELEMENTWISE or node in self._curves:
            return node
        tensors = [source for source in node.inputs if scalar_of(source) is None]
        each = [{**self._curves.get(source, {}), source: _POINTS} for source in tensors]
        roots = [root for root in each[0] if all(root in other for other in each)][-_LONGEST:] if each else []
        curves = self._curves[node] = {}
        for root in (root for root in roots if root.shape == node.shape):
            values = (each[tensors.index(one)][root] if one in tensors else scalar_of(one) for one in node.inputs)
            with np.errstate(all="ignore"):
                curves[root] = OPERATIONS[node.op].reference(*values, **node.attributes)
                is_spelled_out = any(source is not root for source in tensors)
                name = is_spelled_out and self._name_of(curves[root].clip(-_LARGEST, _LARGEST))
            if name:
                return self.named(make_node(name, root, name=node.name))
        return node

    def _name_of(self, curve: Array) -> str | None:
        for name, known in self._known.items():
            is_near = abs(curve - known) <= _TOLERANCE * np.maximum(abs(known), _SMALL)
            if (is_near | np.isnan(known) & np.isnan(curve)).all():
                return name
        return None
