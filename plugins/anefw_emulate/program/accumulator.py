"""The exact accumulator, compiled by numba.

The hardware drops a product whose exponents sum to less than -16, rounds any other to a multiple of 2^-16, ties away
from zero, and adds exactly. As in a BLAS, weights are unpacked into a slab and inputs into a panel, and tile.py adds
the products of a few channels and windows at a time. The Cauchy-Schwarz inequality bounds every partial sum of a run of
taps, which tells whether float32 can hold them and whether the accumulator could overflow.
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
    fixed_point,
    roundings,
)
from anefw_emulate.program.tile import CHANNELS, FLOAT_ROOM, WINDOWS, add_all, add_masked, add_wide

_START = 1.5 * 2.0 ** (52 - FRACTION_BITS)
_HAIR = 1 + 2.0**-36
_SLAB_WEIGHTS = 3 << 17
"""How many weights a thread holds unpacked at a time. Each slab gathers the inputs anew."""
_FEWEST_TILES = 8
_RUN = 16
"""The taps that share a bound. Sixteen products of standard normal values still fit float32."""
_NO_INPUT = 0x7FFFFFFF
_FEWEST_PRODUCTS_FOR_THREADS = 1 << 23


def _thresholds() -> NDArray[np.int32]:
    """By a weight's exponent bits, the float32 bits of the largest input whose product with it is dropped."""
    needed = -FRACTION_BITS - np.maximum(np.arange(32) - 15, LOWEST_EXPONENT)
    return np.where(needed > LOWEST_EXPONENT, 2.0**needed, 0.0).astype(np.float32).view(np.int32) - 1


_THRESHOLDS = _thresholds()


def accumulate(
    inputs: Halves,
    set_starts: Offsets,
    windows: Offsets,
    taps: Offsets,
    weights: Halves,
    set_weights: Offsets,
    biases: Reals,
    scales: Reals,
) -> Halves:
    """For each set s, channel c and window w, round `sum * scales[set_weights[s], c]`.

    The sum starts at `biases[set_weights[s], c]`, and adds for each tap t
    `inputs[set_starts[s] + windows[w] + taps[t]] * weights[set_weights[s], c, t]`.
    """
    result = np.empty((len(set_starts), weights.shape[1], len(windows)), np.uint16)
    # One type for each argument, so that the kernel is compiled once.
    bits = [_frozen(array.view(np.uint16)) for array in (inputs, weights, roundings())]
    starts = _frozen(fixed_point(biases))
    arguments = (*bits, VALUES, starts, _frozen(scales), set_starts, set_weights, windows, taps, result)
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
    if sets >= 4 * parts:
        axis = 0
    elif channels >= 16 * CHANNELS * parts:
        axis = 1
    else:
        axis = 2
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
    scales: Any,
    set_starts: Any,
    set_weights: Any,
    windows: Any,
    taps: Any,
    result: Any,
    box: Any,
) -> None:
    count = len(taps)
    runs = -(-len(taps) // _RUN)
    all_tiles = -(-(box[1, 1] - box[1, 0]) // CHANNELS)
    slabs = max(1, -(-all_tiles // max(_SLAB_WEIGHTS // (count * CHANNELS), _FEWEST_TILES)))
    tiles = -(-all_tiles // slabs)
    slab, thresholds = np.zeros((tiles, count, CHANNELS), np.float32), np.zeros((tiles, count, CHANNELS), np.int32)
    weight_norms, highest = np.zeros((tiles, runs)), np.zeros(tiles, np.int32)
    panel = _aligned_rows(count)
    input_norms = np.zeros(runs)
    sums = np.zeros((CHANNELS, WINDOWS))
    for index in range(box[0, 0], box[0, 1]):
        own, source = set_weights[index], inputs[set_starts[index] :]
        for first in range(box[1, 0], box[1, 1], max(tiles, 1) * CHANNELS):
            last = min(first + tiles * CHANNELS, box[1, 1])
            _fill_slab(slab, thresholds, weight_norms, highest, weights[own, first:last], values)
            for start in range(box[2, 0], box[2, 1], WINDOWS):
                stop = min(start + WINDOWS, box[2, 1])
                smallest = _fill_panel(panel, input_norms, source, windows[start:stop], taps, values)
                for channel in range(first, last, CHANNELS):
                    tile = (channel - first) // CHANNELS
                    drops = smallest <= highest[tile]
                    starts = biases[own, channel : min(channel + CHANNELS, last)]
                    _sum_tile(sums, starts, panel, slab[tile], thresholds[tile], input_norms, weight_norms[tile], drops)
                    for row in range(min(CHANNELS, last - channel)):
                        target = result[index, channel + row, start:stop]
                        _round(target, sums[row], scales[own, channel + row], rounding)


@_compiled
def _aligned_rows(count: int) -> Any:
    """Rows that start on cache lines, so that no vector is loaded from two."""
    flat = np.zeros((count + 1) * WINDOWS, np.float32)
    skipped = -np.int64(flat.ctypes.data) % 64 // flat.itemsize
    return flat[skipped : skipped + count * WINDOWS].reshape(count, WINDOWS)


@_compiled
def _fill_slab(slab: Any, thresholds: Any, norms: Any, highest: Any, weights: Any, values: Any) -> None:
    """Unpack some channels' weights. For each tile, find its highest threshold, and each run's longest vector."""
    norms[:], highest[:] = 0, -1
    slab[(len(weights) - 1) // CHANNELS] = 0  # The last tile may not be full.
    slab_bits = slab.view(np.int32)
    value_bits = values.view(np.int32)
    count = weights.shape[1]
    for channel in range(len(weights)):
        tile, row = divmod(channel, CHANNELS)
        most = highest[tile]
        for run in range(norms.shape[1]):
            squares = np.float32(0)
            for tap in range(np.uint64(run * _RUN), np.uint64(min(count, (run + 1) * _RUN))):
                bits = weights[channel, tap]
                is_zero = bits & 0x7FFF == 0
                threshold = np.int32(-1) if is_zero else _THRESHOLDS[bits >> 10 & 31]
                slab_bits[tile, tap, row], thresholds[tile, tap, row] = value_bits[bits] | (not is_zero), threshold
                squares += values[bits] * values[bits]
                most = max(most, threshold)
            norms[tile, run] = max(norms[tile, run], np.sqrt(squares))
        highest[tile] = most


@_compiled
def _fill_panel(panel: Any, norms: Any, inputs: Any, windows: Any, taps: Any, values: Any) -> int:
    """Gather some windows, and find each run's longest vector. Return the bits of the smallest magnitude but 0."""
    if len(windows) < WINDOWS:
        panel[:] = 0
    if len(windows) == WINDOWS and windows[-1] - windows[0] == WINDOWS - 1:
        for tap in range(len(taps)):
            first = np.uint64(windows[0] + taps[tap])
            for column in range(np.uint64(WINDOWS)):
                panel[tap, column] = values[inputs[first + column]]
    else:
        for tap in range(len(taps)):
            for place in range(len(windows)):
                panel[tap, place] = values[inputs[np.uint64(windows[place] + taps[tap])]]
    squares = np.empty(WINDOWS, np.float32)
    square_bits, bits = squares.view(np.int32), panel.reshape(-1).view(np.int32)
    for run in range(len(norms)):
        squares[:] = 0
        for tap in range(run * _RUN, min(len(taps), (run + 1) * _RUN)):
            for column in range(WINDOWS):
                squares[column] += panel[np.uint64(tap), column] * panel[np.uint64(tap), column]
        longest = np.int32(0)
        for column in range(WINDOWS):  # Positive floats are in the order of their bits, which compare faster.
            longest = max(longest, square_bits[column])
        norms[run] = np.sqrt(np.int32(longest).view(np.float32))
    smallest = np.int32(_NO_INPUT)
    for place in range(len(bits)):
        # Taking 1 from the magnitude sends 0 round to the top.
        smallest = min(smallest, np.int32(np.int32(bits[place] - 1) & _NO_INPUT))
    return int(smallest) + 1


@_compiled
def _sum_tile(
    sums: Any, starts: Any, panel: Any, weights: Any, thresholds: Any, input_norms: Any, weight_norms: Any, drops: bool
) -> None:
    """Take as many runs at a time as float32 has room for. `drops` says whether any product is too small."""
    reached = 0.0
    for row in range(CHANNELS):
        bias = starts[row] if row < len(starts) else 0.0
        sums[row] = bias
        reached = max(reached, abs(bias))
    run = 0
    runs = len(input_norms)
    count = len(panel)
    # Rounding adds at most half a step to each product, and the norms are themselves rounded.
    slack = _RUN * 2.0**-FRACTION_BITS
    while run < runs:
        first, bound = run, 0.0
        while run < runs and (run == first or bound + input_norms[run] * weight_norms[run] + slack < FLOAT_ROOM):
            bound += input_norms[run] * weight_norms[run] + slack
            run += 1
        start, stop = first * _RUN, min(run * _RUN, count)
        if (reached + bound) * 1.001 >= ACCUMULATOR_LIMIT:
            reached = np.abs(sums).max()
        reached += bound
        if reached * 1.001 >= ACCUMULATOR_LIMIT:
            _add_with_overflow(sums, panel[start:stop], weights[start:stop], thresholds[start:stop])
        elif bound >= FLOAT_ROOM:
            add_wide(sums, panel, weights, thresholds, start, stop)
        elif drops:
            add_masked(sums, panel, weights, thresholds, start, stop)
        else:
            add_all(sums, panel, weights, thresholds, start, stop)


@_compiled
def _add_with_overflow(sums: Any, panel: Any, weights: Any, thresholds: Any) -> None:
    """As `add_wide`, but a sum that reaches the limit stays there."""
    input_bits, weight_bits = panel.view(np.int32), weights.view(np.int32)
    for row in range(CHANNELS):
        totals = sums[row]
        for tap in range(len(panel)):
            weight = np.float64(np.int32(weight_bits[tap, row] & -2).view(np.float32)) * _HAIR
            threshold = thresholds[tap, row]
            for column in range(WINDOWS):
                total = totals[column]
                is_added = (input_bits[tap, column] & _NO_INPUT > threshold) & (abs(total) < ACCUMULATOR_LIMIT)
                totals[column] = total + _START + panel[tap, column] * weight - _START if is_added else total
        for column in range(WINDOWS):
            if abs(totals[column]) >= ACCUMULATOR_LIMIT:
                totals[column] = np.copysign(OVERFLOWED, totals[column])


@_compiled
def _round(target: Any, sums: Any, scale: float, rounding: Any) -> None:
    """As `narrow`."""
    for column in range(len(target)):
        value = min(max(sums[column] * scale, -INFINITY), INFINITY)
        cut = np.int64(np.float64(value).view(np.int64) & -1 << 41).view(np.float64)
        target[column] = rounding[np.float32(cut).view(np.uint32) >> IGNORED_BITS]
