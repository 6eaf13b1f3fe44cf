"""What a lookup table gives, in the engine's arithmetic."""

from functools import lru_cache

from anefw import isa
from anefw_emulate.program.numbers import EVERY_HALF, Halves, narrow, rounded, widen


@lru_cache(maxsize=64)
def table_results(table: isa.Table) -> Halves:
    """A table's result for every bit pattern."""
    return narrow(isa.table_values(table, widen(EVERY_HALF), rounded))


@lru_cache(maxsize=256)
def name_table(table: isa.Table) -> isa.TableMatch | None:
    return isa.name_table(table, rounded)
