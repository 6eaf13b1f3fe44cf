"""The 128 bytes of a lookup table, and the inverse."""

import math
import struct
from collections.abc import Callable
from typing import NamedTuple, Self

from anefw.errors import UnsupportedError
from anefw.spec import Datapath

TABLE_SIZE = 128

_FORMAT = struct.Struct("<41ehH42x")
_KNOTS = 33
_SYMMETRY_SHIFT = 5


class Table(NamedTuple):
    """A piecewise linear function.

    | `kind` | The knots cover | The result is |
    |---|---|---|
    | `from_zero`, `centred`, `up_to_zero` | x, with 0 at the first, middle or last knot | their value, or a line's |
    | `fraction` | nothing | the fraction of x |
    | `whole`, `exp2` | the fraction of x | their value plus, or times two to, the whole part |
    | `sqrt`, `rsqrt` | a mantissa in [0.5, 2) | their value, scaled by the exponent |
    | `reciprocal`, `log2` | a mantissa in [0.5, 1) | their value, scaled by or added to the exponent |
    """

    kind: str
    spacing_log2: int
    """Knots lie two to this power apart."""
    knots: tuple[float, ...] = (0.0,) * _KNOTS
    symmetry: str = "plain"
    """`odd` mirrors what positive inputs give, and `positive` gives 0 for negative ones."""
    limits: tuple[float, float] = (-math.inf, math.inf)
    beyond: tuple[float, float] = (-math.inf, math.inf)
    """The results at and beyond the limits."""
    left: tuple[float, float] = (0.0, 0.0)
    right: tuple[float, float] = (0.0, 0.0)
    """Slope and intercept from the end knots outward."""

    @property
    def first_knot(self) -> float:
        """The input, fraction or mantissa at which the first knot lies."""
        spacings = {"centred": -(_KNOTS // 2), "up_to_zero": 1 - _KNOTS}.get(self.kind, 0)
        return 0.5 if self.kind in ("reciprocal", "log2") else math.ldexp(spacings, self.spacing_log2)

    def fitted(self, function: Callable[[float], float]) -> Self:
        """This table with a function's values at its knots."""
        inputs = (self.first_knot + math.ldexp(knot, self.spacing_log2) for knot in range(_KNOTS))
        is_root = self.kind in ("sqrt", "rsqrt")
        return self._replace(knots=tuple(0.0 if is_root and x < 0.5 else function(x) for x in inputs))


def unpack_table(data: bytes, datapath: Datapath) -> Table:
    """Raise `UnsupportedError` for a table that no sample explains."""
    kinds, symmetries = datapath.table_kinds, datapath.table_symmetries
    if len(data) != TABLE_SIZE:
        raise UnsupportedError(f"a table of {len(data)} bytes is not modelled: every known one has {TABLE_SIZE}")
    low, high, at_low, at_high, *numbers, shift, mode = _FORMAT.unpack(data)
    symmetry, kind = divmod(mode, 1 << _SYMMETRY_SHIFT)
    if kind not in kinds or symmetry not in symmetries:
        raise UnsupportedError(f"a table of mode {mode:#x} is not modelled")
    if abs(shift) > 64:
        raise UnsupportedError(f"a table whose knots lie 2^{-shift} apart is not modelled")
    *knots, left_slope, left_intercept, right_slope, right_intercept = numbers
    lines = (left_slope, left_intercept), (right_slope, right_intercept)
    return Table(kinds[kind], -shift, tuple(knots), symmetries[symmetry], (low, high), (at_low, at_high), *lines)


def pack_table(table: Table, datapath: Datapath) -> bytes:
    """Each number is rounded to fp16."""
    codes = {name: code for code, name in (*datapath.table_kinds.items(), *datapath.table_symmetries.items())}
    numbers = (*table.limits, *table.beyond, *table.knots, *table.left, *table.right)
    return _FORMAT.pack(*numbers, -table.spacing_log2, codes[table.kind] | codes[table.symmetry] << _SYMMETRY_SHIFT)
