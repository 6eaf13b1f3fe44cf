"""The load commands of an .hwx file."""

import re
import struct
from typing import Any, NamedTuple

from anefw import FormatError, Source, UnsupportedError
from anefw.isa import Buffer, Tensor
from anefw_formats import hwx_layout as layout
from anefw_formats.reader import as_text


class Section(NamedTuple):
    segment: str
    name: str
    address: int
    size: int
    offset: int | None


class _CommandExtent(NamedTuple):
    offset: int
    size: int


class HwxFile:
    """The load commands, each checked against the bounds of the file."""

    def __init__(self, source: Source) -> None:
        self.data = source.data
        self.sections: list[Section] = []
        self.addresses: dict[str, int] = {}
        self.stream_starts: dict[str, int] = {}
        self.type_names: dict[int, str] = {}
        self.program_commands: list[_CommandExtent] = []
        self.tensor_commands: list[_CommandExtent] = []
        self.banner = ""
        whole = _CommandExtent(0, len(self.data))
        magic, cpu, self.subtype, _, count, size, _, _ = self.read(layout.HEADER, whole, 0, "the header")
        if magic != layout.MAGIC or cpu != layout.CPU_TYPE:
            raise FormatError("the magic or CPU type is not that of an .hwx", 0)
        self.require(layout.HEADER.size, size, "the load commands")
        table = _CommandExtent(layout.HEADER.size, size)
        position = 0
        for index in range(count):
            kind, length = self.read(layout.COMMAND, table, position, f"load command {index} of {count}")
            if not layout.COMMAND.size <= length <= size - position:
                raise FormatError(f"load command {index} has an impossible size, {length}", table.offset + position)
            self.read_command(kind, _CommandExtent(table.offset + position, length))
            position += length
        if position != size:
            raise FormatError(f"{count} load commands do not fill their {size} bytes", table.offset + position)

    def require(self, offset: int, size: int, what: str) -> None:
        if offset + size > len(self.data):
            end = f"{offset + size:#x}, but the file ends at {len(self.data):#x}"
            raise FormatError(f"{what} should reach {end}", offset)

    def read(self, form: struct.Struct, within: _CommandExtent, position: int, what: str) -> tuple[Any, ...]:
        if position + form.size > within.size:
            raise FormatError(f"{what} is cut short", within.offset + min(position, within.size))
        return form.unpack_from(self.data, within.offset + position)

    def string(self, within: _CommandExtent, position: int, what: str) -> str:
        start = within.offset + position
        end = self.data.find(b"\0", start, within.offset + within.size) if position < within.size else -1
        if end < 0:
            raise FormatError(f"{what} lies outside its table", within.offset)
        return as_text(self.data[start:end])

    def read_command(self, kind: int, command: _CommandExtent) -> None:
        if kind == layout.SEGMENT_COMMAND:
            self.read_segment(command)
        elif kind == layout.SYMBOLS_COMMAND:
            self.read_symbols(command)
        elif kind == layout.BANNER_COMMAND:
            self.banner = as_text(self.data[command.offset + layout.COMMAND.size : command.offset + command.size])
        elif kind in layout.BINDINGS:
            name, address = self.read(layout.BINDINGS[kind], command, layout.COMMAND.size, "a binding")
            self.addresses.setdefault(self.string(command, name, "a binding's name"), address)
        elif kind == layout.THREAD_COMMAND:
            (flavor,) = self.read(layout.WORD, command, layout.COMMAND.size, "a descriptor")
            if flavor == layout.TENSOR_FLAVOR:
                self.tensor_commands.append(command)
            elif flavor in layout.PROGRAM_FORMS:
                self.program_commands.append(command)

    def read_segment(self, command: _CommandExtent) -> None:
        name, _, _, start, stored, _, _, count, _ = self.read(layout.SEGMENT, command, layout.COMMAND.size, "a segment")
        segment = as_text(name)
        if stored:
            self.require(start, stored, f"segment {segment}")
        for index in range(count):
            position = layout.COMMAND.size + layout.SEGMENT.size + index * layout.SECTION.size
            name, _, address, size, offset, _, relocations, relocation_count, _ = self.read(
                layout.SECTION, command, position, f"section {index} of {segment}"
            )
            if stored and size and not start <= offset <= offset + size <= start + stored:
                raise FormatError(f"section {as_text(name)} lies outside segment {segment}", command.offset + position)
            if relocation_count:
                self.require(relocations, 8 * relocation_count, f"the relocations of {as_text(name)}")
            self.sections.append(Section(segment, as_text(name), address, size, offset if stored else None))

    def read_symbols(self, command: _CommandExtent) -> None:
        start, count, names_at, names_size = self.read(layout.SYMBOLS, command, layout.COMMAND.size, "the symbols")
        self.require(start, count * layout.SYMBOL.size, "the symbols")
        self.require(names_at, names_size, "the symbols' names")
        names = _CommandExtent(names_at, names_size)
        for name, kind, _, _, address in layout.SYMBOL.iter_unpack(
            self.data[start : start + count * layout.SYMBOL.size]
        ):
            if kind in (layout.DEFINED_SYMBOL, layout.LOCAL_SYMBOL):
                symbol = self.string(names, name, "a symbol's name")
                if symbol.startswith(layout.STREAM_SYMBOL_PREFIX):
                    self.stream_starts[symbol.removeprefix(layout.STREAM_SYMBOL_PREFIX)] = address
                if kind == layout.DEFINED_SYMBOL:
                    self.addresses[symbol] = address
            elif kind == layout.TYPE_STAB and (
                stab := re.match(r"(\w+):t([0-9]{1,9})=", self.string(names, name, "a type"))
            ):
                self.type_names[int(stab[2])] = stab[1]

    def text_section(self) -> Section:
        for section in self.sections:
            if section.segment == "__TEXT" and section.name.lower() == "__text" and section.offset is not None:
                return section
        raise FormatError("no load command gives a __TEXT,__text section", layout.HEADER.size)

    def has_runtime_graph(self) -> bool:
        return any(section.segment == layout.RUNTIME_SEGMENT for section in self.sections)

    def streams(self, text: Section) -> dict[str, bytes]:
        """By name, the bytes of each stream. Together they are the whole of `text`."""
        assert text.offset is not None
        starts = {name: address - text.address for name, address in self.stream_starts.items()}
        for name, start in starts.items():
            if not 0 <= start < text.size:
                raise FormatError(f"the stream {name!r} starts outside the section of tasks", text.offset)
        if 0 not in starts.values():
            starts[text.name] = 0
        tasks = self.data[text.offset : text.offset + text.size]
        streams = {}
        for name in sorted(starts, key=starts.__getitem__):
            end = min((start for start in starts.values() if start > starts[name]), default=text.size)
            streams[name] = tasks[starts[name] : end]
        return streams

    def program(self) -> tuple[list[list[int]], int | None, int]:
        """The readings of the slots' addresses, likeliest first; the first task's size if stated; the task count."""
        if not self.program_commands:
            raise FormatError("no load command describes the program", layout.HEADER.size)
        if len(self.program_commands) > 1:
            raise UnsupportedError(f"the file holds {len(self.program_commands)} programs; only one is supported")
        (command,) = self.program_commands
        (flavor,) = self.read(layout.WORD, command, layout.COMMAND.size, "the program")
        form = layout.PROGRAM_FORMS[flavor]
        slots = self.read(layout.SLOT_TABLE, command, layout.SLOT_TABLE_AT, "the slot table")
        (count,) = self.read(layout.WORD, command, form.count_at, "the task count")
        first_size = None
        if form.first_size_at:
            first_size = 4 * (self.read(layout.WORD, command, form.first_size_at, "the first task's size")[0] + 1)
        # Wide slots are reported under either flavor. With narrow ones, slot 1 holds the constants.
        narrow, wide = list(slots), list(slots[::2])
        if form.slot_bytes == 16:
            tables = [wide]
        elif any(slots[1::2]):
            tables = [narrow, wide]
        else:
            tables = [wide, narrow]
        return tables, first_size, count

    def buffers(self, slots: list[int], text: Section) -> tuple[Buffer, ...]:
        buffers = []
        for slot, address in enumerate(slots):
            section = self.section_at(address) if address else None
            if section is None or section is text or section.segment == layout.TENSOR_SEGMENT:
                continue
            skipped = address - section.address
            data = (
                None if section.offset is None else self.data[section.offset + skipped : section.offset + section.size]
            )
            buffers.append(Buffer(slot, section.size - skipped, data))
        return tuple(buffers)

    def section_at(self, address: int) -> Section | None:
        return next((s for s in self.sections if s.address <= address < s.address + s.size), None)

    def tensor(self, command: _CommandExtent, slots: list[int]) -> Tensor:
        direction, _, long_name_at, type_code, *numbers, total, _, name_at = self.read(
            layout.TENSOR, command, layout.TENSOR_AT, "a tensor"
        )
        name = self.string(command, name_at, "a tensor's name")
        address = self.addresses.get(name)
        if not address or address not in slots:
            raise FormatError(f"no slot holds the tensor {name!r}", command.offset)
        if direction not in layout.DIRECTIONS:
            raise FormatError(f"the tensor {name!r} has direction {direction}, neither in nor out", command.offset)
        shape, strides = tuple(numbers[:4]), tuple(numbers[4:])
        section = self.section_at(address)
        # In anefw's own files, the symbol may be a stand-in for the name, and the section may be padded.
        if self.banner.startswith(layout.OWN_BANNER):
            name = self.string(command, long_name_at, "a tensor's name")
            section = None
        # Of a batch, `total` is the size of one element.
        size = max(total, shape[0] * strides[0], section.address + section.size - address if section else 0)
        if 0 in shape or max(size, *strides) >> 48:
            raise FormatError(f"the tensor {name!r} has an impossible shape or size", command.offset)
        type_name = self.type_names.get(type_code) or layout.TYPE_NAMES.get(type_code, f"type{type_code}")
        dtype = layout.DTYPES.get(type_name, type_name)
        return Tensor(name, layout.DIRECTIONS[direction], slots.index(address), shape, strides, size, dtype)
