"""Activations, and the tables of those that need one.

A table has 33 knots, as Apple's do. Apple's `silu` has other knots, and the range of `gelu` is not taken from Apple's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from anefw import UsageError, isa
from anefw.document import DocumentError, Problem, convert
from anefw.graph import OPERATIONS, Array
from anefw_compile.facts import TABLES, read_facts
from anefw_compile.target import Fact, Target, check_sources

# The chip has no table for these. Each is another table's function of a scaled input.
_SCALED = {"exp": ("exp2", float(np.float16(math.log2(math.e))))}
_POINTS_PER_KNOT = 16


class Activation(NamedTuple):
    """What the neural cores do to a sum: scale it, then apply `kind`."""

    kind: str = "none"
    scale: float = 1.0
    table: bytes = b""


@dataclass(kw_only=True)
class _TableEntry(Fact):
    kind: str
    spacing_log2: int
    symmetry: str = "plain"
    knots: Literal["sampled", "fitted", "zero"] = "sampled"
    limits: tuple[float, ...]
    beyond: tuple[float, ...]
    left: tuple[float, ...] = (0.0, 0.0)
    right: tuple[float, ...] = (0.0, 0.0)


@dataclass(kw_only=True)
class _TablesFile:
    sources: dict[str, str]
    tables: dict[str, _TableEntry]


def leaky_relu(target: Target, slope: float) -> Activation:
    table = isa.Table("centred", 0, left=(slope, 0.0), right=(1.0, 0.0))
    return Activation(
        "table", table=isa.pack_table(table.fitted(lambda x: x if x > 0 else slope * x), target.spec.datapath)
    )


def find_activation(target: Target, name: str | None) -> Activation:
    if name is None or name == "relu":
        return Activation(name or "none")
    file = convert(read_facts(target.specs, TABLES), _TablesFile)
    if name not in file.tables:
        raise UsageError(f"there is no table for {name}; there are {', '.join(file.tables)}")
    entry = file.tables[name]
    (function, scale) = _SCALED.get(name, (name, 1.0))
    check_sources([entry], file.sources)
    try:
        limits, beyond, left, right = ((a, b) for a, b in (entry.limits, entry.beyond, entry.left, entry.right))
        table = isa.Table(entry.kind, entry.spacing_log2, (), entry.symmetry, limits, beyond, left, right)
        curve = OPERATIONS[function].reference
        table = table.fitted(lambda x: 0.0 if entry.knots == "zero" else float(curve(np.array(x))))
        data = isa.pack_table(_least_squares(table, curve) if entry.knots == "fitted" else table, target.spec.datapath)
    except (ArithmeticError, KeyError, ValueError) as error:
        raise DocumentError([Problem(entry.place, f"this makes no table of {name}: {error}")]) from None
    return Activation("table", scale, data)


def _least_squares(table: isa.Table, curve: Callable[[Array], Array]) -> isa.Table:
    """Move the knots off the curve, so that the lines between them cross it. That about halves their error.

    The knot at 0 stays, or small inputs would all be off by the same amount.
    """
    count = len(table.knots)
    places = table.first_knot + np.ldexp(np.arange(count), table.spacing_log2)
    points = np.linspace(places[0], places[-1], count * _POINTS_PER_KNOT)
    shares = np.stack([np.interp(points, places, one) for one in np.eye(count)], axis=1)
    knots = np.array(table.knots)
    is_free = places != 0
    knots[is_free] += np.linalg.lstsq(shares[:, is_free], curve(points) - shares @ knots)[0]
    return table._replace(knots=tuple(knots.tolist()))
