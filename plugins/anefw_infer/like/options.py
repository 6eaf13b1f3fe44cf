"""The places in the new generation where a known field may lie, and the evidence for each."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple

from anefw import isa
from anefw.spec import Field
from anefw_infer.bits import lowest, ones, runs, span, varying
from anefw_infer.fields.claims import Encoding, arrangements
from anefw_infer.layout import LARGEST_SCALE
from anefw_infer.like.pairs import Pair, Trace
from anefw_infer.probes import Home

FLOAT_WIDTHS: Mapping[Encoding, int] = {"fp16": 16, "fp32": 32}

_WIDEST_ENUM = 6
_MOST_OPTIONS = 48
_RECODED = 5.0
"""Bits, for an enum whose codes have changed."""
_PER_VALUE = 12.0
"""Bits. Many flags just follow the kind of task, so more tasks with the same few values add no evidence."""
_VALUES_FOR_AN_OUTLIER = 6
"""Two compilers may do a few probes differently. A field that has this many values may have one that disagrees."""
_INTACT = 0.75
"""The share of a register's set bits that must stay, for it to count as the same register."""


class Option(NamedTuple):
    home: Home
    lsb: int
    width: int
    """As wide as the probes show."""
    score: float
    codes: Mapping[int, int] | None = None
    """For an enum with other codes: the known code of each new one."""
    dropped: int = 0
    """Low bits of the known field that the new one does not have."""
    type: Encoding | None = None
    """For a float: its precision here."""
    less: int = 0
    """By how much the bits here are less than the known field's, as for a size less one."""

    @property
    def mask(self) -> int:
        return ones(self.lsb, self.width)


class Options:
    def __init__(self, pairs: Sequence[Pair], reserved: Mapping[Home, int]) -> None:
        self.reserved = reserved
        homes = sorted({home for pair in pairs for home in pair.new.words})
        self.columns = {home: tuple(pair.new.words.get(home) for pair in pairs) for home in homes}
        self.targets = {home: tuple(pair.new.target(home) for pair in pairs) for home in homes}
        self.relocates = any(map(any, self.targets.values()))
        self._likeness = cache(self._register_likeness)
        self._timing = cache(self._written_alike)
        self._known = cache(lambda home: tuple(pair.known.words.get(home) for pair in pairs))

    def of(self, trace: Trace) -> list[Option]:
        options = list(self._following(trace)) if trace.seen else []
        if trace.needed and trace.used != trace.values:
            options += self._following(trace._replace(values=trace.used))
        return sorted((option for option in options if option.score > 3), key=lambda o: -o.score)[:_MOST_OPTIONS]

    def _following(self, trace: Trace) -> Iterator[Option]:
        changes, needed = len(trace.seen) > 1, len(trace.needed)
        for home, column in self.columns.items():
            if not changes and not self._likeness(trace.home, home) and not self._may_be_alone(trace, home):
                continue
            both = [
                (v, word) for v, word in zip(trace.values, column, strict=True) if v is not None and word is not None
            ]
            if not both or (trace.field.in_header != home.in_header and not changes):
                continue
            values, words = zip(*both, strict=True)
            is_used = any(v is not None and word is not None for v, word in zip(trace.used, column, strict=True))
            if needed and not is_used and not any(values):
                continue
            intact = self._likeness(trace.home, home)
            # Where the new generation leaves the register out, the field must hold one value: its reset value.
            left_out = {v for v, word in zip(trace.used, column, strict=True) if word is None and v is not None}
            context = self._presence(trace, home) - 6 * (len(left_out) > 1)
            resets = len(left_out) == 1 and left_out.isdisjoint(values)
            shown = [*values, *[None] * column.count(None) * resets]
            behaviour = min(arrangements(shown), _PER_VALUE * (len(set(shown)) - 1) / (1 if needed > 1 else 2))
            if changes and not behaviour and len(left_out) > 1:
                continue
            for option in _matches(trace, home, values, words):
                stays = option.lsb == trace.field.lsb + option.dropped and option.codes is None and not option.less
                if not option.mask & self.reserved.get(home, 0) and (
                    behaviour or (stays and intact) or _fills(option, words)
                ):
                    score = option.score + behaviour + context + stays * (1 + intact)
                    yield option._replace(score=score)

    def _may_be_alone(self, trace: Trace, home: Home) -> bool:
        """A field that never changes shows only by when it is written."""
        return any(trace.values) and not all(trace.written) and self._presence(trace, home) > 0

    def _presence(self, trace: Trace, home: Home) -> float:
        """Evidence from the tasks that write the two registers, and from what those are relocated against."""
        score = self._timing(trace.written, home)
        if self.relocates and (trace.field.role or "").endswith(".base") and any(trace.targets):
            agree = all(a == b for a, b in zip(trace.targets, self.targets[home], strict=True) if a and b)
            score += 12 if agree and any(self.targets[home]) else -12
        return score

    def _written_alike(self, known: tuple[bool, ...], home: Home) -> float:
        written = [word is not None for word in self.columns[home]]
        mismatches = sum(a != b for a, b in zip(known, written, strict=True))
        return -min(mismatches, 2.0) if mismatches else min(arrangements(written), 12)

    def _register_likeness(self, known: Home, new: Home) -> float:
        """Evidence that a whole register has only moved."""
        words = set(zip(self._known(known), self.columns[new], strict=True))
        both = {(a, b) for a, b in words if a is not None and b is not None}
        kept, either = sum((a & b).bit_count() for a, b in both), sum((a | b).bit_count() for a, b in both)
        if not both or known.in_header != new.in_header or kept < _INTACT * either:
            return 0
        return 2 + min(2 * kept - either, 10)


def _fills(option: Option, words: Sequence[int]) -> bool:
    return any(words) and all(word & ~option.mask == 0 for word in words)


def _matches(trace: Trace, home: Home, values: Sequence[int], words: Sequence[int]) -> Iterator[Option]:
    field, largest = trace.field, max(values)
    if field.type in FLOAT_WIDTHS:
        yield from _floats(field, home, set(zip(values, words, strict=True)))
    elif not largest:
        if field.lsb < 32 and not any(word >> field.lsb & 1 for word in words):
            yield Option(home, field.lsb, 1, 0)
    else:
        # A count of bytes may be kept in larger units.
        is_bytes = field.scale > 1 or (field.role or "").endswith(("stride", ".base", ".offset", ".size"))
        spare = min(lowest(value) for value in values if value) * is_bytes
        spare = min(spare, (LARGEST_SCALE // field.scale).bit_length() - 1)
        width = largest.bit_length()
        digits = min(sum(value.bit_count() for value in set(values)), 8)
        distinct = sorted(set(zip(values, words, strict=True)), reverse=True)
        allowed = len(set(values)) // _VALUES_FOR_AN_OUTLIER
        for shift in range(-spare, 33 - width):
            lsb, dropped = max(shift, 0), max(-shift, 0)
            mask = ones(0, width - dropped)
            misses = (pair for pair in distinct if (pair[1] >> lsb & mask) << dropped != pair[0])
            if (missed := len(list(islice(misses, allowed + 1)))) <= allowed:
                # The bit above the largest value is clear, unless the field ends there.
                beside = any(w >> lsb + width - dropped & 1 for w in words) and width < field.width
                yield Option(home, lsb, width - dropped, digits - 2 * beside - _RECODED * missed, dropped=dropped)
        if not (is_bytes or field.enum) and len(set(values)) > 1:
            yield from _offset(home, distinct, -field.bias or 1, digits)
        if spare:
            yield from _in_larger_units(home, values, words, spare, digits)
    if field.enum and len(set(values)) > 1 and len(trace.needed) > 1:
        yield from _recoded(home, values, words, len(trace.seen) > len(set(values)))


def _floats(field: Field, home: Home, seen: set[tuple[int, int]]) -> Iterator[Option]:
    """The same numbers in either precision."""
    digits = min(sum(value.bit_count() for value in {value for value, _ in seen}), 8)
    for encoding, width in FLOAT_WIDTHS.items():
        for lsb in range(33 - width):
            here = replace(field, type=encoding, lsb=lsb, width=width)
            numbers = ((isa.field_value(field, v << field.lsb), isa.field_value(here, word)) for v, word in seen)
            tolerance = 0 if encoding == field.type else 2**-10
            if (digits or here == field) and all(
                math.isclose(float(a), float(b), rel_tol=tolerance) for a, b in numbers
            ):
                yield Option(home, lsb, width, digits, type=encoding)


def _offset(home: Home, seen: Sequence[tuple[int, int]], less: int, digits: int) -> Iterator[Option]:
    """A size that one generation holds as it is, and the other less one."""
    width = (max(value for value, _ in seen) - less).bit_length()
    for lsb in range(33 - width) if width else ():
        if all(word >> lsb & ones(0, width) == value - less for value, word in seen):
            yield Option(home, lsb, width, digits - _RECODED, less=less)


def _in_larger_units(
    home: Home, values: Sequence[int], words: Sequence[int], spare: int, digits: int
) -> Iterator[Option]:
    """The same number without its clear low bits, where other fields lie in their place."""
    width = max(values).bit_length() - spare
    for lsb in range(1, 33 - width):
        if all((word >> lsb & ones(0, width)) << spare == value for value, word in zip(values, words, strict=True)):
            yield Option(home, lsb, width, digits - 1, dropped=spare)


def _recoded(home: Home, values: Sequence[int], words: Sequence[int], spare: bool) -> Iterator[Option]:
    """Ranges that have one code for each of the known field's values."""
    groups = defaultdict(list)
    for value, word in zip(values, words, strict=True):
        groups[value].append(word)
    steady, changes = ones(0, 32), varying(words)
    for group in groups.values():
        steady &= ~varying(group)
    for start, room in runs(steady):
        changing = [bit for bit in range(start, start + room) if changes >> bit & 1]
        for low, high in ((low, high) for low in changing for high in changing if 0 <= high - low < _WIDEST_ENUM):
            lsb, width = span(1 << low | 1 << high)
            # One more bit leaves a code for a value that is only ever left out.
            width += spare and len(groups) == 1 << width and high + 1 < start + room
            codes = {group[0] >> lsb & ones(0, width): value for value, group in groups.items()}
            if len(codes) == len(groups):
                yield Option(home, lsb, width, 2 - _RECODED - width / 4, codes)
