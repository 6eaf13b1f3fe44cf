"""Check what a notes file says of an image against that image, and turn it into `Note`s."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

from anefw.code import CodeNames, parse_accessor
from anefw.document import DocumentError, Problem
from anefw.errors import UsageError
from anefw.files.notes_file import DeviceEntry, DispatcherEntry, FunctionEntry, ImageNotes, PartEntry, place_of
from anefw.model.code import RAW_IMAGE_MARGIN, CodeImage
from anefw.model.notes import Note, NoteKey, Notes, device_address
from anefw.text import demangled, parse_integer, storable

_COLUMNS = {column.name for column in fields(Note)}
_BITS = re.compile(r"\[?(\d{1,2})(?: *[:-] *(\d{1,2}))?\]?")
_WIDEST_REGISTER = 64
_INSTRUCTION_SIZE = 4


def entries_of(written: ImageNotes, image: CodeImage) -> Notes:
    """Raise `DocumentError` with every mistake."""
    reader = _Reader(image)
    reader.read(written)
    if reader.problems:
        raise DocumentError(reader.problems)
    return Notes(tuple(sorted(reader.notes.values(), key=lambda note: note.line)))


class _Reader:
    def __init__(self, image: CodeImage) -> None:
        self.problems: list[Problem] = []
        self.notes: dict[NoteKey, Note] = {}
        self._image = image
        self._symbols = CodeNames(image)
        self._imports: dict[str, list[int]] = defaultdict(list)
        for address, name in image.imports.items():
            for spelling in {name, demangled(name)}:
                self._imports[spelling].append(address)

    def read(self, written: ImageNotes) -> None:
        for key, function in written.functions.items():
            with self._at(key):
                self._function(key, function)
        for key, data in written.data.items():
            with self._at(key):
                self._add(key, data, NoteKey("data", self._data_address(key)))
        for key, instruction in written.instructions.items():
            with self._at(key):
                self._add(key, instruction, NoteKey("instruction", self._code_address(key)))
        for key, device in written.devices.items():
            with self._at(key):
                self._device(key, device, written.devices)
        # A dispatcher may go by the name that `functions` gives it.
        self._symbols = CodeNames(replace(self._image, notes=Notes(tuple(self.notes.values()))))
        for key, dispatcher in written.dispatchers.items():
            with self._at(key):
                # It may be a table too, or the import to which a driver gives its messages.
                for address in self._imported(key) or [self._data_address(key)]:
                    self._dispatcher(key, dispatcher, address)

    @contextmanager
    def _at(self, text: str) -> Iterator[None]:
        """A mistake within is put down to the line of this key or value."""
        try:
            yield
        except (ValueError, UsageError) as error:
            self.problems.append(Problem(place_of(text), str(error)))

    def _add(self, text: str, entry: object, key: NoteKey, **more: Any) -> None:
        values = {name: _plain(value) for name, value in vars(entry).items() if name in _COLUMNS}
        if key.address is not None and key.kind != "instruction":
            values["import_name"] = self._image.imports.get(key.address)
        place = place_of(text)
        note = Note(**key._asdict(), **values | more, file=storable(str(place.path)), line=place.line)
        if note.name and not note.name.isprintable():
            raise ValueError("a name is one line of printable text")
        if note.size is not None and not 0 < note.size < 1 << 32:
            raise ValueError("the size is impossible")
        if (first := self.notes.setdefault(key.normal(), note)) is not note:
            raise ValueError(f"{key} has an entry already, on line {first.line}")

    def _function(self, key: str, entry: FunctionEntry) -> None:
        if entry.accessor:
            with self._at(entry.accessor):
                parse_accessor(entry.accessor)
        if (entry.size or 0) % _INSTRUCTION_SIZE:
            raise ValueError(f"a function's size is a multiple of {_INSTRUCTION_SIZE}")
        for address in self._imported(key) or [self._code_address(key)]:
            self._add(key, entry, NoteKey("function", address))

    def _device(self, key: str, entry: DeviceEntry, devices: Mapping[str, DeviceEntry]) -> None:
        device = _device_spelling(key)
        same_as, distance = _merged_into(key, devices) if entry.same_as else (None, None)
        self._add(key, entry, NoteKey("device", device=device), same_as=same_as, same_as_offset=distance)
        for offset_text, register in entry.registers.items():
            with self._at(offset_text):
                # Registers follow their device into the one that it is a part of.
                place = NoteKey("register", device=same_as or device, offset=_offset(offset_text) + (distance or 0))
                self._add(offset_text, register, place)
                self._bit_fields(register, place)

    def _bit_fields(self, register: PartEntry, place: NoteKey) -> None:
        owners: dict[int, str] = {}
        for text, entry in register.fields.items():
            with self._at(text):
                bits = _bit_range(text)
                if other := next((owners[bit] for bit in bits if bit in owners), None):
                    raise ValueError(f"the fields {other} and {text} overlap")
                owners |= dict.fromkeys(bits, text)
                self._add(text, entry, place._replace(kind="field", msb=bits[-1], lsb=bits[0]))

    def _dispatcher(self, key: str, entry: DispatcherEntry, address: int) -> None:
        self._add(key, entry, NoteKey("dispatcher", address))
        for id_text, command in entry.commands.items():
            with self._at(id_text):
                place = NoteKey("command", address, id=_number(id_text))
                self._add(id_text, command, place)
                for offset, one in command.fields.items():
                    with self._at(offset):
                        if one.name and not one.name.isidentifier():
                            raise ValueError("conditions are written in C, so a field's name must be one that C takes")
                        self._add(offset, one, place._replace(kind="command_field", offset=_offset(offset)))

    def _imported(self, text: str) -> list[int]:
        """An import has an address of its own, and one for each stub."""
        name = self._image.imports.get(_number(text), "") if text[:1].isdigit() else text
        return self._imports.get(name, [])

    def _address(self, text: str) -> int:
        if text[:1].isdigit():
            return _number(text)
        if (address := self._symbols.address(text)) is None:
            nearest = self._symbols.nearest(text)
            advice = f"did you mean {nearest}?" if nearest else "give its address, with 0x"
            raise ValueError(f"no symbol is called {text!r}; {advice}")
        return address

    def _code_address(self, text: str) -> int:
        address = self._address(text)
        section = self._image.section_at(address)
        if section is None or not section.executable:
            raise ValueError(f"{address:#x} is not in the code of this image, whose base is {self._image.base:#x}")
        if address % _INSTRUCTION_SIZE:
            raise ValueError(f"no instruction starts at {address:#x}")
        return address

    def _data_address(self, text: str) -> int:
        address = self._address(text)
        image = self._image
        is_unstored = image.format == "raw-arm64" and 0 <= address - image.sections[0].end < RAW_IMAGE_MARGIN
        if not (image.section_at(address) or address in image.imports or is_unstored):
            raise ValueError(f"{address:#x} is not in this image, whose base is {image.base:#x}")
        return address


def _plain(value: Any) -> Any:
    """Text without its place in the file, or None for an empty one."""
    return storable(value.strip()) or None if isinstance(value, str) else value


def _number(text: str) -> int:
    if not 0 <= (number := parse_integer(text)) < 1 << 64:
        raise ValueError(f"{text} is negative, or does not fit 64 bits")
    return number


def _offset(text: str) -> int:
    if abs(offset := parse_integer(text)) >= 1 << 48:
        raise ValueError(f"{text} is too large for an offset")
    return offset


def _bit_range(text: str) -> range:
    if not (match := _BITS.fullmatch(text)):
        raise ValueError(f"{text!r} is not a bit such as 7, or a range such as 5:4")
    lsb, msb = sorted((int(match[1]), int(match[2] or match[1])))
    if msb >= _WIDEST_REGISTER:
        raise ValueError(f"a register has no bit {msb}")
    return range(lsb, msb + 1)


def _device_spelling(text: str) -> str:
    """`arg0 -> 0X010` as the views have it."""
    if re.fullmatch(r"\d\w*", text):
        return hex(_number(text))
    text = re.sub(r"\s*->\s*", "->", " ".join(text.split()))
    return storable(re.sub(r"\b0[xX][0-9a-fA-F]+\b", lambda number: hex(int(number[0], 16)), text))


def _merged_into(key: str, devices: Mapping[str, DeviceEntry]) -> tuple[str, int]:
    """The device at the end of a chain of `same_as`, and where in it the first one starts."""
    spelt = {_device_spelling(text): entry for text, entry in devices.items()}
    by_name = {entry.name: device for device, entry in spelt.items()}
    chain = [_device_spelling(key)]
    distance = 0
    while (entry := spelt.get(chain[-1])) and entry.same_as:
        moved = re.fullmatch(r"(.*?) *\+ *(\d\w*)", entry.same_as)
        target = moved[1] if moved else entry.same_as
        target = by_name.get(target) or _device_spelling(target)
        own, other = device_address(chain[-1]), device_address(target)
        if own is not None and other is not None:  # Two addresses say for themselves how far apart they are.
            distance += own - other
        elif moved:
            distance += _offset(moved[2])
        if target in chain:
            raise ValueError(f"`same_as` leads round in a circle: {' > '.join([*chain, target])}")
        chain.append(target)
    return chain[-1], distance
