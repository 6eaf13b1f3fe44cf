"""Cast a user's numbers to fp16, and say so where that does more than round them."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anefw import UsageError
from anefw.isa import harmful_zeros

Halves = NDArray[np.float16]

_FP16 = np.finfo(np.float16)
LARGEST, SMALLEST_NORMAL = float(_FP16.max), float(_FP16.tiny)
VANISHES = float(_FP16.smallest_subnormal) / 2
"""A number up to this becomes 0."""


def is_normal(number: float) -> bool:
    """Whether fp16 holds it with all its digits."""
    return SMALLEST_NORMAL <= abs(number) <= LARGEST


def to_halves(what: str, values: ArrayLike, *, is_layer: bool = False) -> Halves:
    """Refuse what overflows. Warn of NaN and of underflow, and in a layer's weights or biases of infinity too."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise UsageError(f"{what} must be real numbers, not {array.dtype}")
    with np.errstate(all="ignore"):
        halves = array.astype(np.float16)
    if (overflowed := np.isinf(halves) & np.isfinite(array)).any():
        raise UsageError(f"{array[overflowed][0]}, in {what}, is past the limit of fp16, {_FP16.max:.0f}")
    if (spoilt := ~np.isfinite(halves) if is_layer else np.isnan(halves)).any():
        _warn(what, array, spoilt, "is not a finite number, and spoils each result that it enters")
    if (lost := _underflowed(array, halves, by_channel=is_layer and array.ndim > 1)).any():
        _warn(what, array, lost, f"becomes {halves[lost][0].item():.3g}: fp16 loses digits below {_FP16.tiny:.2g}")
    return halves


def to_scalar(number: ArrayLike, what: str = "a scalar") -> float:
    array = np.asarray(number)
    if array.ndim:
        raise UsageError(f"a scalar must be one finite number, not {array}; use constant() for an array")
    if array.dtype.kind == "f" and not np.isfinite(array):
        raise UsageError(f"{what} must be one finite number, not {array}")
    return float(to_halves(what, array))


def _underflowed(array: NDArray[Any], halves: Halves, by_channel: bool) -> NDArray[np.bool_]:
    """The small values whose loss matters: many became 0, or there is no larger one beside them to hide the error."""
    if (vanished := harmful_zeros(array, halves)).any():
        return vanished
    neighbours = tuple(range(1, array.ndim)) if by_channel else None
    lost = np.asarray((abs(halves) < _FP16.tiny).all(neighbours, keepdims=True))
    if lost.any():
        with np.errstate(all="ignore"):
            lost = lost & (abs(halves - array.astype(float)) > abs(array) * float(_FP16.eps))
    return lost


def _warn(what: str, array: NDArray[Any], chosen: NDArray[np.bool_], fault: str) -> None:
    place = f" at {np.argwhere(chosen)[0].tolist()}" if array.ndim else ""
    count = f" ({np.count_nonzero(chosen)} of {array.size} values)" if array.ndim else ""
    warnings.warn(f"{array[chosen][0]:g}, in {what}{place}, {fault}{count}", RuntimeWarning, stacklevel=2)
