"""The hardware's arithmetic in exact fractions, one value at a time. It shares nothing with the emulator."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray


def exact(value: float) -> Fraction:
    """Infinity acts as 65536, and NaN as one and a half times that."""
    if math.isnan(value):
        return Fraction(98304)
    return Fraction(float(value)) if math.isfinite(value) else Fraction(-65536 if value < 0 else 65536)


def exponent(value: Fraction) -> int:
    """Subnormal numbers count as the smallest normal ones."""
    return next((power for power in range(16, -14, -1) if abs(value) >= Fraction(2) ** power), -14)


def nearest(value: Fraction, step: Fraction) -> Fraction:
    """Ties go away from zero."""
    return math.floor(abs(value) / step + Fraction(1, 2)) * step * (-1 if value < 0 else 1)


def half(value: Fraction) -> float:
    rounded = nearest(value, Fraction(2) ** (exponent(value) - 10))
    return math.copysign(math.inf, rounded) if abs(rounded) >= 65536 else float(rounded)


def dot(inputs: Iterable[float], weights: Iterable[float], bias: float = 0, scale: float = 1) -> float:
    total = nearest(exact(bias), Fraction(1, 1 << 16))
    for x, w in zip(map(exact, inputs), map(exact, weights), strict=True):
        if exponent(x) + exponent(w) >= -16 and abs(total) < 32768:
            total += nearest(x * w, Fraction(1, 1 << 16))
    return math.copysign(math.inf, total * scale) if abs(total) >= 32768 else half(total * exact(scale))


def convolve(
    x: NDArray[Any], w: NDArray[Any], b: NDArray[Any] | None = None, groups: int = 1, stride: int = 1, pad: int = 0
) -> NDArray[np.float64]:
    """x is [channels, height, width], and w is [outputs, inputs of a group, height, width]."""
    outputs, inputs, height, width = w.shape
    x = np.pad(x, ((0, 0), (pad, pad), (pad, pad)))
    y = np.zeros((outputs, (x.shape[1] - height) // stride + 1, (x.shape[2] - width) // stride + 1))
    for channel, row, column in np.ndindex(y.shape):
        first = channel // (outputs // groups) * inputs
        window = x[first:, row * stride :, column * stride :][:inputs, :height, :width]
        y[channel, row, column] = dot(window.ravel(), w[channel].ravel(), 0 if b is None else b[channel])
    return y
