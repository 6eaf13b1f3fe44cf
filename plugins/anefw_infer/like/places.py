"""Weigh the places of one known field, in its own coding and in others that a new generation may use."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from math import gcd, inf
from typing import NamedTuple

import numpy as np

from anefw.spec import Field, Grammar, Register, slot_role
from anefw_infer.bits import ones
from anefw_infer.layout import LARGEST_SCALE, framing_bits
from anefw_infer.like import costs
from anefw_infer.like.evidence import Codes, Evidence
from anefw_infer.like.keys import FLOAT_WIDTHS, WORD_BITS, Key, Value, is_choice, name_of
from anefw_infer.probes import Location

SETTLED = 3.0
"""Bits. With less evidence, a field is placed only by its neighbours."""
_REFUTED = -4.0
"""Bits. With less evidence, a role is not carried over with its register. A compiler's choice that varies is."""
_BEST_MOVES = 12
_BYTES = ("stride", ".base", "_base", ".offset", ".size")


class Place(NamedTuple):
    """Some bits of a register, and how they hold a value."""

    field: Field
    """With the new generation's lowest bit and coding. It is as wide as it may turn out to be."""
    shown: int
    """The width that its expected values need."""
    evidence: float
    cost: float = 0.0
    """Of the changes to the known field."""
    need: float = 0.0
    """What is saved by having the field anywhere at all."""

    @property
    def mask(self) -> int:
        return ones(self.field.lsb, self.shown)


class _Coding(NamedTuple):
    field: Field
    cost: float
    shown: int
    bits: np.ndarray
    """By element of the array, register and lowest bit."""


class Places:
    def __init__(self, evidence: Evidence, grammar: Grammar) -> None:
        self._evidence = evidence
        self.locations = evidence.locations
        self._rows: dict[bool, dict[int, int]] = {True: {}, False: {}}
        for row, location in enumerate(self.locations):
            self._rows[location.in_header][location.address] = row
        self._framing = framing_bits(grammar)
        self.header_bytes = 4 * (grammar.header_words + bool(grammar.extra_header_word))
        self._codings: dict[object, list[_Coding]] = {}
        self._codes: dict[object, list[Codes]] = {}

    def rows(self, starts: Sequence[int], steps: Sequence[int], in_header: bool) -> np.ndarray:
        """For each first address, the rows of evidence for an array's registers."""
        known = self._rows[in_header]
        rows = [[known.get(start + step, len(self.locations)) for step in steps] for start in starts]
        return np.array(rows, int).reshape(len(starts), len(steps))

    def best_in_register(self, field: Field, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, what the field saves at its best place in that register."""
        shifted = costs.FIELD_SHIFTED * (np.arange(WORD_BITS) != field.lsb)
        options = [
            (_summed(one.bits, rows) - one.cost - shifted).max(axis=1) for one in self._codings_of(field, rows.shape[1])
        ]
        if rows.shape[1] == 1:
            for codes in self._codes_of(field):
                options.append(
                    np.where(rows[:, 0] == codes.row, codes.bits - _as_place(codes).cost - shifted[codes.field.lsb], 0)
                )
        return np.asarray(np.max(options, axis=0)) if options else np.zeros(len(rows))

    def never_written(self, register: Register) -> float:
        """The evidence for a register that no task writes. It is against it if a field should have changed."""
        codings = (self._codings_of(field, 1)[:1] for field in register.fields)
        return min([0.0, *(float(own.bits[0, -1, 0]) for found in codings for own in found)])

    def in_register(self, field: Field, rows: np.ndarray, location: Location) -> Iterator[Place]:
        """The places in one register that are worth trying."""
        options = []
        for coding in self._codings_of(field, len(rows)):
            bits = _summed(coding.bits, rows[None])[0]
            gaining = np.flatnonzero(bits > coding.cost + costs.FIELD_SHIFTED)
            for lsb in dict.fromkeys((field.lsb, *gaining.tolist())):
                options.append(Place(replace(coding.field, lsb=lsb), coding.shown, float(bits[lsb]), coding.cost))
        if len(rows) == 1:
            options += [_as_place(codes) for codes in self._codes_of(field) if codes.row == rows[0]]
        for place in options:
            shifted = costs.FIELD_SHIFTED if place.field.lsb != field.lsb else 0
            place = place._replace(cost=place.cost + shifted, need=self._need(field))
            if not self._fits(place, location):
                continue
            if place.evidence > place.cost:
                yield place
            elif field.role and not place.cost and (is_choice(field.role) or place.evidence > _REFUTED):
                yield place._replace(evidence=max(place.evidence, -costs.ROLE_NEEDED))

    def anywhere(self, field: Field, expected: Location) -> list[tuple[Location, Place]]:
        """The best places in any register. `expected` is where the rest of its block would put its own."""
        need = self._need(field)
        options = [(codes.row, _as_place(codes)) for codes in self._codes_of(field)]
        for coding in self._codings_of(field, 1):
            bits = coding.bits[0, :-1]
            for row, lsb in zip(*np.nonzero(bits > coding.cost + max(costs.FIELD_MOVED - need, SETTLED)), strict=True):
                here = replace(coding.field, lsb=int(lsb))
                options.append((row, Place(here, coding.shown, float(bits[row, lsb]), coding.cost)))
        found = []
        for row, place in options:
            location = self.locations[row]
            is_same_space = location.in_header == expected.in_header
            by_distance = costs.of_distance(location.address - expected.address) if is_same_space else inf
            away = min(by_distance, costs.ANY_REGISTER)
            place = place._replace(cost=place.cost + costs.FIELD_MOVED + away, need=need)
            if place.evidence + need > place.cost and self._fits(place, location):
                found.append((location, place))
        return sorted(found, key=lambda option: option[1].cost - option[1].evidence)[:_BEST_MOVES]

    def _need(self, field: Field) -> float:
        if not field.role:
            return 0.0
        expected = self._evidence.expectations
        tallies = [self._evidence.tally(witness, Key(field.role)) for witness in (expected.used, expected.tensors)]
        values = max((len(tally.values) for tally in tallies if tally), default=0)
        if values > 1:
            return costs.ROLE_NEEDED
        return costs.ROLE_USED if values and is_choice(field.role) else 0.0

    def _fits(self, place: Place, location: Location) -> bool:
        return not place.mask & self._framing.get(location, 0) and not place.mask >> WORD_BITS

    def _codes_of(self, field: Field) -> list[Codes]:
        if not (field.enum and field.role):
            return []
        form = (field.role, *field.enum.items())
        if form not in self._codes:
            self._codes[form] = [codes for codes in self._evidence.recoded(Key(field.role), field) if codes.changed]
        return self._codes[form]

    def _codings_of(self, field: Field, length: int) -> list[_Coding]:
        form = (name_of(field), length, field.width, field.type, field.scale, field.bias, *field.enum.items())
        if form not in self._codings:
            self._codings[form] = list(self._weighed(field, length))
        return self._codings[form]

    def _weighed(self, field: Field, length: int) -> Iterator[_Coding]:
        name = name_of(field)
        if self._evidence.relocates and name.endswith(".slot"):
            return
        keys = [Key(name, element) for element in range(length)]
        values = {value for witness in self._evidence.expectations for key in keys for _, value in witness.get(key, ())}
        if not field.role and values <= {0}:
            return
        for coding in (field, *_other_codings(field, values)):
            elements = [self._evidence.of_field(key, coding) for key in keys]
            bits = np.array([bits for bits, _ in elements])
            if self._evidence.relocates and name.endswith(".base"):
                # Its register holds nothing else, so its bits stay where they are.
                bits = np.maximum(bits, 0)
                bits[0, :, field.lsb] += self._evidence.of_relocation(Key(slot_role(name)))
            cost = 0.0 if coding is field else costs.OTHER_CODING
            yield _Coding(coding, cost, max(width for _, width in elements), bits)


def _summed(bits: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Over an array's elements."""
    return np.asarray(bits[np.arange(len(bits)), rows].sum(axis=1))


def _as_place(codes: Codes) -> Place:
    return Place(codes.field, codes.field.width, float(codes.bits), costs.OTHER_CODE * codes.changed)


def _other_codings(field: Field, values: set[Value]) -> Iterator[Field]:
    if field.type in FLOAT_WIDTHS:
        yield from (
            replace(field, type=other, width=width) for other, width in FLOAT_WIDTHS.items() if other != field.type
        )
    elif field.role and not field.enum and field.width > 1 and len(values) > 1:
        if not field.role.endswith(_BYTES):
            yield replace(field, bias=0 if field.bias else 1)
            return
        common = reduce(gcd, (value for value in values if isinstance(value, int)), LARGEST_SCALE)
        if common != field.scale:
            yield replace(field, scale=common, width=WORD_BITS)
