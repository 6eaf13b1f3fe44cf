"""Give a register map the user's names, and the fields that only the user knows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from anefw.code import Note, NoteKey, Notes, device_address
from anefw_symbolic.registers.fields import BitField
from anefw_symbolic.registers.findings import MmioField, MmioRegister

Row = TypeVar("Row", bound=MmioRegister | MmioField)


def with_notes(rows: Iterable[MmioRegister | MmioField], notes: Notes) -> Iterator[MmioRegister | MmioField]:
    registers: list[MmioRegister] = []
    found: dict[NoteKey, list[MmioField]] = defaultdict(list)
    for row in rows:
        if isinstance(row, MmioRegister):
            registers.append(row)
        else:
            found[_key(row)].append(row)
    given: dict[NoteKey, list[Note]] = defaultdict(list)
    for note in notes.of_kind("field"):
        given[NoteKey("register", device=note.device, offset=note.offset).normal()].append(note)
    for register in registers:
        key = _key(register)
        if notes.rejecting([key]):  # One that a table or a caller gives outlasts the rejection of its accesses.
            continue
        fields = _fields(register, found[key], given[key])
        register = replace(register, fields=tuple(str(BitField(one.msb, one.lsb, one.uses)) for one in fields))
        if (own := notes.get(key)) and own.name:
            register = replace(register, name=own.name, named_by="notes", name_support=None)
        yield _in_its_device(register, notes)
        yield from (_in_its_device(field, notes) for field in fields)


def _key(row: MmioRegister | MmioField) -> NoteKey:
    return NoteKey("register", device=row.device, offset=row.offset).normal()


def _fields(register: MmioRegister, found: list[MmioField], given: list[Note]) -> list[MmioField]:
    """The user's fields take the place of those that they overlap, and have their uses. The highest comes first."""
    fields = list(found)
    for note in given:
        assert note.msb is not None and note.lsb is not None
        inside = [one for one in found if one.lsb <= note.msb and note.lsb <= one.msb]
        same = next((one for one in inside if (one.msb, one.lsb) == (note.msb, note.lsb)), None)
        field = same or MmioField(
            evidence="documented",
            image=register.image,
            device=register.device,
            offset=register.offset,
            msb=note.msb,
            lsb=note.lsb,
            name=None,
            uses=tuple(dict.fromkeys(use for one in inside for use in one.uses)),
        )
        fields = [one for one in fields if one not in inside]
        fields.append(replace(field, name=note.name, named_by="notes") if note.name else field)
    return sorted(fields, key=lambda field: -field.msb)


def _in_its_device(row: Row, notes: Notes) -> Row:
    """Absolute addresses make a device of each page, unless the user has merged some."""
    note = notes.get(NoteKey("device", device=row.device))
    page = device_address(row.device)
    start = device_address(note.same_as) if note else None
    if page is not None and start is not None:
        row = replace(row, device=hex(start), offset=page + row.offset - start)
        note = notes.get(NoteKey("device", device=row.device))
    return replace(row, device_name=note.name if note else None)
