"""Spell attention, Einsum and transposed convolution with the products that the chip has."""

from math import prod

import numpy as np

from anefw import UnsupportedError
from anefw.graph import (
    Node,
    Shape,
    attention_steps,
    depth_to_space,
    einsum_terms,
    folded,
    is_known,
    make_node,
    picked,
    product_by_heads,
    reshaped,
    rewrites,
    sliced,
    space_to_depth,
    tiled,
    transposed,
)
from anefw_compile.passes.nan_guards import hidden_rows

_Term = tuple[Node, str]
"""An operand of Einsum, and a letter for each of its axes."""


@rewrites("attention(query, key, value) or attention(query, key, value, mask)")
def _attention(query: Node, key: Node, value: Node, scale: float, softcap: float, mask: Node | None = None) -> Node:
    """Rows that are masked whole become 0 after the second product, whose result is smaller than the scores."""
    scores = attention_steps(query, key, mask, scale=scale, softcap=softcap)[2]
    y = product_by_heads(make_node("softmax", scores, axis=len(scores.shape) - 1), value)
    rows = mask and hidden_rows(mask, len(y.shape), -1, inputs_are_masks=True)
    return make_node("mul", y, folded(make_node("sub", 1, rows))) if rows else y


@rewrites("einsum(*operands)")
def _einsum(node: Node, operands: tuple[Node, ...], equation: str) -> Node:
    """The operands are multiplied from left to right. Axes of size 1 are dropped first, which settles broadcasting."""
    letters, result = einsum_terms(equation)
    terms = [_squeezed(x, own) for x, own in zip(operands, letters, strict=True)]
    if any(len(set(own)) < len(own) for _, own in terms):
        raise UnsupportedError(f"{equation} takes a diagonal, and the compiler has only its products and sums")
    total = terms.pop(0)
    while terms:
        term = terms.pop(0)
        wanted = result + "".join(own for _, own in terms)
        total = _contracted(_summed(total, wanted + term[1]), _summed(term, wanted + total[1]), wanted)
    return reshaped(_arranged(_summed(total, result), *result), node.shape)


def _squeezed(x: Node, letters: str) -> _Term:
    kept = [axis for axis, size in enumerate(x.shape) if size > 1]
    return reshaped(x, [x.shape[axis] for axis in kept]), "".join(letters[axis] for axis in kept)


def _summed(term: _Term, wanted: str) -> _Term:
    x, letters = term
    axes = tuple(axis for axis, letter in enumerate(letters) if letter not in wanted)
    return _squeezed(folded(make_node("reduce_sum", x, axes=axes)), letters) if axes else term


def _arranged(term: _Term, *groups: str) -> Node:
    """With an axis for each group of letters. One that the term lacks has a size of 1."""
    x, letters = term
    axes = [[letters.index(letter) for letter in group if letter in letters] for group in groups]
    moved = transposed(x, [axis for group in axes for axis in group])
    return reshaped(moved, [prod(x.shape[axis] for axis in group) for group in axes])


def _contracted(a: _Term, b: _Term, wanted: str) -> _Term:
    if is_known(a[0]):
        a, b = b, a
    sizes = dict(zip(a[1] + b[1], a[0].shape + b[0].shape, strict=True))
    batch = "".join(letter for letter in a[1] if letter in b[1] and letter in wanted)
    inner = "".join(letter for letter in a[1] if letter not in wanted)
    rows, columns = ("".join(letter for letter in own if letter not in batch + inner) for _, own in (a, b))
    letters = batch + rows + columns
    if not inner:
        y = make_node("mul", _arranged(a, *letters), _arranged(b, *letters))
    elif is_known(b[0]) and not batch:
        y = make_node("linear", _arranged(a, *rows, inner), _arranged(b, columns, inner))
    else:
        y = make_node("matmul", _arranged(a, *batch, rows, inner), _arranged(b, *batch, inner, columns))
    return reshaped(y, [sizes[letter] for letter in letters]), letters


@rewrites("conv_transpose(x, weights, *biases)")
def _conv_transpose(
    node: Node, x: Node, weights: Node, biases: tuple[Node, ...], stride: Shape, pad: Shape, groups: int
) -> Node:
    """With a stride of 2, even and odd outputs each see every other weight, in reverse.

    So one plain convolution gives each such phase as a channel, and the phases are then interleaved.
    """
    # Along an axis without a stride, the plain convolution can take the dilation.
    dilation = tuple(gap if step == 1 else 1 for gap, step in zip(node.attributes["dilation"], stride, strict=True))
    for index in (0, 1):
        weights = _spread(weights, 2 + index, node.attributes["dilation"][index] // dilation[index], stride[index])
    weights = space_to_depth(weights, stride, channels_first=True)
    inputs, outputs, *kernel = weights.shape
    weights = transposed(reshaped(weights, (groups, inputs // groups, outputs, *kernel)), (0, 2, 1, 3, 4))
    weights = reshaped(weights, (groups * outputs, inputs // groups, *kernel))
    before, after, starts = [], [], []
    for index, (size, step) in enumerate(zip(kernel, stride, strict=True)):
        weights = picked(weights, 2 + index, range(size)[::-1])
        reach = (size - 1) * dilation[index]
        first = min(pad[index] // step, reach)
        before.append(reach - first)
        after.append(max(-(-(pad[index] + node.shape[2 + index]) // step) - x.shape[2 + index], 0))
        starts.append(pad[index] - first * step)
    repeated = (tiled(reshaped(bias, (*bias.shape, 1)), (1, prod(stride))) for bias in biases)
    arrays = map(folded, (weights, *(reshaped(bias, weights.shape[:1]) for bias in repeated)))
    phases = make_node("conv", x, *arrays, pad=(*before, *after), dilation=dilation, groups=groups)
    y = depth_to_space(phases, stride, channels_first=True)
    for axis, start in enumerate(starts, 2):
        y = sliced(y, axis, start, start + node.shape[axis])
    return y


def _spread(weights: Node, axis: int, gap: int, multiple: int) -> Node:
    """Put weights this far apart, with zeros between them, and more zeros behind up to a multiple."""
    size = weights.shape[axis]
    span = (size - 1) * gap + 1
    places = np.full(span + -span % multiple, size)
    places[:span:gap] = range(size)
    if len(places) == size:
        return weights
    after = tuple(int(other == axis) for other in range(4))
    return picked(make_node("pad", weights, before=(0, 0, 0, 0), after=after), axis, places.tolist())


RULES = (_attention, _einsum, _conv_transpose)
