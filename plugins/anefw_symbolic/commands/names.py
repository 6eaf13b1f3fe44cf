"""Tables whose records hold a name beside an id or a handler. A position in a table is never taken for an id.

A table counts if it names three quarters of the ids. Read one word off, it would pair each name with the next id, so
the loop that searches it says which is right. If the dispatcher refuses no id, the table's other ids are commands that
get only the common reply.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from anefw_symbolic.commands.code import Code
from anefw_symbolic.engine.algebra import binary, linear
from anefw_symbolic.engine.terms import mask
from anefw_symbolic.strings import string_at

_NAME = re.compile(r"[A-Za-z_][\w .:/-]{1,79}")
_STRIDES = range(16, 65, 8)
_FEWEST_RECORDS = 3
# A firmware may leave its newest commands out of its table.
_LEAST_SHARE_NAMED = 0.75
_FIELDS = ((0, 8), (0, 4), (4, 4), (0, 2), (2, 2), (4, 2), (0, 1))
"""The offset and size of an integer in 8 bytes."""


class Naming(NamedTuple):
    table: int
    names: dict[int, str]
    """By id."""
    share: float
    """How much of the table is used."""
    holds_handlers: bool
    others: dict[int, str]
    """The table's other ids."""
    has_rivals: bool = False
    """Whether another table would name these ids too."""


class _NameRun(NamedTuple):
    slots: range
    names: list[str]


class _Reading(NamedTuple):
    table: int
    stride: int
    distance: int
    """From a name to its key."""
    size: int
    records: dict[int | None, list[str]]


class NameTables:
    def __init__(self, code: Code) -> None:
        self._code = code

    def best(self, handlers: Mapping[int, int | None]) -> Naming | None:
        """The reading of a table that names most of these ids, if it names three in four."""
        ranked = []
        for reading in self._readings:
            records = reading.records
            if len(records) < _LEAST_SHARE_NAMED * len(handlers):
                continue
            matches = {number: records[number] for number in handlers if number in records}
            # A handler with two names does not say which id has which.
            by_handler = {n: records[at] for n, at in handlers.items() if at in records and len(records[at]) == 1}
            holds_handlers = reading.size == 8 and len(by_handler) > len(matches)
            matches = by_handler if holds_handlers else matches
            if len(matches) >= _LEAST_SHARE_NAMED * len(handlers):
                others = {n: names for n, names in records.items() if n is not None and n not in matches}
                others = {} if holds_handlers else others
                share = len(matches) / len(records)
                naming = Naming(reading.table, _one_each(matches), share, holds_handlers, _one_each(others))
                ranked.append((self._rank(reading, naming), naming))
        if not ranked:
            return None
        best = max(ranked, key=lambda pair: pair[0])[1]
        return best._replace(has_rivals=any(naming.table != best.table for _, naming in ranked))

    def _rank(self, reading: _Reading, naming: Naming) -> tuple[float, ...]:
        is_about_commands = any(re.search("cmd|command", name, re.IGNORECASE) for name in naming.names.values())
        # `{id, name}` read as `{name, id}` is off by one record. Where no code searches the table, it shows only in
        # starting where nothing refers to.
        is_announced = reading.table + min(reading.distance // 8 * 8, 0) in self._code.referenced
        merits = (self._is_searched(reading), len(naming.names), naming.holds_handlers, is_about_commands, is_announced)
        return (*merits, naming.share, reading.distance > 0, reading.size)

    def _is_searched(self, reading: _Reading) -> bool:
        """Whether some loop loads a name and, from this far beside it, a key of this size."""
        near = range(reading.table - reading.stride, reading.table + 2 * reading.stride, 4)
        for user in {user.address: user for address in near for user in self._code.users.get(address, ())}.values():
            loads = {(a.address, a.width) for a in self._code.trace(user).accesses if not a.is_write}
            for address, width in loads:
                atoms, start = linear(address)
                walks_names = atoms and start % 2**64 in near and (start - reading.table) % reading.stride == 0
                if (
                    walks_names
                    and width == 8
                    and (binary("add", address, reading.distance % 2**64, 64), reading.size) in loads
                ):
                    return True
        return False

    @cached_property
    def _readings(self) -> list[_Reading]:
        """Each cell of a record is tried as its key, at each size that it could have."""
        readings = []
        for slots, names in self._runs:
            distances = range(8 - slots.step, slots.step, 8)
            for distance in (distance for distance in distances if distance):
                cells = [self._code.image.read_integer(slot + distance, 8) for slot in slots]
                if len(set(cells)) <= len(cells) // 2:
                    continue
                for byte, size in _FIELDS:
                    records: dict[int | None, list[str]] = defaultdict(list)
                    for cell, name in zip(cells, names, strict=True):
                        if cell is not None:
                            records[cell >> 8 * byte & mask(8 * size)].append(name)
                    if len(records) > len(names) // 2:
                        readings.append(_Reading(slots.start, slots.step, distance + byte, size, dict(records)))
        return readings

    @cached_property
    def _runs(self) -> list[_NameRun]:
        image = self._code.image
        texts = {slot: string_at(image, target) for slot, target in image.pointers.items()}
        names = {slot: text for slot, text in texts.items() if text and _NAME.fullmatch(text)}
        # A list of names alone has no cells for ids, and would pass for part of the table beside it.
        names = {slot: name for slot, name in names.items() if not {slot - 8, slot + 8} <= names.keys()}
        runs = []
        for stride in _STRIDES:
            for start in sorted(slot for slot in names if slot - stride not in names):
                end = start
                while end in names:
                    end += stride
                slots = range(start, end, stride)
                if len(slots) >= _FEWEST_RECORDS:
                    runs.append(_NameRun(slots, [names[slot] for slot in slots]))
        return runs


def _one_each(matches: Mapping[int, list[str]]) -> dict[int, str]:
    """Where two tables touch, an id has a name in each. The right one starts as the other ids' names do."""
    starts = Counter(name[:4] for names in matches.values() for name in names)
    return {number: max(names, key=lambda name: starts[name[:4]]) for number, names in matches.items()}
