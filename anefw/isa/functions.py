"""The functions that lookup tables stand for, on numpy arrays."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

_KNOTS_PER_UNIT, _ERF_LIMIT = 512, 6
"""In float64, erf is 1 from this limit on."""
_BLOCK = 1 << 14


@cache
def _erf_series() -> NDArray[np.float64]:
    """The first five coefficients of erf's Taylor series at each knot. The next term is below float64's rounding."""
    x = np.arange(_ERF_LIMIT * _KNOTS_PER_UNIT + 1) / _KNOTS_PER_UNIT
    slope = 2 / math.sqrt(math.pi) * np.exp(-x * x)
    higher = (slope, -x * slope, (2 * x**2 - 1) / 3 * slope, (3 * x - 2 * x**3) / 6 * slope)
    return np.array([[math.erf(knot) for knot in x], *higher])


def _erf(x: NDArray[Any]) -> NDArray[Any]:
    """numpy has none, and `math.erf` for each value would take longer than the rest of a model."""
    values = np.array(x, np.float64, order="C")
    for block in np.array_split(values.reshape(-1), values.size // _BLOCK + 1):
        size = np.minimum(abs(block), _ERF_LIMIT)
        knots = np.rint(np.nan_to_num(size) * _KNOTS_PER_UNIT).astype(np.intp)
        series = polyval(size - knots / _KNOTS_PER_UNIT, _erf_series().take(knots, 1), tensor=False)
        block[:] = np.copysign(series, block)
    return values


FUNCTIONS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "identity": lambda x: x,
    "relu": lambda x: x.clip(0),
    "relu6": lambda x: x.clip(0, 6),
    "abs": np.abs,
    "sign": np.sign,
    "step": lambda x: (x > 0) * 1.0,
    "nonzero": lambda x: (x != 0) * 1.0,
    "is_zero": lambda x: (x == 0) * 1.0,
    "negative": lambda x: (x < 0) * 1.0,
    "not_negative": lambda x: (x >= 0) * 1.0,
    "not_positive": lambda x: (x <= 0) * 1.0,
    "trunc": np.trunc,
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "frac": lambda x: x - np.trunc(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "erf": _erf,
    "atan": np.arctan,
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "normal_cdf": lambda x: (1 + _erf(x / math.sqrt(2))) / 2,
    "quick_gelu": lambda x: x / (1 + np.exp(-1.702 * x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "hard_swish": lambda x: x * (x / 6 + 0.5).clip(0, 1),
    "softplus": lambda x: np.logaddexp(0, x),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "selu": lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x),
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "reciprocal": np.reciprocal,
    "square": np.square,
    "sin": np.sin,
    "cos": np.cos,
}
