"""Register offsets that a driver keeps in constant tables, usually one for each chip.

writel(v, dev->base + dev->chip->status)     may reach the `status` of each structure that `chip` could point to
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from anefw import CodeImage
from anefw_symbolic.engine.places import Place
from anefw_symbolic.mmio.survey import Member, Survey, TableField

# Past any of these, the data is taken for something other than register offsets.
_MAX_OFFSET = 1 << 24
_MAX_ENTRIES = 256
_MAX_TABLES = 32


def array_offsets(image: CodeImage, entry: Place, width: int) -> list[int]:
    """The entries that an indexed load may take from a constant array. Only a symbol says where that ends."""
    assert isinstance(entry.base, int)
    first = entry.base + entry.offset
    section = image.section_at(first)
    if section is None or section.writable:
        return []
    addresses = range(first, first + 1)
    if entry.indices:
        end = next((s.address + s.size for s in image.symbols if s.address <= first < s.address + s.size), first)
        addresses = range(first, end, min((s for group in entry.strides.values() for s in group), default=width))
    values = [image.read_integer(address, width) or 0 for address in addresses[: _MAX_ENTRIES + 1]]
    return values if len(values) <= _MAX_ENTRIES and all(value < _MAX_OFFSET for value in values) else []


class Tables:
    """The constant structures that fit everything the code reads as an offset through one field.

    A driver gets its table from a match list at run time, so the pointer itself cannot be followed.
    """

    def __init__(self, image: CodeImage, surveys: Sequence[Survey], uses: Iterable[tuple[TableField, int]]) -> None:
        """`uses` pairs each field with the width of a device access that takes its offset from it."""
        self._image = image
        self._written = {field for survey in surveys for field in survey.written_fields}
        self._assigned = {table for survey in surveys for table in survey.tables}
        self._uses: dict[Member, set[tuple[TableField, int]]] = defaultdict(set)
        for field, width in uses:
            self._uses[field.holder].add((field, width))
        self._fitting: dict[Member, list[dict[int, int]]] = {}

    def offsets(self, field: TableField) -> tuple[int, ...]:
        if field.holder not in self._fitting:
            self._fitting[field.holder] = self._find(field.holder)
        tables = (table for table in self._fitting[field.holder] if field.offset in table)
        return tuple(sorted({field.scale * table[field.offset] + field.addend for table in tables}))

    def _find(self, holder: Member) -> list[dict[int, int]]:
        uses = self._uses[holder]
        if any((holder, field.offset) in self._written for field, _ in uses):
            return []
        assigned = {address for field, address in self._assigned if field == holder}
        tables = [table for start in assigned | set(self._starts) if (table := self._read(start, uses))]
        return tables if len(tables) <= _MAX_TABLES else []

    @cached_property
    def _starts(self) -> list[int]:
        return sorted(set(self._image.pointers.values()))

    @cached_property
    def _boundaries(self) -> list[int]:
        data = [symbol for symbol in self._image.symbols if symbol.kind == "data"]
        return sorted({*self._starts, *(symbol.address + symbol.size for symbol in data), 1 << 64})

    def _read(self, start: int, uses: set[tuple[TableField, int]]) -> dict[int, int] | None:
        section = self._image.section_at(start)
        if section is None or section.writable != section.executable:  # constant data, or a raw image
            return None
        end = self._boundaries[bisect_right(self._boundaries, start)]
        table = {}
        for field, width in uses:
            address = start + field.offset
            value = self._image.read_integer(address, field.width)
            if value is None or address + field.width > end or self._holds_pointer(address):
                return None
            if value >= _MAX_OFFSET or (field.scale * value + field.addend) % width:
                return None
            table[field.offset] = value
        # Two registers cannot share offset 0, so those fields are unset: this chip lacks the registers.
        if list(table.values()).count(0) > 1:
            return {offset: value for offset, value in table.items() if value}
        return table if any(table.values()) else None

    def _holds_pointer(self, address: int) -> bool:
        slot = address - address % 8
        return slot in self._image.pointers or self._image.read_integer(slot, 8) in self._image.imports
