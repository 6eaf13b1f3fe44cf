"""How far values are from their reference."""

import math

import numpy as np

from anefw.graph import Array

LARGEST = float(np.finfo(np.float16).max)
SMALLEST_NORMAL = float(np.finfo(np.float16).tiny)
SUBNORMAL_STEP = float(np.finfo(np.float16).smallest_subnormal)
ROUNDING = 2.0**-9
"""The share of a value that a task's few roundings can take. Each takes up to 2^-11."""
HUGE = 2.0**60
"""Stands for infinity in exact arithmetic. It spoils what infinity spoils, but times 0 it is 0, as on the chip.
It lies far above 1e12, or it would pass for the right result of dividing by a common guard."""
_LOWEST_SCORE = -1000
"""To a softmax, anything below this is as good as the -1e9 of a mask."""
_BLOCK = 1 << 15


def with_huge(values: Array) -> Array:
    is_infinite = np.isinf(values)
    return np.where(is_infinite, np.copysign(np.float64(HUGE), values), values) if is_infinite.any() else values


def error_of(values: Array, reference: Array, *, may_be_masked: bool = False) -> float:
    """The root mean square of the difference, as a share of the reference's. An infinite value makes it at least 1.

    Where the reference is no number, as for the root of a negative one, the chip cannot be wrong.
    """
    difference = size = floor = 0.0
    flags = ["external_loop", "buffered", "zerosize_ok"]
    for got, true in np.nditer([values, reference], flags, op_dtypes=["f8", "f8"], buffersize=_BLOCK):  # type: ignore[arg-type]
        counts = np.isfinite(true)
        if may_be_masked:
            counts &= (true >= -LARGEST) | (got > _LOWEST_SCORE)
        if not counts.all():
            got, true = got[counts], true[counts]
        if not np.isfinite(got).all():
            got = np.nan_to_num(got, nan=LARGEST, posinf=LARGEST, neginf=-LARGEST)
            floor = 1.0
        difference += np.square(got - true).sum()
        size += np.square(true).sum()
    error = math.sqrt(difference / size) if 0 < size < math.inf else float(difference > 0)
    return max(error, floor)
