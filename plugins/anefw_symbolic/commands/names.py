"""Tables whose records hold a name beside an id or a handler. A position in a table is never taken for an id."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from anefw_symbolic.commands.code import Code
from anefw_symbolic.strings import string_at

_NAME = re.compile(r"[A-Za-z_][\w .:/-]{1,79}")
_STRIDES = range(16, 65, 8)
_FEWEST_RECORDS = 3


class Naming(NamedTuple):
    table: int
    names: dict[int, str]
    """By id."""
    share: float
    """How much of the table is used."""
    holds_handlers: bool


class _Run(NamedTuple):
    slots: range
    names: list[str]


class NameTables:
    def __init__(self, code: Code) -> None:
        self._code = code

    def best(self, handlers: Mapping[int, int | None]) -> Naming | None:
        """The reading of a table that names most of these ids, if it names three in four."""
        ranked = [
            ranking
            for run in self._runs
            for distance in range(8 - run.slots.step, run.slots.step, 2)
            for ranking in self._readings(run, distance, handlers)
        ]
        return max(ranked, key=lambda ranking: ranking[0])[1] if ranked else None

    def _readings(
        self, run: _Run, distance: int, handlers: Mapping[int, int | None]
    ) -> Iterator[tuple[tuple[object, ...], Naming]]:
        """Take the cell at a distance from each name for its key, at each size that it could have."""
        image = self._code.image
        for size in (8, 4, 2, 1) if not 0 <= distance < 8 else ():
            if distance % size:
                continue
            records = defaultdict(list)
            for slot, name in zip(run.slots, run.names, strict=True):
                records[image.read_integer(slot + distance, size)].append(name)
            if len(records) <= len(run.names) // 2:
                continue
            by_handler = {number: records[handler] for number, handler in handlers.items() if handler in records}
            by_id = {number: records[number] for number in handlers if number in records}
            holds_handlers = size == 8 and len(by_handler) > len(by_id)
            matches = by_handler if holds_handlers else by_id
            if holds_handlers:  # a handler with two names does not say which id has which
                matches = {number: names for number, names in matches.items() if len(names) == 1}
            if 4 * len(matches) < 3 * len(handlers):
                continue
            naming = Naming(run.slots.start, _one_each(matches), len(matches) / len(records), holds_handlers)
            # `{id, name}` read as `{name, id}` is off by one record, and starts where nothing refers to.
            start = run.slots.start + min(distance // 8 * 8, 0)
            is_about_commands = any(re.search("cmd|command", name, re.IGNORECASE) for name in naming.names.values())
            is_announced = start in self._code.referenced
            yield (
                (len(matches), holds_handlers, is_about_commands, is_announced, naming.share, distance > 0, size),
                naming,
            )

    @cached_property
    def _runs(self) -> list[_Run]:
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
                    runs.append(_Run(slots, [names[slot] for slot in slots]))
        return runs


def _one_each(matches: Mapping[int, list[str]]) -> dict[int, str]:
    """Where two tables touch, an id has a name in each. The right one starts as the other ids' names do."""
    starts = Counter(name[:4] for names in matches.values() for name in names)
    return {number: max(names, key=lambda name: starts[name[:4]]) for number, names in matches.items()}
