"""Turn the chosen candidates into a layout: fields with their widths, reset values, and the roles that are assumed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from math import isfinite
from operator import and_, or_

from anefw import isa
from anefw.spec import ROLES, WITH_ENUMS, Spec
from anefw_infer.bits import lowest, varying
from anefw_infer.fields.claims import Array
from anefw_infer.layout import Entry, Layout
from anefw_infer.like.candidates import FieldCandidate
from anefw_infer.like.evidence import Evidence
from anefw_infer.like.keys import WORD_BITS, Key, Value, bits_for, is_choice, name_of
from anefw_infer.like.matching import Match
from anefw_infer.like.places import SETTLED
from anefw_infer.probes import Location, Probe

_FEWEST_WORDS = 3
_VOTES_FOR_A_KNOWN_RESET = 1.5
"""So one twin that was compiled differently does not overrule it, and two do."""


def layout_of(
    match: Match, probes: Sequence[Probe], evidence: Evidence, nearest: Sequence[Spec], framing: dict[Location, int]
) -> Layout:
    layout = Layout(probes)
    for register in match.registers:
        layout.names |= dict.fromkeys(register.locations, register.name)
        if len(register.locations) > 1:
            first, second, *_ = register.locations
            layout.arrays.add(Array(first.address, len(register.locations), second.address - first.address))
    entries = {field: _entry(field) for field in match.fields}
    for field, entry in entries.items():
        for location in field.locations:
            layout.entries[location].append(entry)
    for field, entry in entries.items():
        others = layout.taken(field.locations[0]) & ~entry.mask | framing.get(field.locations[0], 0)
        _widen(entry, field.place.field.width, others | _belying_bits(field, evidence))
    _add_silent_fields(layout, match, framing)
    _add_resets(layout, match, evidence, nearest)
    _assume_the_rest(layout, evidence, nearest)
    return layout


def _entry(chosen: FieldCandidate) -> Entry:
    model, place = chosen.model, chosen.place
    how = "in its register" if chosen.register else "in another register"
    why = f"with {place.evidence:.0f} bits of evidence" if place.evidence >= SETTLED else "by its neighbours alone"
    entry = Entry.of(place.field, f"{chosen.spec.generation}'s {model.register}.{model.name}, {how}, {why}")
    return replace(entry, name=model.name, width=place.shown, model=model, is_guess=place.evidence < SETTLED)


def _belying_bits(chosen: FieldCandidate, evidence: Evidence) -> int:
    """The bits that are set beside the field where it holds what it should. They are no part of it."""
    field = chosen.place.field
    mask = chosen.place.mask
    beside = {}
    for task, value in evidence.expectations.used.get(Key(field.role or ""), ()):
        word = evidence.words[task].get(chosen.locations[0])
        if word is not None and (word & mask) >> field.lsb == bits_for(field, value):
            beside[word] = word & ~mask
    if not is_choice(chosen.name) or chosen.name.endswith(".slot"):
        return reduce(or_, beside.values(), 0)
    # Another compiler's address may differ from its twin's in the high bits alone, but not always in the same ones.
    return reduce(and_, beside.values()) if len(beside) >= _FEWEST_WORDS else 0


def _widen(entry: Entry, known_width: int, taken: int) -> None:
    room = lowest((taken | 1 << WORD_BITS) >> entry.lsb)
    entry.width = max(entry.width, min(known_width, room))
    entry.enum = {code: name for code, name in entry.enum.items() if code >> entry.width == 0}


def _add_silent_fields(layout: Layout, match: Match, framing: dict[Location, int]) -> None:
    """Fields without a role that show nothing stay in their register, if their bits are free."""
    placed = {field.name for field in match.fields}
    for register in match.registers:
        for field in register.model.fields:
            taken = layout.taken(register.locations[0]) | framing.get(register.locations[0], 0)
            if not (field.role or name_of(field) in placed or field.mask & taken):
                entry = Entry.of(field, f"as in {register.spec.generation}, by its neighbours alone")
                for location in register.locations:
                    layout.entries[location].append(entry)


def _add_resets(layout: Layout, match: Match, evidence: Evidence, nearest: Sequence[Spec]) -> None:
    """A register has one if each role that is part of the computation has."""
    known = {location: register.model.reset for register in match.registers for location in register.locations}
    for location in sorted(known.keys() | layout.entries.keys()):
        array = layout.array_at(location)
        if location.in_header or (array and array.start != location.address):
            continue
        locations = array.locations if array else [location]
        roles = [entry for entry in layout.entries.get(location, ()) if entry.role]
        parts = {entry.lsb: _reset_bits(entry, locations, evidence, nearest) for entry in roles}
        if any(parts[entry.lsb] is None and not is_choice(entry.role or "") for entry in roles):
            continue
        if known.get(location) is None and all(bits is None for bits in parts.values()):
            continue
        words = layout.written.get(location) or [0]
        steady = min(words) & ~varying(words)
        rest = (steady if known.get(location) is None else known[location] or 0) & ~sum(entry.mask for entry in roles)
        layout.resets |= dict.fromkeys(locations, rest | sum((bits or 0) << lsb for lsb, bits in parts.items()))


def _is_read_only_if_written(entry: Entry) -> bool:
    """A compiler leaves out a stride or a slot where the task has no use for it, whatever its reset value."""
    return (entry.role or "").endswith(("stride", ".slot"))


def _reset_bits(entry: Entry, locations: Sequence[Location], evidence: Evidence, nearest: Sequence[Spec]) -> int | None:
    """What the tasks that leave the register out should have in it, by a vote."""
    assert entry.role
    known = next(_known_resets(entry.role, nearest), None)
    if _is_read_only_if_written(entry) or (known is not None and is_choice(entry.role)):
        return None if known is None else _encoded(entry, known)
    expected = evidence.expectations
    for witnesses in ((expected.used, expected.own, expected.flow, expected.tensors), (expected.held,)):
        votes: dict[Value, float] = {} if known is None else {known: _VOTES_FOR_A_KNOWN_RESET}
        for element, location in enumerate(locations):
            key = Key(entry.role, element)
            for task, value in dict.fromkeys(one for witness in witnesses for one in witness.get(key, ())):
                if location not in evidence.words[task]:
                    votes[value] = votes.get(value, 0) + 1
        if votes:
            return _encoded(entry, max(votes, key=votes.__getitem__))
    return None


def _known_resets(role: str, nearest: Sequence[Spec]) -> Iterator[Value]:
    for spec in nearest:
        field = spec.roles[role][0] if role in spec.roles else None
        if field and not field.in_header and (reset := spec.registers[field.address].reset) is not None:
            yield isa.field_value(field, reset)


def _encoded(entry: Entry, value: Value) -> int | None:
    """An enum's name that is only ever left out gets a code that is free."""
    if isinstance(value, str) and value not in entry.enum.values():
        free = next((code for code in range(1 << entry.width) if code not in entry.enum), None)
        if free is not None:
            entry.enum = {**entry.enum, free: value}
            entry.notes.append(f"no task writes {value}, so its code is a guess")
    return bits_for(entry.as_field(Location(0)), value)


def _assume_the_rest(layout: Layout, evidence: Evidence, nearest: Sequence[Spec]) -> None:
    """A role without a place keeps the one value that it has in the twins. If it has several there, it is lost."""
    placed = {entry.role for entries in layout.entries.values() for entry in entries}
    expected = evidence.expectations
    roles = [role for role, fields in nearest[0].roles.items() if len(fields) == 1 and not role.endswith(".slot")]
    roles += [] if evidence.relocates else [key.name for key in expected.buffers if key.name in ROLES]
    for role in roles:
        default = isa.WITHOUT_FEATURE.get(role, ())
        if role in placed or default is None:
            continue
        values = {value for _, value in expected.used.get(Key(role)) or expected.held.get(Key(role), [])}
        value = next(iter(values or _known_resets(role, nearest)), None)
        if len(values) > 1:
            layout.lost.add(role)
            # Without this, tasks would be read in silence as if the chip lacked the feature.
            layout.assumed |= {role: default} if role in isa.WITHOUT_FEATURE else {}
        elif value is not None and value != default and _can_be_assumed(role, value):
            layout.assumed[role] = value


def _can_be_assumed(role: str, value: Value) -> bool:
    if role in WITH_ENUMS:
        return isinstance(value, str)
    return not role.endswith("stride") and not isinstance(value, str) and isfinite(value)
