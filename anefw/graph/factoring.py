"""Find a quantised layer's levels and scales again, from its numbers.

    [[0.5, -1.5, 1.0],         [[1, -3, 2],           [[0.5],
     [0.6,  0.2, 0.0]]    is    [3,  1, 0]]   times    [0.2]]

Passes transpose, slice and scale weights as they would any others, and carry no codes or scales along. Whatever they
did, the weights are still quantised if each output channel is a multiple of some levels. That is checked here for
every weight, so no pass can make the result wrong.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from anefw.graph.nodes import Quantisation
from anefw.graph.table import Array

_NOISE = 2.0**-19
"""How far a weight may be off its level, as a share of the channel's largest. It allows for roundings to float32."""
_SAMPLED = 8
"""A scale is tried on this many weights of a channel, before it is tried on all."""
_WHOLE_WIDTHS = (4, 8)


@dataclass(frozen=True)
class Factors:
    levels: Array
    """A row for each output channel."""
    scales: Array
    """One for each row. They are all equal if one scale can serve."""

    @property
    def is_uniform(self) -> bool:
        return bool((self.scales == self.scales[0]).all())

    @property
    def bits(self) -> int | None:
        """For whole levels, the narrowest codes that hold each row and its 0."""
        spans = self.levels.max(1, initial=0) - self.levels.min(1, initial=0)
        return next((bits for bits in _WHOLE_WIDTHS if spans.max() < 1 << bits), None)

    def zero_points(self, bits: int) -> Array | None:
        """What makes each row's whole levels unsigned codes. None if they fit signed ones as they are."""
        half = 1 << bits - 1
        fits = -half <= self.levels.min() and self.levels.max() < half
        return None if fits else (-self.levels.min(1, initial=0)).astype(np.uint8)


def factorise(weights: Array, quantisation: Quantisation) -> Factors | None:
    """The first axis has the output channels. None if one of them has several scales, as with blocks."""
    rows = weights.reshape(len(weights), -1)
    if not np.isfinite(rows).all():
        return None
    if quantisation.tables is not None:
        return _of_tables(rows, quantisation.tables)
    peaks = np.arange(1, 1 << min(quantisation.bits, _WHOLE_WIDTHS[-1]))
    for parts in (rows.reshape(1, -1), rows):
        if (found := _fitted(parts, abs(parts).max(1), peaks, np.rint)) and (bits := found.bits):
            # A negative factor turns a code of -128 into 128, which needs the scale's sign to fit again.
            half = 1 << bits - 1
            signs = np.where((found.levels.max(1) == half) & (found.levels.min(1) > -half), np.float32(-1), 1)
            levels = (found.levels * signs[:, None]).reshape(rows.shape)
            return Factors(levels, np.broadcast_to(found.scales * signs, len(rows)))
    return None


def _of_tables(rows: Array, tables: Array) -> Factors | None:
    """Each table serves an equal run of channels."""
    if len(rows) % len(tables):
        return None
    parts = []
    for run, table in zip(np.split(rows, len(tables)), tables, strict=True):
        entries = np.unique(table)
        extremes = np.take_along_axis(run, abs(run).argmax(1, keepdims=True), 1)[:, 0]
        peaks = np.array(sorted(filter(None, entries), key=abs, reverse=True))
        if (found := _fitted(run, extremes, peaks, partial(_nearest, entries))) is None:
            return None
        parts.append(found)
    return Factors(np.concatenate([part.levels for part in parts]), np.concatenate([part.scales for part in parts]))


def _nearest(entries: Array, values: Array) -> Array:
    return np.asarray(entries[np.searchsorted((entries[1:] + entries[:-1]) / 2, values)])


def _fitted(rows: Array, extremes: Array, peaks: Array, nearest: Callable[[Array], Array]) -> Factors | None:
    """A row's extreme weight stands at one of the levels `peaks`. Take the first whose scale fits the whole row."""

    def fitting(values: Array, chosen: Array, peak: float) -> Array:
        steps = values * (peak / extremes[chosen, None]).astype(rows.dtype)
        return np.asarray(chosen[(abs(steps - nearest(steps)) <= _NOISE * abs(peak)).all(1)])

    # The smallest weight tells the most, where many are 0.
    smallest = abs(rows).min(1, where=rows != 0, initial=np.inf, keepdims=True)
    sample = np.hstack([rows[:, :_SAMPLED], np.take_along_axis(rows, (abs(rows) == smallest).argmax(1)[:, None], 1)])
    scales = np.where(extremes == 0, 0.0, np.nan)
    for peak in map(float, peaks):
        waiting = np.flatnonzero(np.isnan(scales))
        if not len(waiting):
            break
        likely = fitting(sample[waiting], waiting, peak)
        sure = fitting(rows[likely], likely, peak)
        scales[sure] = extremes[sure].astype(float) / peak
    if np.isnan(scales).any():
        return None
    is_empty = scales == 0
    scales[is_empty] = abs(scales).max() or 1  # Any scale suits a row of zeros.
    levels = nearest(rows / scales[:, None].astype(rows.dtype)).astype(np.float32)
    levels[is_empty] = 0
    return Factors(levels, scales)
