"""Rearrange the sum of scores and masks, so that a mask that is brought into fp16's range does what the true one did.

A factor goes on the mask before that: (x + -1e9) * 0.001 gives x * 0.001 + -1e6. And a row that is masked whole is
lifted by its mask's largest value, since beside -16384 fp16 rounds its scores to multiples of 16.
"""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from anefw.graph import LAYOUT, Node, Rule, ancestors, constant, folded, is_known, make_node, rewrites

_HOMOGENEOUS = (*LAYOUT, "add", "sub", "min", "max", "select", "reduce_max")
"""A positive factor on the result may go on the values instead."""
_COARSE = -2048.0
"""Beside this or less, fp16 holds no fractions."""


class LowestConstants:
    """For each node, the lowest constant that may be its value or a term of it. One value can be left out."""

    def __init__(self, ignored: float = 0.0) -> None:
        self._ignored = ignored
        self._found: dict[Node, float] = {}

    def __call__(self, node: Node) -> float:
        if is_known(node):
            return float(np.min(node.value, initial=0, where=node.value != self._ignored))
        if node not in self._found:
            for one in ancestors([node], self._found):
                self._found[one] = min(map(self, _carriers(one)), default=0.0)
        return self._found[node]


def _carriers(node: Node) -> tuple[Node, ...]:
    """The inputs through which a mask may come. In a product it is the constant, which the other factor switches."""
    if node.op == "mul":
        return node.inputs[1:] if is_known(node.inputs[1]) else ()
    if node.op in ("sub", "select"):
        return node.inputs[:1] if node.op == "sub" else node.inputs[1:]
    return node.inputs if node.op in _HOMOGENEOUS else ()


def factor_rule(highest_mask: float) -> Rule:
    lowest = LowestConstants()

    @rewrites("x * factor")
    def on_the_terms(x: Node, factor: float) -> Node | None:
        if not 0 < factor < np.inf or lowest(x) > highest_mask:
            return None
        if is_known(x):
            return _times(x, factor)
        # A condition stays as it is, and so does the switch in a product.
        kept = int(x.op in ("select", "mul"))
        return x.changed(*x.inputs[:kept], *(_times(one, factor) for one in x.inputs[kept:]))

    return on_the_terms


def _times(x: Node, factor: float) -> Node:
    return constant(x.value.astype(np.float64) * factor) if is_known(x) else make_node("mul", x, factor)


def with_rows_lifted(softmax: Node, lowest: LowestConstants, absorbing: float) -> Node:
    """A mask of `absorbing` or less stands for one beside which float32 loses the scores, so all keys weigh alike."""
    scores, axis = softmax.inputs[0], softmax.attributes["axis"] % len(softmax.shape) - len(softmax.shape)
    if scores.op == "reshape" and scores.inputs[0].shape[axis:] == softmax.shape[axis:]:
        scores = scores.inputs[0]
    terms = _terms(scores, lowest)
    masks = [term for term in terms if lowest(term) <= _COARSE]
    others = [term for term in terms if term not in masks]
    if not masks or not others:
        return softmax
    make = partial(make_node, name=scores.name)
    mask, rest = (reduce(partial(make, "add"), part) for part in (masks, others))
    top = folded(make("reduce_max", mask, axes=(len(mask.shape) + axis,))) if len(mask.shape) >= -axis else mask
    if lowest(top) > _COARSE:
        return softmax
    if lowest(top) <= absorbing:
        is_felt = make("min", make("relu", make("add", top, -absorbing)), 1)
        rest = make("mul", rest, folded(is_felt))
    total = make("add", rest, folded(make("sub", mask, top)))
    return replace(softmax, inputs=(total if scores is softmax.inputs[0] else softmax.inputs[0].changed(total),))


def _terms(x: Node, lowest: LowestConstants) -> list[Node]:
    """A sum is taken apart as far as it mixes masks with other values."""
    if x.op != "add" or lowest(x) > _COARSE:
        return [x]
    return [term for source in x.inputs for term in _terms(source, lowest)]
