"""Activations that a model rounds to codes. The chip holds every tensor in fp16, which is finer than 8 bits.

(quantise(x, s, z) - z) * s    gives    min(max(x, (low - z) * s), (high - z) * s)

The limits stay, since quantisers fold a ReLU into them. Fewer bits, and codes that are used as such, are rounded.
"""

import warnings

import numpy as np

from anefw import UnsupportedError
from anefw.graph import Array, Graph, Node, constant, make_node, rewrite_counting, rewrites

_FINE_STEPS = 255
"""With this many, rounding would take four more tasks, and fp16's own error would flip many a code."""
_ROUNDER = 1536
"""From 1024 to 2048, fp16 has only whole numbers. So adding this rounds any number within ±512."""


def _limited(x: Node, low: Array, high: Array) -> Node:
    floored = make_node("max", x, constant(low)) if low.any() else make_node("relu", x)
    return make_node("min", floored, constant(high))


@rewrites("((codes := quantise(x, scales, zero_points)) - zero_points_back) * scales_back")
def _pair(
    codes: Node, x: Node, scales: Array, zero_points: Array, zero_points_back: Array, scales_back: Array
) -> Node | None:
    low, high = codes.attributes["low"], codes.attributes["high"]
    is_undone = np.array_equal(scales, scales_back) and np.array_equal(zero_points, zero_points_back)
    if not is_undone or high - low < _FINE_STEPS or not (scales > 0).all():
        return None
    message = "quantised activations are clipped but not rounded, so each may differ from the model's by half a step"
    warnings.warn(message, RuntimeWarning, 2)
    return _limited(x, (low - zero_points) * scales, (high - zero_points) * scales)


@rewrites("quantise(x, scales, zero_points)")
def _codes(x: Node, scales: Node, zero_points: Array, low: int, high: int) -> Node:
    if high - low > _FINE_STEPS:
        raise UnsupportedError(f"fp16 cannot round to codes from {low} to {high}")
    steps = _limited(make_node("div", x, scales), low - zero_points, high - zero_points)
    return make_node("add", make_node("add", steps, _ROUNDER), constant(zero_points - _ROUNDER))


def lowered(graph: Graph) -> Graph:
    """The pairs go first, or they would be taken apart."""
    if not any(node.op == "quantise" for node in graph.nodes):
        return graph
    return rewrite_counting(rewrite_counting(graph, _pair)[0], _codes)[0]
