"""Work out the entries that the old version's symbols and notes give the new one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from anefw import CodeImage
from anefw.code import Note, NoteKey, device_address
from anefw_symbolic.carry.code_places import CodePlaces
from anefw_symbolic.carry.command_places import CommandPlaces
from anefw_symbolic.carry.device_places import DevicePlaces
from anefw_symbolic.carry.places import NoPlace, Placed, grouped
from anefw_symbolic.carry.text import KEYS
from anefw_symbolic.carry.version import CARRIED, ImageVersion


class Unplaced(NamedTuple):
    what: str
    """In the old version, such as `function 0x400000`."""
    name: str | None
    known_from: str
    """`symbol`, or the entry's line in the old notes."""
    reason: str


class Entries:
    """`added` has what the new notes lack: whole entries, and for one that they have, only its missing keys."""

    def __init__(self, old: ImageVersion, new: ImageVersion, origin: str) -> None:
        self.added: list[Note] = []
        self.unplaced: list[Unplaced] = []
        self._old, self._new, self._origin = old, new, origin
        self._code = CodePlaces(old, new)
        self._devices = DevicePlaces(old, new, self._code)
        self._commands = CommandPlaces(old, new, self._code)
        self._old_symbols = _symbol_notes(old.image)
        self._new_symbols = _symbol_notes(new.image)
        self._owners = {note.name: key.address for key, note in self._new_symbols.items()}
        self._owners |= {name: address for address, name in new.image.notes.names.items()}
        self._given: set[str] = set()
        self._taken: dict[NoteKey, Note] = {}
        self._merges = {note.device: note for note in new.image.notes.of_kind("device") if note.same_as}
        self._fields = grouped((_register_of(note.key), note.key) for note in new.image.notes.of_kind("field"))
        for note in self._knowledge():
            try:
                self._carry(note)
            except NoPlace as error:
                self._report(note, str(error))

    def _knowledge(self) -> Iterator[Note]:
        """Devices come before their registers, which follow them where they are merged. Symbols come last."""
        notes = self._old.image.notes
        for note in sorted({note.about: note for note in notes}.values(), key=lambda note: note.kind != "device"):
            symbol = self._old_symbols.get(note.key)
            if any(getattr(note, key) is not None for key in KEYS if key != "source"):
                yield replace(note, name=note.name or symbol.name, size=note.size or symbol.size) if symbol else note
            elif symbol:
                yield symbol
        yield from (symbol for key, symbol in self._old_symbols.items() if notes.get(key) is None)

    def _carry(self, note: Note) -> None:
        key, basis = self._place(note)
        key = self._merged(key).normal()
        if (rival := self._taken.setdefault(key, note)) is not note:
            raise NoPlace(f"its counterpart is that of {rival.about} too")
        existing = self._new.image.notes.get(key)
        if existing is None and key.kind == "field":
            self._add_field(key)
        values = self._values(note, key, existing)
        if not values:
            return
        source = f"{CARRIED} {self._origin}, {note.about}, by {basis}"
        if existing:  # It stays the user's own.
            source = f"{', '.join(name for name in KEYS if name in values)} {source}"
        if not existing or not existing.source:
            first = (note.source or "").rpartition("; first from ")[2]
            values["source"] = f"{source}; first from {first}" if first and CARRIED not in first else source
        imported = self._new.image.imports.get(key.address or -1) if key.kind != "instruction" else None
        self.added.append(Note(**key._asdict(), **values, import_name=imported))
        if "same_as" in values:
            self._merges[key.device] = self.added[-1]

    def _place(self, note: Note) -> Placed:
        address = note.address or 0
        match note.kind:
            case "function":
                return self._code.function(address, is_accepted=note.verdict == "accept" or note.size is not None)
            case "data":
                return self._code.data(address, note.size)
            case "instruction":
                return self._code.instruction(address)
            case "device":
                return self._devices.device(note.device)
            case "register":
                return self._devices.register(note.key)
            case "field":
                return self._devices.field(note.key)
            case "dispatcher":
                return self._commands.dispatcher(address)
            case "command":
                return self._commands.command(note.key)
            case "command_field":
                return self._commands.field(note.key)

    def _values(self, note: Note, key: NoteKey, existing: Note | None) -> dict[str, Any]:
        """The keys that can be carried and are not there yet. One that cannot does not hold up the others."""
        values: dict[str, Any] = {}
        for name in KEYS:
            if name == "source" or getattr(note, name) is None or (existing and getattr(existing, name) is not None):
                continue
            try:
                values |= self._value(note, key, name)
            except NoPlace as error:
                self._report(note, f"its {name}: {error}")
        if note.kind == "data" and note.key in self._old_symbols and "name" not in values:
            values.pop("size", None)
        return values

    def _value(self, note: Note, key: NoteKey, name: str) -> dict[str, Any]:
        if name == "name" and note.kind in ("function", "data"):
            return self._name(note, key)
        if name == "accessor":
            return {name: self._code.accessor(note.address or 0, note.accessor or "")}
        if name == "same_as":
            return self._merge(note, key)
        is_span = name == "size" and note.kind == "function"
        if is_span and not self._code.has_same_code(note.address or 0, key.address or 0, note.size or 0):
            raise NoPlace("its code has changed")
        return {name: getattr(note, name)}

    def _name(self, note: Note, key: NoteKey) -> dict[str, Any]:
        """Only the user's own name goes over a symbol. Namesakes, such as static functions, get a number."""
        own, symbol = self._new_symbols.get(key), self._old_symbols.get(note.key)
        is_symbol = symbol is not None and symbol.name == note.name
        if own and (own.name == note.name or is_symbol or CARRIED in (note.source or "")):
            return {}
        if note.import_name:
            return {"name": note.name}
        name, count = note.name, 1
        if name not in self._given and self._owners.get(name, key.address) != key.address:
            raise NoPlace(f"{self._owners[name]:#x} has it already")
        while self._owners.setdefault(name, key.address) != key.address:
            count += 1
            name = f"{note.name}.{count}"
        self._given.add(name or "")
        return {"name": name}

    def _merge(self, note: Note, key: NoteKey) -> dict[str, Any]:
        target = self._devices.device(note.same_as).key.device
        if target == key.device:  # The new version shows the two as one.
            return {}
        if target in self._merges or any(other.same_as == key.device for other in self._merges.values()):
            raise NoPlace("the new notes merge these devices in another way")
        if any(other.device == key.device for other in self._new.image.notes.of_kind("register")):
            raise NoPlace("the new notes have registers of its own for it")
        return {"same_as": target, "same_as_offset": note.same_as_offset}

    def _merged(self, key: NoteKey) -> NoteKey:
        """A register's entry belongs to the device that its own is merged into. An absolute address says it all."""
        merge = self._merges.get(key.device)
        if merge is None or key.offset is None or None not in map(device_address, (key.device, merge.same_as)):
            return key
        return key._replace(device=merge.same_as, offset=key.offset + (merge.same_as_offset or 0))

    def _add_field(self, key: NoteKey) -> None:
        others = self._fields.setdefault(_register_of(key), [])
        for other in others:
            if (other.lsb or 0) <= (key.msb or 0) and (key.lsb or 0) <= (other.msb or 0):
                raise NoPlace(f"it would overlap {other}")
        others.append(key)

    def _report(self, note: Note, reason: str) -> None:
        self.unplaced.append(Unplaced(note.about, note.name, f"line {note.line}" if note.line else "symbol", reason))


def _symbol_notes(image: CodeImage) -> dict[NoteKey, Note]:
    """Symbols as the entries that would say the same. The first for an address is the one that views show."""
    found: dict[NoteKey, Note] = {}
    for symbol in sorted(image.symbols, key=lambda symbol: (symbol.kind != "function", symbol.address)):
        name = symbol.demangled.strip()
        if name and name.isprintable() and image.section_at(symbol.address) and symbol.address not in image.stubs:
            size = symbol.size if symbol.kind == "data" and 0 < symbol.size < 1 << 32 else None
            note = Note(kind=symbol.kind, address=symbol.address, name=name, size=size)
            found.setdefault(note.key, note)
    return found


def _register_of(field: NoteKey) -> NoteKey:
    return field._replace(kind="register", msb=None, lsb=None).normal()
