"""The exact accumulator, compiled by numba.

The hardware drops a product whose exponents sum to less than -16, rounds any other to a multiple of 2^-16, ties away
from zero, and adds exactly. Here a float64 addition does the rounding: the sum starts at a number so large that its
last bit is worth 2^-16, and each weight is made a hair larger, which tips the ties and moves nothing else.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from anefw_emulate.program.numbers import (
    ACCUMULATOR_LIMIT,
    FRACTION_BITS,
    IGNORED_BITS,
    INFINITY,
    LOWEST_EXPONENT,
    OVERFLOWED,
    VALUES,
    Halves,
    Offsets,
    Reals,
    roundings,
)
from anefw_emulate.program.tile import CHANNELS, WINDOWS, sum_tile

_START = 1.5 * 2.0 ** (52 - FRACTION_BITS)
_HAIR = 1 + 2.0**-36
_SLAB_WEIGHTS = 1 << 17
"""How many weights a thread holds unpacked at a time."""
_FEWEST_PRODUCTS_FOR_THREADS = 1 << 24


def _thresholds() -> NDArray[np.int16]:
    """By a weight's exponent bits, the bits of the largest input whose product with it is dropped."""
    needed = -FRACTION_BITS - np.maximum(np.arange(32) - 15, LOWEST_EXPONENT)
    return np.where(needed > LOWEST_EXPONENT, 2.0**needed, 0.0).astype(np.float16).view(np.int16) - 1


_THRESHOLDS = _thresholds()


def accumulate(
    inputs: Halves,
    set_starts: Offsets,
    windows: Offsets,
    taps: Offsets,
    weights: Halves,
    set_weights: Offsets,
    biases: Reals,
    scale: float,
) -> Halves:
    """For each set s, channel c and window w, round `(sum + biases[set_weights[s], c]) * scale`.

    The sum is over the taps t of `inputs[set_starts[s] + windows[w] + taps[t]] * weights[set_weights[s], c, t]`.
    """
    result = np.empty((len(set_starts), weights.shape[1], len(windows)), np.uint16)
    # One type for each argument, so that the kernel is compiled once.
    bits = [_frozen(array.view(np.uint16)) for array in (inputs, weights, roundings())]
    arguments = (*bits, VALUES, _frozen(biases), scale, set_starts, set_weights, windows, taps, result)
    threads = numba.config.NUMBA_NUM_THREADS if result.size * len(taps) >= _FEWEST_PRODUCTS_FOR_THREADS else 1
    first, *others = _split(result.shape, threads)
    # Not numba's own threads, which do not survive a fork.
    with ThreadPoolExecutor(threads) as pool:
        jobs = [pool.submit(_accumulate_box, *arguments, box) for box in others]
        _accumulate_box(*arguments, first)
        for job in jobs:
            job.result()
    return result.view(np.float16)


def _frozen(array: Any) -> Any:
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _split(shape: tuple[int, ...], parts: int) -> list[Offsets]:
    """Boxes of sets, channels and windows, each axis as a start and a stop."""
    sets, channels, _ = shape
    axis = 0 if sets >= 4 * parts else 1 if channels >= 16 * CHANNELS * parts else 2
    boxes = []
    for start, stop in pairwise(shape[axis] * part // parts for part in range(parts + 1)):
        boxes.append(np.array([(start, stop) if other == axis else (0, size) for other, size in enumerate(shape)]))
    return boxes


def _compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return numba.njit(function, nogil=True)


@_compiled
def _accumulate_box(
    inputs: Any,
    weights: Any,
    rounding: Any,
    values: Any,
    biases: Any,
    scale: float,
    set_starts: Any,
    set_weights: Any,
    windows: Any,
    taps: Any,
    result: Any,
    box: Any,
) -> None:
    tiles = min(max(_SLAB_WEIGHTS // (len(taps) * CHANNELS), 16), (box[1, 1] - box[1, 0]) // CHANNELS + 1)
    slab, thresholds = np.zeros((tiles, len(taps), CHANNELS)), np.zeros((tiles, len(taps), CHANNELS), np.int16)
    panel, magnitudes = _aligned_rows(len(taps), np.float64), _aligned_rows(len(taps), np.int16)
    norms, sums = np.zeros(tiles), np.zeros((CHANNELS, WINDOWS))
    # Rounding adds at most half a step to each product.
    safe = ACCUMULATOR_LIMIT - 1 - len(taps) * 2.0**-FRACTION_BITS
    for index in range(box[0, 0], box[0, 1]):
        own, source = set_weights[index], inputs[set_starts[index] :]
        for first in range(box[1, 0], box[1, 1], tiles * CHANNELS):
            last = min(first + tiles * CHANNELS, box[1, 1])
            _fill_slab(slab, thresholds, norms, weights[own, first:last], values)
            for start in range(box[2, 0], box[2, 1], WINDOWS):
                stop = min(start + WINDOWS, box[2, 1])
                norm = _fill_panel(panel, magnitudes, source, windows[start:stop], taps, values)
                for channel in range(first, last, CHANNELS):
                    tile, count = (channel - first) // CHANNELS, min(CHANNELS, last - channel)
                    if norm * norms[tile] < safe:
                        sum_tile(sums, panel, magnitudes, slab[tile], thresholds[tile], _START)
                    else:
                        _sum_with_overflow(sums[:count], panel, magnitudes, slab[tile], thresholds[tile])
                    for row in range(count):
                        target = result[index, channel + row, start:stop]
                        _round(target, sums[row], biases[own, channel + row], scale, rounding)


@_compiled
def _aligned_rows(count: int, dtype: Any) -> Any:
    """Rows that start on cache lines, so that no vector is loaded from two."""
    flat = np.zeros((count + 1) * WINDOWS, dtype)
    skipped = -np.int64(flat.ctypes.data) % 64 // flat.itemsize
    return flat[skipped : skipped + count * WINDOWS].reshape(count, WINDOWS)


@_compiled
def _fill_slab(slab: Any, thresholds: Any, norms: Any, weights: Any, values: Any) -> None:
    """Unpack some channels' weights. `norms` gets the length of the longest in each tile."""
    norms[:] = 0
    for channel in range(len(weights)):
        tile, row = divmod(channel, CHANNELS)
        squares = 0.0
        for tap in range(weights.shape[1]):
            bits = weights[channel, tap]
            weight = np.float64(values[bits])
            slab[tile, tap, row] = weight * _HAIR
            thresholds[tile, tap, row] = _THRESHOLDS[bits >> 10 & 31]
            squares += weight * weight
        norms[tile] = max(norms[tile], np.sqrt(squares))


@_compiled
def _fill_panel(panel: Any, magnitudes: Any, inputs: Any, windows: Any, taps: Any, values: Any) -> float:
    """Unpack some windows, and return the length of the longest. Times a weight's, it bounds every partial sum."""
    # Gathering has a loop of its own, short enough for many cache misses to overlap.
    for tap, offset in enumerate(taps):
        for column in range(len(windows)):
            magnitudes[tap, column] = inputs[np.uint64(windows[column] + offset)]
    squares = np.zeros(WINDOWS)
    for tap in range(len(taps)):
        for column in range(len(windows)):
            bits = np.uint16(magnitudes[tap, column])
            panel[tap, column], magnitudes[tap, column] = values[bits], bits & 0x7FFF
        for column in range(WINDOWS):
            squares[column] += panel[tap, column] * panel[tap, column]
    return float(np.sqrt(squares[: len(windows)].max()))


@_compiled
def _sum_with_overflow(sums: Any, panel: Any, magnitudes: Any, weights: Any, thresholds: Any) -> None:
    """As `sum_tile`, but a sum that reaches the limit stays there."""
    for row in range(len(sums)):
        totals = np.zeros(WINDOWS)
        for tap in range(len(panel)):
            weight, threshold = weights[tap, row], thresholds[tap, row]
            for column in range(WINDOWS):
                total = totals[column]
                is_added = (magnitudes[tap, column] > threshold) & (abs(total) < ACCUMULATOR_LIMIT)
                totals[column] = total + _START + panel[tap, column] * weight - _START if is_added else total
        sums[row] = np.where(np.abs(totals) < ACCUMULATOR_LIMIT, totals, np.copysign(OVERFLOWED, totals))


@_compiled
def _round(target: Any, sums: Any, bias: float, scale: float, rounding: Any) -> None:
    """As `narrow`."""
    for column in range(len(target)):
        value = min(max((sums[column] + bias) * scale, -INFINITY), INFINITY)
        cut = np.int64(np.float64(value).view(np.int64) & -1 << 41).view(np.float64)
        target[column] = rounding[np.float32(cut).view(np.uint32) >> IGNORED_BITS]
