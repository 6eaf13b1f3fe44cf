"""What a lookup table gives."""

from functools import lru_cache

import numpy as np

from anefw import UnsupportedError, isa
from anefw_emulate.program.numbers import EVERY_HALF, INFINITY, Halves, Reals, narrow, rounded, scalar, widen

# The kinds that reduce their input to a fixed range, with the spacing of knots that span it.
_SPACINGS = {"whole": -5, "exp2": -5, "sqrt": -4, "rsqrt": -4, "reciprocal": -6, "log2": -6}


@lru_cache(maxsize=64)
def table_results(data: bytes) -> Halves:
    """A table's result for every bit pattern."""
    table = isa.unpack_table(data)
    _check(table)
    x = widen(EVERY_HALF)
    argument = x if table.symmetry == "plain" else np.abs(x)
    y = _evaluate(table, argument)
    y = np.where(argument >= scalar(table.limits[1]), scalar(table.beyond[1]), y)
    y = np.where(argument <= scalar(table.limits[0]), scalar(table.beyond[0]), y)
    if table.symmetry != "plain":
        y = np.where(x >= 0, y, -y if table.symmetry == "odd" else 0.0)
    return narrow(y)


def _check(table: isa.Table) -> None:
    if _SPACINGS.get(table.kind, table.spacing_log2) != table.spacing_log2:
        detail = f"knots 2^{table.spacing_log2} apart"
    elif table.kind == "fraction" and any(table.knots):
        detail = "knots that are not zero"
    elif table.kind in {*_SPACINGS, "fraction"} - {"exp2"} and table.symmetry == "plain" and table.limits[0] < 0:
        detail = "negative inputs"
    else:
        return
    raise UnsupportedError(f"a table of kind {table.kind} with {detail} is not modelled")


def _evaluate(table: isa.Table, x: Reals) -> Reals:
    whole = np.floor(x)
    mantissa, exponent = np.frexp(x)
    result: Reals
    match table.kind:
        case "fraction":
            result = x - whole
        case "whole":
            result = whole + _interpolate(table, x - whole)
        case "exp2":
            result = np.ldexp(_interpolate(table, x - whole), whole.clip(-64, 64).astype(int))
        case "log2":
            result = exponent + _interpolate(table, mantissa)
        case "reciprocal":
            result = np.ldexp(_interpolate(table, mantissa), -exponent)
        case "sqrt" | "rsqrt":
            half, odd = np.divmod(exponent, 2)
            result = np.ldexp(_interpolate(table, np.ldexp(mantissa, odd)), half if table.kind == "sqrt" else -half)
        case _:
            last_knot = table.first_knot + (len(table.knots) - 1) * 2.0**table.spacing_log2
            result = np.where(x <= table.first_knot, _line(table.left, x), _interpolate(table, x))
            result = np.where(x >= last_knot, _line(table.right, x), result)
    return result.clip(-INFINITY, INFINITY)


def _interpolate(table: isa.Table, x: Reals) -> Reals:
    """From the knot nearer zero toward the other. The step is rounded before it is added."""
    knots = np.array([scalar(knot) for knot in table.knots])
    position = ((x - table.first_knot) / 2.0**table.spacing_log2).clip(0, len(knots) - 1)
    near = np.where(x < 0, np.ceil(position), np.floor(position)).astype(int)
    far = (near + np.where(x < 0, -1, 1)).clip(0, len(knots) - 1)
    result: Reals = knots[near] + rounded(np.abs(position - near) * (knots[far] - knots[near]))
    return result


def _line(line: tuple[float, float], x: Reals) -> Reals:
    slope, intercept = map(scalar, line)
    return rounded(slope * x) + intercept
