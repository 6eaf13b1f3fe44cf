"""Name the function that a lookup table stands for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from anefw.isa.functions import FUNCTIONS
from anefw.isa.table_results import Reals, Rounding, table_values
from anefw.isa.tables import Table

_LARGEST = float(np.finfo(np.float16).max)
_HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
_X = _HALVES[np.isfinite(_HALVES)].astype(float)
_WORST_NAMED = 0.04
"""Twice the error of the coarsest table of Apple's that is known, which is its atan."""


@dataclass(frozen=True)
class TableMatch:
    function: str
    worst_error: float
    """Absolute where the function is within ±1, and relative beyond."""
    worst_input: float
    low: float = -_LARGEST
    high: float = _LARGEST
    """The inputs that were compared."""


def name_table(table: Table, rounded: Rounding = np.asarray) -> TableMatch | None:
    """The function nearest the table over every finite input, or else between the table's limits."""
    results = rounded(table_values(table, _X, rounded))
    low, high = table.limits
    argument = np.abs(_X) if table.symmetry == "odd" else _X
    with np.errstate(all="ignore"):
        for inputs in (np.ones(len(_X), bool), (low < argument) & (argument < high)):
            matches = [_compare(name, values, results, inputs) for name, values in _candidates(table)]
            if best := min(filter(None, matches), key=lambda match: match.worst_error, default=None):
                return best
    return None


@cache
def _values(name: str) -> Reals:
    return FUNCTIONS[name](_X)


def _candidates(table: Table) -> Iterator[tuple[str, Reals]]:
    """The plain functions, then those whose parameters the table suggests."""
    yield from ((name, _values(name)) for name in FUNCTIONS)
    slope = table.left[0]
    (floor, ceiling) = table.beyond
    yield f"leaky_relu({slope:.3g})", np.where(_X < 0, slope * _X, _X)
    if math.isfinite(floor):
        yield f"elu({-floor:.3g})", np.where(_X < 0, -floor * np.expm1(_X), _X)
    yield f"clip({floor:.4g}, {ceiling:.4g})", _X.clip(floor, ceiling)
    if table.symmetry == "odd":
        # The compiler splits a function into a part that it can mirror, and a rest.
        for name in ("sigmoid", "tanh", "atan"):
            if start := float(FUNCTIONS[name](np.array(max(table.limits[0], 0.0)))):
                yield f"{name} - {start:.4g}", np.sign(_X) * (FUNCTIONS[name](np.abs(_X)) - start)


def _compare(name: str, values: Reals, results: Reals, inputs: NDArray[np.bool_]) -> TableMatch | None:
    compared = inputs & (np.abs(values) <= _LARGEST)
    if not compared.any():
        return None
    x, values = _X[compared], values[compared]
    errors = np.abs(results[compared] - values) / np.maximum(np.abs(values), 1)
    worst = int(errors.argmax())
    # Anything is near a function that hardly moves.
    if not errors[worst] < min(_WORST_NAMED, np.ptp(values) / 10):
        return None
    return TableMatch(name, float(errors[worst]), float(x[worst]), float(x.min()), float(x.max()))
