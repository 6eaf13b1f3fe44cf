"""What the user knows of a code image, as flat entries. docs/notes.md has the file that they are read from.

Some of it are *facts*, which change what the analysis finds: verdicts, accessors, merged devices. The rest is names,
comments and prototypes. Analyzers are given only the facts, so that a rename repeats none of them.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from anefw.evidence import Evidence
from anefw.model.findings import Address, Finding, Hex

NoteKind = Literal[
    "function", "data", "instruction", "device", "register", "field", "dispatcher", "command", "command_field"
]
DEVICE_PAGE = 0x1000
"""A device at an absolute address is known by its page."""


class NoteKey(NamedTuple):
    """What a note is about. Its parts are as in `Note`, and a kind has only some."""

    kind: NoteKind
    address: int | None = None
    device: str | None = None
    id: int | None = None
    offset: int | None = None
    msb: int | None = None
    lsb: int | None = None

    def normal(self) -> NoteKey:
        """A register at an absolute address is one register, from whichever base its offset counts."""
        base = device_address(self.device)
        if base is None or self.offset is None:
            return self
        page, offset = divmod(base + self.offset, DEVICE_PAGE)
        return self._replace(device=hex(page * DEVICE_PAGE), offset=offset)

    def __str__(self) -> str:
        return self.words()

    def words(self, import_name: str | None = None) -> str:
        at = import_name or hex(self.address or 0)
        match self.kind:
            case "device":
                return f"device {self.device}"
            case "register":
                return f"register {self.offset:#x} of {self.device}"
            case "field":
                return f"bits {self.msb}:{self.lsb} of register {self.offset:#x} of {self.device}"
            case "command":
                return f"command {self.id:#x} of {at}"
            case "command_field":
                return f"field {self.offset:#x} of command {self.id:#x} of {at}"
        return f"{self.kind} {at}"


def device_address(device: str | None) -> int | None:
    """The number that a device such as `0x235200000` is known by."""
    return int(device, 16) if device and device.startswith("0x") and device.isalnum() else None


@dataclass(frozen=True, kw_only=True)
class Note(Finding):
    """An entry of the user's notes."""

    view = "notes"
    subject = "{kind} on line {line}"
    summary = "{name}"
    index = ("kind", "address")

    kind: NoteKind
    """What it is about: a `function` or an import, `data`, an `instruction`, a `device`, a `register`, a register's
    `field`, a `dispatcher`, a `command`, or a `command_field`."""
    address: Address | None = None
    """Of the function, the data or the instruction. For a command and its fields, the dispatcher's."""
    device: str | None = None
    """As in `mmio_registers`."""
    id: Address | None = None
    """The command's number."""
    offset: Hex | None = None
    """Of the register in its device, or of the field in its message."""
    msb: int | None = None
    """The highest bit of a register's field."""
    lsb: int | None = None
    """Its lowest bit."""
    name: str | None = None
    """The user's name for it."""
    comment: str | None = None
    """The user's words about it."""
    verdict: Literal["accept", "reject"] | None = None
    """Whether the user says that it is one, or that it is none."""
    import_name: str | None = None
    """If another image supplies the function, its symbol. The entry then has a row for each stub too."""
    size: int | None = None
    """Of a function or of data, in bytes."""
    prototype: str | None = None
    """A function's declaration in C."""
    no_return: bool | None = None
    """Whether the function never returns."""
    accessor: str | None = None
    """The access that a call to the function stands for, such as `read32(arg0->0x10 + arg1)`."""
    same_as: str | None = None
    """The device that this one is, or is a part of."""
    same_as_offset: Hex | None = None
    """Where in that device this one starts."""
    source: str | None = None
    """Where the entry says that it is from."""
    file: str = ""
    """The path of the notes."""
    line: int = 0
    """The entry's line there."""
    evidence: Evidence = "documented"

    @property
    def key(self) -> NoteKey:
        return NoteKey(self.kind, self.address, self.device, self.id, self.offset, self.msb, self.lsb)

    @property
    def about(self) -> str:
        """What it is about, in words. The rows of one import's entry have the same."""
        return self.key.words(self.import_name)

    @property
    def place(self) -> str:
        """For the start of a message about it."""
        return f"{self.file}:{self.line}"

    def had_effect(self, effect: str) -> NoteEffect:
        return NoteEffect(about=self.about, effect=effect)


@dataclass(frozen=True, kw_only=True)
class NoteEffect(Finding):
    """What an entry of the user's notes changed in the analysis."""

    view = "note_effects"
    subject = "{about}"
    summary = "{effect}"

    about: str
    """What the entry is about, such as `device arg0->0x10`."""
    effect: str
    """What was done, in words."""
    evidence: Evidence = "documented"


@dataclass(frozen=True)
class Notes:
    """All entries for one image, in the order of their file."""

    entries: tuple[Note, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.entries)

    def __iter__(self) -> Iterator[Note]:
        return iter(self.entries)

    def get(self, key: NoteKey) -> Note | None:
        return self._by_key.get(key.normal())

    def rejecting(self, keys: Iterable[NoteKey]) -> Note | None:
        """The entry that rejects any of these."""
        return next((note for note in map(self.get, keys) if note and note.verdict == "reject"), None)

    def of_kind(self, kind: NoteKind) -> list[Note]:
        return [note for note in self.entries if note.kind == kind]

    def by_address(self, kind: NoteKind) -> dict[int, Note]:
        """The entries for functions, data, instructions or dispatchers."""
        return {note.address: note for note in self.of_kind(kind) if note.address is not None}

    def says_the_same(self, other: Notes) -> bool:
        """Wherever each is written."""
        own, theirs = ({replace(note, file="", line=0) for note in notes} for notes in (self, other))
        return own == theirs

    @cached_property
    def names(self) -> Mapping[int, str]:
        """Of functions, imports and data, by address."""
        notes = self.by_address("data") | self.by_address("function")
        return {address: note.name for address, note in notes.items() if note.name}

    @cached_property
    def accessors(self) -> Mapping[int, str]:
        """By the address of the function or the import."""
        notes = self.by_address("function")
        return {address: note.accessor for address, note in notes.items() if note.accessor}

    @cached_property
    def facts(self) -> Notes:
        """Only what changes the analysis, in an order that does not depend on the file's."""
        facts = (_fact(note) for note in self.entries)
        return Notes(tuple(sorted(filter(None, facts), key=repr)))

    @cached_property
    def digest(self) -> str:
        """Empty if there are no entries."""
        return hashlib.sha256(repr(self.entries).encode()).hexdigest()[:32] if self.entries else ""

    @cached_property
    def _by_key(self) -> dict[NoteKey, Note]:
        return {note.key.normal(): note for note in self.entries}


def _fact(note: Note) -> Note | None:
    size = note.size if note.kind == "function" else None
    if (note.verdict, size, note.no_return, note.accessor, note.same_as) == (None,) * 5:
        return None
    return replace(note, name=None, comment=None, prototype=None, source=None, file="", line=0)
