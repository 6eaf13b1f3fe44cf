"""The engine's fp16: ties round away from zero, infinity acts as 65536, and no result is NaN or negative zero."""

from collections.abc import Callable, Iterator
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw import isa
from anefw.spec import common_datapath

Halves = NDArray[np.float16]
Reals = NDArray[np.floating[Any]]
Offsets = NDArray[np.int64]

INFINITY = 65536.0
NOT_A_NUMBER = 1.5 * INFINITY
"""What a NaN in a tensor reads as: the usual NaN's bits, decoded like any other number's."""
FRACTION_BITS = common_datapath().accumulator_fraction_bits
"""Of the accumulator, which is fixed point."""
ACCUMULATOR_LIMIT = common_datapath().accumulator_limit
OVERFLOWED = 2.0**80
"""Stands for a sum that reached the limit. No scale but 0 makes it finite."""
LOWEST_EXPONENT = -14

EVERY_HALF = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
VALUES = np.where(
    np.isnan(EVERY_HALF), np.float32(NOT_A_NUMBER), EVERY_HALF.astype(np.float32).clip(-INFINITY, INFINITY)
)
"""What the engine takes each bit pattern for."""

# Rounding ties away looks at one bit more than it keeps, so these many low bits of a float32 never matter.
IGNORED_BITS = 12
_KEPT_OF_DOUBLE = np.uint64(-1 << 41 & (1 << 64) - 1)
_BLOCK = 1 << 15


@cache
def roundings() -> Halves:
    """The fp16 of every float32, by the bits that matter."""
    magnitudes = np.zeros(1 << 31 - IGNORED_BITS, np.uint16)
    first, last = (np.array([2.0**-25, INFINITY], np.float32).view(np.uint32) >> IGNORED_BITS).tolist()
    # The lowest bit tips each tie away from zero, and moves nothing else.
    tipped = np.arange(first, last, dtype=np.uint32) << IGNORED_BITS | 1
    with np.errstate(over="ignore", under="ignore"):
        magnitudes[first:last] = tipped.view(np.float32).astype(np.float16).view(np.uint16)
    magnitudes[last:] = np.float16(np.inf).view(np.uint16)
    negatives = np.where(magnitudes, magnitudes | 0x8000, magnitudes)
    return np.concatenate([magnitudes, negatives]).view(np.float16)


def widen(halves: Halves, dtype: type[np.floating[Any]] = np.float64) -> Reals:
    return look_up(VALUES, halves).astype(dtype, copy=False)


def narrow(values: Reals) -> Halves:
    """Round float32 or float64 values, once."""
    if values.dtype == np.float64:
        cut = values.clip(-INFINITY, INFINITY).view(np.uint64) & _KEPT_OF_DOUBLE
        values = cut.view(np.float64).astype(np.float32)
    return roundings().take(values.view(np.uint32) >> IGNORED_BITS, mode="clip")


def fixed_point(values: Reals) -> Reals:
    """Round to the accumulator's last bit."""
    return np.asarray(np.ldexp(np.trunc(np.ldexp(values, FRACTION_BITS) + np.copysign(0.5, values)), -FRACTION_BITS))


def rounded(values: Reals) -> Reals:
    return widen(narrow(values))


def as_halves(stored: NDArray[Any]) -> Halves:
    """What the engine makes of stored values. fp16 holds every 8-bit number."""
    return stored if stored.dtype == np.float16 else narrow(stored.astype(np.float32))


def as_stored(halves: Halves, dtype: str) -> NDArray[Any]:
    """Whole numbers round ties away from zero, and saturate."""
    if (code := np.dtype(isa.ELEMENT_TYPES[dtype])).kind == "f":
        return halves.astype(code, copy=False)
    values = widen(halves, np.float32)
    return np.trunc(values + np.copysign(0.5, values)).clip(np.iinfo(code).min, np.iinfo(code).max).astype(code)


def scalar(value: float) -> float:
    """A register's number, as the engine reads it."""
    if np.isfinite(value):
        return value
    return -INFINITY if value < 0 else INFINITY


def look_up(results: NDArray[Any], halves: Halves, out: NDArray[Any] | None = None) -> NDArray[Any]:
    """Apply a function that is given as its result for `EVERY_HALF`."""
    return results.take(halves.view(np.uint16), mode="clip", out=out)


def apply(function: Callable[[Halves], Halves], halves: Halves) -> Halves:
    """Apply a function of single values. A large tensor has more values than there are bit patterns."""
    if halves.size <= len(EVERY_HALF):
        return function(halves)
    results = function(EVERY_HALF)
    mapped = np.empty(halves.shape, np.float16)
    for block in blocks(halves.shape):
        look_up(results, halves[block], mapped[block])
    return mapped


def count_infinite(halves: Halves) -> int:
    return sum(int(np.count_nonzero(halves[block].view(np.uint16) << 1 >= 0xF800)) for block in blocks(halves.shape))


def blocks(shape: tuple[int, ...], weight: int = 1) -> Iterator[tuple[slice, ...]]:
    """Cut an array into pieces that stay in the cache. Each element stands for `weight` values."""
    size = max(1, _BLOCK // weight)
    axis = next(axis for axis in range(len(shape)) if prod(shape[axis + 1 :]) <= size)
    step = size // prod(shape[axis + 1 :])
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield *(slice(index, index + 1) for index in outer), slice(start, start + step)
