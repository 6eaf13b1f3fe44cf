"""Quantised constants and activations, as a front end makes them.

A quantised constant is an ordinary constant whose `value` has the expanded numbers. Its `quantisation` says only which
levels they were drawn from, and nothing of their order. So a front end that transposes, slices or scales one keeps it
quantised with `weights.with_value(weights.value.T)`. In passes, `Node.handed_on` does that. `anefw.graph.factoring`
finds the codes and scales again.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from anefw.errors import UsageError
from anefw.graph.nodes import Node, Quantisation, constant, make_node
from anefw.graph.operations import broadcast_joins, broadcast_shape
from anefw.graph.table import Array, Emit, Shape, define


def _quantise(x: Array, scales: Array, zero_points: Array, *, low: int, high: int) -> Array:
    """The codes of an activation. Ties go to the even one."""
    return np.asarray((np.rint(x / scales) + zero_points).clip(low, high))


def _quantise_in_onnx(emit: Emit, x: Node, scales: Node, zero_points: Node, *, low: int, high: int) -> str:
    return emit("Clip", emit("Add", emit("Round", emit("Div", x, scales)), zero_points), float(low), float(high))


define("quantise", broadcast_shape, _quantise, _quantise_in_onnx, joins=broadcast_joins)


def dequantised(codes: Node, scales: Node, zero_points: Node) -> Node:
    """The real numbers that an activation's codes stand for. The operands broadcast.

    Codes that come straight from a `quantise` lose their integer type, so the pair is only a rounding of real numbers.
    """
    steps = make_node("sub", codes.changed() if codes.op == "quantise" else codes, zero_points)
    return make_node("mul", steps, scales)


def affine_constant(
    codes: ArrayLike, scales: ArrayLike, zero_points: ArrayLike = 0, *, bits: int, block: Sequence[int] | None = None
) -> Node:
    """`scales * (codes - zero_points)`, for whole codes of this many bits.

    Scales and zero points are single numbers, or have as many axes as the codes. Each then covers a block: codes of
    8 x 64 take scales of 8 x 1 by channel, and of 8 x 2 in blocks of 32. Give `block` if the last ones are cut short.
    """
    codes = np.asarray(codes)
    steps = np.subtract(codes, _spread(zero_points, codes.shape, block), dtype=np.float32)
    value = steps * _spread(scales, codes.shape, block).astype(np.float32)
    return replace(constant(value), quantisation=Quantisation(bits))


def palette_constant(indices: ArrayLike, tables: ArrayLike) -> Node:
    """Each index picks an entry of a table, which is the last axis of `tables`.

    Any axes before it are as many as those of the indices, and give a table for each block: indices of 8 x 64 take
    tables of 2 x 1 x 16 for groups of four channels.
    """
    indices, tables = np.asarray(indices), np.asarray(tables, np.float32)
    listed = tables.reshape(-1, tables.shape[-1])
    if indices.size and not 0 <= indices.min() <= indices.max() < listed.shape[1]:
        raise UsageError(f"an index is outside its palette of {listed.shape[1]} entries")
    chosen = _spread(np.arange(len(listed)).reshape(tables.shape[:-1]), indices.shape, None)
    bits = max((listed.shape[1] - 1).bit_length(), 1)
    return replace(constant(listed[chosen, indices]), quantisation=Quantisation(bits, listed))


def joined_constants(parts: Sequence[Node], axis: int) -> Node:
    """They stay quantised if all of them are, and in the same way."""
    joined = constant(np.concatenate([part.value for part in parts], axis))
    forms = [part.quantisation for part in parts if part.quantisation]
    tables = [form.tables.ravel() for form in forms if form.tables is not None]
    if len(forms) < len(parts) or len(tables) not in (0, len(parts)):
        return joined
    table = np.unique(np.concatenate(tables))[None] if tables else None
    return replace(joined, quantisation=Quantisation(max(form.bits for form in forms), table))


def _spread(values: ArrayLike, shape: Shape, block: Sequence[int] | None) -> Array:
    """Repeat each value over its block, as far as broadcasting does not."""
    array = np.asarray(values)
    if array.size == 1:
        return array.reshape(())
    misfit = UsageError(f"values of shape {array.shape} are not one for each block of a tensor of shape {shape}")
    if array.ndim != len(shape) or not array.size:
        raise misfit
    for axis, (count, size) in enumerate(zip(array.shape, shape, strict=True)):
        length = block[axis] if block else size // count
        if count in (1, size):
            continue
        if length < 1 or -(-size // length) != count:
            raise misfit
        array = array.take(np.arange(size) // length, axis)
    return array
