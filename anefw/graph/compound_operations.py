"""The operations of the table that are made of several products: attention, Einsum and transposed convolution."""

from __future__ import annotations

import re
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from anefw.errors import UsageError
from anefw.graph.operations import broadcast_shape
from anefw.graph.table import Array, Emit, Shape, define, no_limits
from anefw.graph.window_operations import check_window, window_span

if TYPE_CHECKING:
    from anefw.graph.nodes import Node

_EQUATION = re.compile(r"[a-zA-Z]*(,[a-zA-Z]*)*->[a-zA-Z]*")


def _attention_shape(query: Shape, key: Shape, value: Shape, mask: Shape = (), **_: Any) -> Shape:
    fits = len(query) == len(key) == len(value) >= 3 and query[-1] == key[-1] and key[:-1] == value[:-1]
    if not fits or query[:-3] != key[:-3] or query[-3] % key[-3]:
        raise UsageError(f"queries, keys and values of shapes {query}, {key} and {value} do not fit together")
    scores = (*query[:-1], key[-2])
    if broadcast_shape(scores, mask) != scores:
        raise UsageError(f"a mask of shape {mask} does not fit scores of shape {scores}")
    return (*query[:-1], value[-1])


def _attention(query: Array, key: Array, value: Array, mask: Any = 0.0, *, scale: float, softcap: float = 0.0) -> Array:
    """The last axes are heads, tokens and features. Neighbouring heads of the queries may share one of the keys.

    The mask is added to the scores. Where it is -inf for all keys, the result is 0.
    """
    key, value = (one.repeat(query.shape[-3] // one.shape[-3], -3) for one in (key, value))
    scores = query @ key.swapaxes(-1, -2) * scale
    scores = (softcap * np.tanh(scores / softcap) if softcap else scores) + mask
    powers = np.exp(scores - np.nan_to_num(scores.max(-1, keepdims=True)))
    return np.asarray(powers / powers.sum(-1, keepdims=True).clip(1) @ value)


def _attention_in_onnx(
    emit: Emit, query: Node, key: Node, value: Node, mask: Node | None = None, *, scale: float, softcap: float
) -> str:
    """Spelled out, since ONNX's own operator takes only four axes."""
    rank = len(query.shape)
    heads = np.arange(query.shape[-3]) * key.shape[-3] // query.shape[-3]
    keys, values = (emit("Gather", one, heads, axis=rank - 3) for one in (key, value))
    turned = emit("Transpose", keys, perm=(*range(rank - 2), rank - 1, rank - 2))
    scores = emit("Mul", emit("MatMul", query, turned), float(scale))
    if softcap:
        scores = emit("Mul", emit("Tanh", emit("Div", scores, float(softcap))), float(softcap))
    shares = emit("Softmax", emit("Add", scores, mask) if mask else scores, axis=-1)
    return emit("MatMul", emit("Where", emit("IsNaN", shares), 0.0, shares), values)


define("attention", _attention_shape, _attention, _attention_in_onnx, limits=no_limits)


def einsum_terms(equation: str) -> tuple[list[str], str]:
    """The letters of each operand, and those of the result."""
    operands, _, result = equation.partition("->")
    return operands.split(","), result


def _einsum_shape(*shapes: Shape, equation: str) -> Shape:
    terms, result = einsum_terms(equation)
    is_sound = _EQUATION.fullmatch(equation) and len(set(result) & set("".join(terms))) == len(result)
    if not is_sound or list(map(len, terms)) != list(map(len, shapes)):
        raise UsageError(f"the equation {equation!r} does not fit shapes {' and '.join(map(str, shapes))}")
    sizes: dict[str, Shape] = {}
    for term, shape in zip(terms, shapes, strict=True):
        for letter, size in zip(term, shape, strict=True):
            sizes[letter] = broadcast_shape(sizes.get(letter, ()), (size,))
    return tuple(sizes[letter][0] for letter in result)


# The equation has a letter for every axis and names its result, as in `bij,bjk->bik`.
define(
    "einsum",
    _einsum_shape,
    lambda *operands, equation: np.einsum(equation, *operands, optimize=True),
    lambda emit, *operands, equation: emit("Einsum", *operands, equation=equation),
    limits=no_limits,
)


def _conv_transpose_shape(
    x: Shape, weights: Shape, biases: Shape | None = None, *, stride: Shape, pad: Shape, dilation: Shape, groups: int
) -> Shape:
    if len(weights) != 4 or weights[:1] != x[1:2] or groups < 1 or weights[0] % groups:
        raise UsageError(f"weights of shape {weights} do not fit shape {x} in {groups} groups")
    check_window(x, weights[2:], stride, (0,), dilation)
    if biases not in (None, (weights[1] * groups,)):
        raise UsageError(f"biases of shape {biases} do not fit {weights[1] * groups} outputs")
    span = window_span(weights[2:], dilation)
    sizes = [(x[2 + axis] - 1) * stride[axis] + span[axis] - pad[axis] - pad[2 + axis] for axis in (0, 1)]
    if min(sizes) < 1:
        raise UsageError(f"a padding of {pad} leaves nothing of the result")
    return (x[0], weights[1] * groups, *sizes)


def _conv_transpose(
    x: Array,
    weights: Array,
    biases: Any = 0,
    *,
    stride: Shape = (1, 1),
    pad: Shape = (0, 0, 0, 0),
    dilation: Shape = (1, 1),
    groups: int = 1,
) -> Array:
    """Weights are [inputs, outputs of a group, height, width].

    `pad` is cut from the top, left, bottom and right of the result. A negative width adds, as output padding does.
    """
    batch, _, height, width = x.shape
    reach = ((height - 1) * stride[0] + 1, (width - 1) * stride[1] + 1)
    span = window_span(weights.shape[2:], dilation)
    y = np.zeros((batch, weights.shape[1] * groups, reach[0] + span[0] - 1, reach[1] + span[1] - 1))
    columns = x.reshape(batch, groups, -1, height * width)
    for row, column in product(*map(range, weights.shape[2:])):
        matrices = weights[:, :, row, column].reshape(groups, -1, weights.shape[1]).swapaxes(1, 2)
        cells = y[:, :, row * dilation[0] :: stride[0], column * dilation[1] :: stride[1]]
        cells[:, :, :height, :width] += (matrices @ columns).reshape(batch, -1, height, width)
    added, cut = np.maximum(np.negative(pad), 0), np.maximum(pad, 0)
    y = np.pad(y, np.array([(0, 0), (0, 0), added[::2], added[1::2]]))
    y = y[:, :, cut[0] : y.shape[2] - cut[2], cut[1] : y.shape[3] - cut[3]]
    return np.asarray(y + np.reshape(biases, (-1, 1, 1)))


def _conv_transpose_in_onnx(
    emit: Emit, x: Node, weights: Node, biases: Node | None = None, *, pad: Shape, groups: int, **window: Shape
) -> str:
    whole = emit("ConvTranspose", x, weights, group=groups, strides=window["stride"], dilations=window["dilation"])
    y = emit("Pad", whole, (0, 0, -pad[0], -pad[1], 0, 0, -pad[2], -pad[3]))
    return emit("Add", y, emit("Reshape", biases, (-1, 1, 1))) if biases else y


define("conv_transpose", _conv_transpose_shape, _conv_transpose, _conv_transpose_in_onnx, limits=no_limits)
