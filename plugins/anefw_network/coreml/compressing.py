"""Write quantised weights as MIL's `constexpr_` operators."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from anefw.graph import Array, Factors, MilEmit, Node, Shape, factorise

_INDEX_WIDTHS = (1, 2, 3, 4, 6, 8)


@dataclass(frozen=True)
class Typed:
    """Values with one of MIL's element types, of which numpy lacks some."""

    values: Array
    element: str


def compressed(emit: MilEmit, weights: Node) -> Any:
    """None unless each output channel is a multiple of some levels."""
    quantisation = weights.quantisation
    if quantisation is None or len(weights.shape) < 2 or (factors := factorise(weights.value, quantisation)) is None:
        return None
    if quantisation.tables is None:
        return _whole(emit, factors, weights.shape)
    return _palettes(emit, factors, weights.shape, len(quantisation.tables))


def _by_channel(values: Array, shape: Shape) -> Array:
    return values.reshape(-1, *(1,) * (len(shape) - 1))


def _whole(emit: MilEmit, factors: Factors, shape: Shape) -> Any:
    if (bits := factors.bits) is None:
        return None
    codes = factors.levels.reshape(shape)
    if (zero_points := factors.zero_points(bits)) is None:
        operands = {"data": Typed(codes.astype(np.int8), f"int{bits}")}
    else:
        offsets = _by_channel(zero_points, shape)
        unsigned = (codes + offsets).astype(np.uint8)
        operands = {"data": Typed(unsigned, f"uint{bits}"), "offset": Typed(offsets, f"uint{bits}")}
    return emit("constexpr_blockwise_shift_scale", **operands, scale=_by_channel(factors.scales, shape))


def _palettes(emit: MilEmit, factors: Factors, shape: Shape, count: int) -> Any:
    """Each of the `count` tables serves an equal run of channels."""
    runs = [np.unique(run.ravel(), return_inverse=True) for run in np.split(factors.levels, count)]
    longest = max(len(entries) for entries, _ in runs)
    if (bits := next((bits for bits in _INDEX_WIDTHS if longest <= 1 << bits), None)) is None:
        return None
    tables = np.stack([np.pad(entries, (0, (1 << bits) - len(entries))) for entries, _ in runs])
    indices = np.concatenate([places for _, places in runs]).astype(np.uint8).reshape(shape)
    lut = tables.reshape(count, *(1,) * (len(shape) - 1), -1, 1)
    operands = {"indices": Typed(indices, f"uint{bits}")}
    if factors.is_uniform:
        return emit("constexpr_lut_to_dense", **operands, lut=lut * factors.scales[0])
    levels = emit("constexpr_lut_to_dense", **operands, lut=lut)
    return emit("constexpr_blockwise_shift_scale", data=levels, scale=_by_channel(factors.scales, shape))
