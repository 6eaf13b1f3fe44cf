"""Resolve a spec's `rules`: the set-ups that hang the chip or fail on it, or whose effect is not known."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from anefw.document import Place, Problem
from anefw.spec.model import Register, Term, array_name
from anefw.spec.schema import bit_range
from anefw.text import parse_integer, unknown_name


class CheckInputs(NamedTuple):
    reads: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()


_SOURCES = ("source1", "source2")
CHECK_INPUTS: Mapping[str, CheckInputs] = {
    "fetch_without_wait": CheckInputs(reads=(*_SOURCES, "source1_skip", "source2_skip")),
    "weights_without_wait": CheckInputs(reads=("waits", "task", "id")),
    "l2_without_wait": CheckInputs(reads=tuple(f"{one}_{how}" for one in _SOURCES for how in ("follows", "ne", "pe"))),
    "never_written": CheckInputs(),
    "broken_chain": CheckInputs(),
    "overwritten": CheckInputs(),
    "result_lost": CheckInputs(),
    "own_operands_overlap": CheckInputs(),
    "result_overlaps_itself": CheckInputs(),
    "larger_than_l2": CheckInputs(limits=("bytes",)),
    "core_overfull": CheckInputs(limits=("bytes", "pixels")),
    "stride_past_buffer": CheckInputs(reads=("source1_depth", "source1_group", "result_depth", "result_group")),
}
"""The checks of `anefw.verifier` that a rule may name."""


class Terms:
    """Looks up what rules name: a role, a field, a whole register, or its unnamed bits as `REGISTER.other`.

    `BLOCK.*` is all of a block's registers, `REGISTER@HIGH:LOW` some bits of one, and `0x…` an address.
    """

    def __init__(self, registers: Iterable[Register], header: Iterable[Register], place: Place) -> None:
        self.problems: list[Problem] = []
        self._place = place
        self._named: dict[str, list[tuple[Term, Mapping[int, str]]]] = defaultdict(list)
        for in_header, group in ((False, registers), (True, header)):
            for register in group:
                self._add(register, in_header)

    def _add(self, register: Register, in_header: bool) -> None:
        array = array_name(register.name)
        for suffix, mask in (("", 0xFFFFFFFF), (".other", 0xFFFFFFFF & ~register.named_bits)):
            self._named[array + suffix].append((Term(register.name + suffix, register.address, in_header, mask), {}))
        self._named[f"{array.partition('.')[0]}.*"].append(
            (Term(register.name, register.address, in_header, 0xFFFFFFFF), {})
        )
        for field in register.fields:
            term = Term(f"{register.name}.{field.name}", register.address, in_header, field.mask, field)
            for name in filter(None, (f"{array}.{field.name}", field.role)):
                self._named[name].append((term, field.enum))

    def knows(self, name: str) -> bool:
        return bool(self._find(name))

    def _find(self, name: str) -> list[tuple[Term, Mapping[int, str]]]:
        register, _, bits = name.partition("@")
        found = self._named.get(register, [])
        if bits:  # A role may have a register's name.
            found = [(term, enum) for term, enum in found if term.field is None] or found
        if re.fullmatch("0x[0-9a-f]{1,8}", register):
            found = [(Term(register, int(register, 16), False, 0xFFFFFFFF), {})]
        try:
            lsb, width = bit_range(bits or "31:0")
        except ValueError:
            return []
        return [(term._replace(mask=term.mask & (1 << width) - 1 << lsb), enum) for term, enum in found]

    def resolve(self, entries: Mapping[str, tuple[str, ...]]) -> tuple[Term, ...]:
        """An array gives a term for each element. An inherited term whose field is gone gives none."""
        terms = []
        for name, texts in entries.items():
            place = getattr(name, "place", self._place)
            if not self.knows(name) and place.path == self._place.path:
                self.problems.append(Problem(place, unknown_name("field", name, self._named)))
            for term, enum in self._find(name):
                try:
                    values = frozenset(_value(text, enum) for text in texts)
                except ValueError as error:
                    if place.path == self._place.path:
                        self.problems.append(Problem(place, f"{name}: {error}"))
                    else:  # This generation lacks one of the inherited names, which then matches nothing.
                        terms.append(
                            term._replace(values=frozenset(_value(t, enum) for t in texts if t in enum.values()))
                        )
                else:
                    terms.append(term._replace(values=values))
        return tuple(terms)


def _value(text: str, enum: Mapping[int, str]) -> int | str:
    if text in enum.values():
        return str(text)
    number = parse_integer(text)
    return enum.get(number, number)
