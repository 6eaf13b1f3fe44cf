"""What a lookup table gives."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw.errors import UnsupportedError
from anefw.isa.tables import Table

Reals = NDArray[np.floating[Any]]
Rounding = Callable[[Reals], Reals]

_INFINITY = 65536.0
"""What the engine takes infinity for."""
# The kinds that reduce their input to a fixed range, with the spacing of knots that span it.
_SPACINGS = {"whole": -5, "exp2": -5, "sqrt": -4, "rsqrt": -4, "reciprocal": -6, "log2": -6}


def table_values(table: Table, x: Reals, rounded: Rounding = np.asarray) -> Reals:
    """A table's results for finite inputs, before the last rounding. `rounded` is applied to each step on the way."""
    _check(table)
    argument = x if table.symmetry == "plain" else np.abs(x)
    y = _evaluate(table, argument, rounded)
    y = np.where(argument >= _finite(table.limits[1]), _finite(table.beyond[1]), y)
    y = np.where(argument <= _finite(table.limits[0]), _finite(table.beyond[0]), y)
    return y if table.symmetry == "plain" else np.where(x >= 0, y, -y if table.symmetry == "odd" else 0.0)


def _finite(value: float) -> float:
    if np.isfinite(value):
        return value
    return -_INFINITY if value < 0 else _INFINITY


def _check(table: Table) -> None:
    if _SPACINGS.get(table.kind, table.spacing_log2) != table.spacing_log2:
        detail = f"knots 2^{table.spacing_log2} apart"
    elif table.kind == "fraction" and any(table.knots):
        detail = "knots that are not zero"
    elif table.kind in {*_SPACINGS, "fraction"} - {"exp2"} and table.symmetry == "plain" and table.limits[0] < 0:
        detail = "negative inputs"
    else:
        return
    raise UnsupportedError(f"a table of kind {table.kind} with {detail} is not modelled")


def _evaluate(table: Table, x: Reals, rounded: Rounding) -> Reals:
    interpolate = partial(_interpolate, table, rounded)
    whole = np.floor(x)
    mantissa, exponent = np.frexp(x)
    result: Reals
    match table.kind:
        case "fraction":
            result = x - whole
        case "whole":
            result = whole + interpolate(x - whole)
        case "exp2":
            result = np.ldexp(interpolate(x - whole), whole.clip(-64, 64).astype(int))
        case "log2":
            result = exponent + interpolate(mantissa)
        case "reciprocal":
            result = np.ldexp(interpolate(mantissa), -exponent)
        case "sqrt" | "rsqrt":
            half, odd = np.divmod(exponent, 2)
            result = np.ldexp(interpolate(np.ldexp(mantissa, odd)), half if table.kind == "sqrt" else -half)
        case _:
            last_knot = table.first_knot + (len(table.knots) - 1) * 2.0**table.spacing_log2
            result = np.where(x <= table.first_knot, _line(table.left, x, rounded), interpolate(x))
            result = np.where(x >= last_knot, _line(table.right, x, rounded), result)
    return result.clip(-_INFINITY, _INFINITY)


def _interpolate(table: Table, rounded: Rounding, x: Reals) -> Reals:
    """From the knot nearer zero toward the other. Their difference is rounded, and then the step."""
    knots = np.array([_finite(knot) for knot in table.knots])
    position = ((x - table.first_knot) / 2.0**table.spacing_log2).clip(0, len(knots) - 1)
    near = np.where(x < 0, np.ceil(position), np.floor(position)).astype(int)
    far = (near + np.where(x < 0, -1, 1)).clip(0, len(knots) - 1)
    result: Reals = knots[near] + rounded(np.abs(position - near) * rounded(knots[far] - knots[near]))
    return result


def _line(line: tuple[float, float], x: Reals, rounded: Rounding) -> Reals:
    slope, intercept = map(_finite, line)
    return rounded(slope * x) + intercept
