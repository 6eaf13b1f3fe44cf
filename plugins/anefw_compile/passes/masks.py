"""Bring attention masks into fp16's range.

A mask adds -1e9, -inf or the like to the scores that a softmax must ignore, and -20000 does that as well. A constant
counts as a mask only if all that it enters ends in a softmax. Any other that fp16 cannot hold is scaled or refused.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anefw.graph import (
    LAYOUT,
    Array,
    Graph,
    Node,
    ancestors,
    constant,
    is_known,
    make_node,
    rewrite_counting,
    scalar_of,
)
from anefw_compile.casts import LARGEST
from anefw_compile.passes import mask_terms

_SATURATING = ("softmax", "exp", "sigmoid")
"""Each gives 0 for any very low input."""
_MASKED, _STEP = -16384.0, 100.0
"""Each doubling beyond the first takes a step down. So a lower mask still loses to a higher one, as in a row that is
masked whole, and two masks and a score add up without overflow."""
_LOWEST_OCTAVE = 120
"""For -inf. float32's lowest number has 114."""
_ABSORBING = -(2.0**29)
"""Beside a mask this low, such as -1e9, float32 rounds every score within ±32 to 0."""
_MASK_OF_ATTENTION = 3
_LEAST_FACTOR = 1 / 16
"""Scores may be scaled after a mask from the host is added. This leaves it at -1024."""


def clamped(graph: Graph) -> Graph:
    graph, _ = rewrite_counting(graph, mask_terms.factor_rule(-LARGEST))
    scores = _scores(graph)
    # A row of -inf has no softmax, and is left as it is.
    absorbing, infinite = _compressed(np.array([_ABSORBING, -np.inf])).tolist()
    true_lowest, lowest = mask_terms.LowestConstants(ignored=-np.inf), mask_terms.LowestConstants(ignored=infinite)

    def clamp(old: Node, node: Node) -> Node:
        if node.op == "softmax" and not is_known(node.inputs[0]):
            is_absorbing = true_lowest(old.inputs[0]) <= _ABSORBING
            return mask_terms.with_rows_lifted(node, lowest, absorbing if is_absorbing else -np.inf)
        if old not in scores or not any(map(_is_mask, node.inputs)):
            return node
        if node.op == "mul" and not _is_whole(next(one for one in node.inputs if not _is_mask(one))):
            doubt = "it is taken for a mask, whose other factor must be 0 or 1"
            warnings.warn(
                f"{node.name}: a factor of -{LARGEST:.0f} or lower leads to a softmax; {doubt}", RuntimeWarning, 2
            )
        inputs = (constant(_compressed(one.value)) if _is_mask(one) else one for one in node.inputs)
        return replace(node, inputs=tuple(inputs))

    return graph.rewrite(clamp)


def held_by_host(graph: Graph, results: Sequence[Node]) -> dict[Node, Node]:
    """For each of the host's results that is a mask, a node that brings it into fp16's range."""
    scores = _scores(graph)
    masks = [node for node in results if node in scores and any(map(_is_mask, ancestors([node])))]
    return {node: make_node("max", node, _MASKED, name=node.name) for node in masks}


def whose_value_matters(graph: Graph) -> list[Node]:
    """The nodes that put a mask on a tensor which ends in no softmax, as on scores before an argmax."""
    scores = _scores(graph)
    masking = (node for node in graph.nodes if node.op in ("select", "add") and node not in scores)
    return [node for node in masking if any(_is_mask(one) and one.value.min() <= _ABSORBING for one in node.inputs)]


def _compressed(values: Array) -> Array:
    octaves = np.log2(np.maximum(values / _MASKED, 1)).clip(0, _LOWEST_OCTAVE)
    return np.where(values < _MASKED, _MASKED - _STEP * octaves, values)


def _is_mask(node: Node) -> bool:
    return is_known(node) and bool(node.value.min() <= -LARGEST)


def _is_whole(node: Node) -> bool:
    """Whether it is made of whole numbers alone, as the switch of a mask is."""
    return all(one.is_whole for one in ancestors([node]) if one.op == "input")


def _scores(graph: Graph) -> set[Node]:
    """The nodes in which one very low value is as good as any other."""
    exact = set(graph.outputs.values())
    for node in reversed(graph.nodes):
        exact.update(
            node.inputs[position] for position in range(len(node.inputs)) if not _passes(node, position, exact)
        )
    return set(graph.nodes) - exact


def _passes(node: Node, position: int, exact: set[Node]) -> bool:
    """Whether the node does the same with any very low value of this input."""
    if node.op in _SATURATING or (node.op, position) == ("attention", _MASK_OF_ATTENTION):
        return True
    if node in exact:
        return False
    if node.op == "mul":
        return (scalar_of(node.inputs[1 - position]) or 0) >= _LEAST_FACTOR
    if node.op == "select":
        return position > 0
    if node.op == "sub":
        # A softmax over several axes is spelled out, and takes the largest score off the others.
        return position == 0 or (node.inputs[1].op, node.inputs[1].inputs) == ("reduce_max", node.inputs[:1])
    return node.op in LAYOUT or node.op in ("add", "min", "max", "reduce_max")
