"""What the findings and the user say of single addresses. The listing, the C and the exported scripts all show these.

    str w9, [x8, #0xc]      writes task_manager.queue_enable at 0x26bc2400c, 4 bytes, sets 0x1000 (observed, basis: ...)

They are worded when they are shown, from the rows of views, and so always have the user's current names.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import cycle, product
from typing import Any, TypeVar

from anefw.model import mmio  # It imports this package, so its names are looked up only when they are used.
from anefw.model.findings import Finding
from anefw.model.notes import Note, NoteKey, Notes

F = TypeVar("F", bound=Finding)
Row = Mapping[str, Any]
Select = Callable[[str], Iterable[Row]]
"""Gives one image's rows of a view, and none if the view is missing."""
Comment = tuple[int | None, str | None]

_MOST_ELEMENTS = 256
"""Of each dimension of an array of registers, for its elements to be known by its name."""
_BIT_USES = {"sets": "bits_set", "clears": "bits_cleared", "replaces": "bits_replaced", "tests": "bits_tested"}


def code_comments(select: Select) -> dict[int, list[str]]:
    """By address. The user's own come first."""
    notes = notes_in(select)
    registers = _Registers(select, notes)
    found = (*_names(select, notes), *_commands(select, notes), *_messages(select), *registers.comments())
    comments: dict[int, list[str]] = defaultdict(list)
    for address, text in dict.fromkeys(found):
        if address is not None and text:
            comments[address].append(text)
    return dict(comments)


def notes_in(select: Select) -> Notes:
    return Notes(tuple(_finding(Note, row) for row in select(Note.view)))


def note_source(note: Note) -> str:
    return f"notes: {note.source}" if note.source else "notes"


def field_label(name: str | None, offset: int) -> str:
    """What a field of a message is called."""
    return name or f"field_{offset:x}"


def _finding(kind: type[F], row: Row) -> F:
    return kind(**{field.name: row[field.name] for field in fields(kind) if field.name in row})


def _remark(note: Note | None, about: str | None = None) -> str | None:
    """The user's comment, on one line."""
    if note is None or not note.comment:
        return None
    words = " ".join(note.comment.split())
    return f"{about}: {words} ({note_source(note)})" if about else f"{words} ({note_source(note)})"


def _how_known(row: Row) -> str:
    return f"{row['evidence']}, basis: {row['basis']}" if row.get("basis") else str(row["evidence"])


def _names(select: Select, notes: Notes) -> Iterator[Comment]:
    for note in notes:
        if note.kind in ("function", "data", "instruction", "dispatcher"):
            yield note.address, _remark(note)
            yield note.address, note.name and f"named {note.name} ({note_source(note)})"
            yield note.address, note.prototype and f"declared as {note.prototype} ({note_source(note)})"
            yield note.address, f"never returns ({note_source(note)})" if note.no_return else None
    for row in select("functions"):
        if row["named_by"] == "string":
            yield row["address"], f"a string suggests the name {row['name']} (inferred)"


def _commands(select: Select, notes: Notes) -> Iterator[Comment]:
    field_notes = defaultdict(list)
    for field in notes.of_kind("command_field"):
        field_notes[field.address, field.id].append(field)
    for row in select("commands"):
        note = notes.get(NoteKey("command", row["dispatcher"], id=row["id"]))
        title = " ".join(filter(None, (f"command {row['id']:#x}", row["name"])))
        known = f"{row['evidence']}; named by {note_source(note)}" if note and note.name else row["evidence"]
        has_handler = row["handler"] is not None and row["dispatch"] != "inline"
        handler = row["handler"] if has_handler else row["arm"]
        yield row["dispatcher"], f"dispatches commands ({_how_known(row)})"
        yield row["arm"], f"{title} ({known})"
        yield handler, f"handles {title} ({known})" if has_handler else None
        yield handler, _remark(note, title)
        for field in field_notes[row["dispatcher"], row["id"]]:
            about = f"{field_label(field.name, field.offset or 0)} at {field.offset:#x} of {title}"
            yield handler, _remark(field, about) or f"{about} ({note_source(field)})"
    for row in select("external_methods"):
        needs = f", which needs {row['entitlement']}" if row["entitlement"] else ""
        yield row["handler"], f"handles selector {row['selector']}{needs} ({row['evidence']})"


def _messages(select: Select) -> Iterator[Comment]:
    for row in select("command_conditions"):
        yield row["address"], f"rejects unless {row['condition']}"
    names = {(row["dispatcher"], row["id"], row["offset"]): row["name"] for row in select("command_fields")}
    for row in select("command_flows"):
        field = field_label(names.get((row["dispatcher"], row["id"], row["offset"])), row["offset"])
        command = row["command"] or f"command {row['id']:#x}"
        yield row["address"], f"bits {row['lsb'] + row['bits'] - 1}:{row['lsb']} from {field} of {command}"
    for row in select("sent_fields"):
        length = "" if row["length"] is None else f", {row['length']} bytes"
        yield row["address"], f"sends {row['id']:#x}{length}"


class _Registers:
    """Comments on accesses and polls, with the names of the register map."""

    def __init__(self, select: Select, notes: Notes) -> None:
        self._select = select
        self._notes = notes
        self._map = {element: row for row in select("mmio_registers") for element in _elements(row)}
        self._fields: dict[NoteKey, list[Row]] = defaultdict(list)
        for row in select("mmio_fields"):
            if row["name"]:
                self._fields[_key(row)].append(row)
        self._field_notes: dict[NoteKey, list[Note]] = defaultdict(list)
        for note in notes.of_kind("field"):
            self._field_notes[_key(vars(note))].append(note)

    def comments(self) -> Iterator[Comment]:
        described: set[tuple[str | None, NoteKey]] = set()
        for view in ("mmio_accesses", "mmio_calls", "mmio_polls"):
            for row in (row for row in self._select(view) if row["origin"] == "symbolic"):
                site = _finding(mmio.MmioPoll, row) if view == mmio.MmioPoll.view else _finding(mmio.MmioAccess, row)
                register = None if site.offset is None else self._map.get(site.register_at(site.offset))
                named = self._fields.get(_key(register), []) if register else []
                place = self._place(row, register)
                words = _poll(site, place, named) if isinstance(site, mmio.MmioPoll) else _access(site, place, named)
                yield site.address, f"{words} ({_how_known(row)}{self._naming(register)})"
                yield from ((site.address, text) for text in self._remarks(site, register))
                # A device's comment is given once in each function.
                for device in (key for key in site.devices if (site.function, key) not in described):
                    described.add((site.function, device))
                    yield site.address, _remark(self._notes.get(device), site.device_name or device.device)

    def _naming(self, register: Row | None) -> str:
        note = self._notes.get(_key(register)) if register else None
        return f"; named by {note_source(note)}" if note and note.name else ""

    def _place(self, row: Row, register: Row | None) -> str:
        offset = row["offset"]
        if offset is None:
            offsets = (*row.get("table_offsets", ()), *row.get("candidate_offsets", ()))
            place = f"{row['base']} + {' or '.join(map(hex, offsets)) or '?'}"
        elif row["base_address"] is not None:
            place = hex(row["base_address"] + offset)
        else:
            place = f"{row['base']} + {offset:#x}"
        place += "".join(f" + {stride:#x} * {index}" for stride, index in zip(row["strides"][::-1], cycle("ijk")))
        name = row.get("register") or (register["name"] if register else None)
        title = " of ".join(filter(None, (name, row.get("device_name")))).replace("[]", "")
        return f"{title} at {place}" if title else place

    def _remarks(self, site: mmio.MmioAccess | mmio.MmioPoll, register: Row | None) -> Iterator[str | None]:
        if register is None:
            return
        key = _key(register)
        yield _remark(self._notes.get(key), register["name"] or f"register {register['offset']:#x}")
        masks = [site.mask] if isinstance(site, mmio.MmioPoll) else [site.value, *(mask for _, mask in _masks(site))]
        for note in self._field_notes[key]:
            if any(mask and mask & _mask(vars(note)) for mask in masks):
                yield _remark(note, note.name or f"bits {note.msb}:{note.lsb}")


def _key(register: Row, distance: int = 0) -> NoteKey:
    return NoteKey("register", device=register["device"], offset=register["offset"] + distance).normal()


def _elements(register: Row) -> Iterator[NoteKey]:
    lengths = (count if count and count <= _MOST_ELEMENTS else 1 for count in register["counts"])
    for indices in product(*map(range, lengths)):
        yield _key(register, sum(index * stride for index, stride in zip(indices, register["strides"], strict=True)))


def _masks(access: mmio.MmioAccess) -> list[tuple[str, int]]:
    masks = [(word, getattr(access, column)) for word, column in _BIT_USES.items()]
    return [(word, mask) for word, mask in (*masks, *(("packs", mask) for mask in access.packed_masks)) if mask]


def _mask(field: Row) -> int:
    return int((2 << field["msb"]) - (1 << field["lsb"]))


def _bits(mask: int, named: list[Row]) -> str:
    """With the names of the fields that it touches."""
    names = [field["name"] for field in named if mask & _mask(field)]
    return f"{mask:#x} [{', '.join(names)}]" if names else f"{mask:#x}"


def _access(access: mmio.MmioAccess, place: str, named: list[Row]) -> str:
    details = [] if access.value is None else [f"value {_bits(access.value, named)}"]
    details += [f"{word} {_bits(mask, named)}" for word, mask in _masks(access)]
    return ", ".join([f"{access.direction}s {place}", f"{access.width} bytes", *details])


def _poll(poll: mmio.MmioPoll, place: str, named: list[Row]) -> str:
    mask = "?" if poll.mask is None else _bits(poll.mask, named)
    value = "?" if poll.value is None else hex(poll.value)
    return f"polls {place} until (register & {mask}) {poll.comparison} {value}"
