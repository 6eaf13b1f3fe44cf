"""The header, load commands and segments of a Mach-O file, as mach-o/loader.h lays them out.

LIEF is not used here. It reads a damaged file in part, and a kernel collection only as a whole.
"""

import mmap
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from anefw import FormatError
from anefw_formats.macho import MAGIC_32, MAGIC_64
from anefw_formats.reader import Reader, as_text

CPU_ARM64, CPU_X86_64 = 0x0100000C, 0x01000007
_CPUS = {7: "x86", 12: "arm", 18: "ppc", CPU_X86_64: "x86_64", CPU_ARM64: "arm64", 0x0200000C: "arm64_32"}
_VARIANTS = {(CPU_ARM64, 2): "arm64e", (CPU_X86_64, 8): "x86_64h"}
_FILE_TYPES = {
    1: "object",
    2: "executable",
    4: "core",
    5: "preload",
    6: "library",
    7: "dynamic linker",
    8: "bundle",
    9: "library stub",
    10: "debug symbols",
    11: "kext",
    12: "fileset",
}
_ZERO_FILLED = (0x1, 0xC, 0x12)
_STUBS = 0x8
_INSTRUCTIONS, _DEBUG = 0x80000400, 0x02000000
_WRITE, _EXECUTE = 2, 4
_NEEDED_BY_DYLD = 0x80000000


class LoadCommand(IntEnum):
    SEGMENT = 0x1
    SYMTAB = 0x2
    THREAD = 0x4
    UNIXTHREAD = 0x5
    DYSYMTAB = 0xB
    LOAD_DYLIB = 0xC
    SEGMENT_64 = 0x19
    UUID = 0x1B
    ENCRYPTION_INFO = 0x21
    DYLD_INFO = 0x22
    FUNCTION_STARTS = 0x26
    MAIN = 0x28
    SOURCE_VERSION = 0x2A
    ENCRYPTION_INFO_64 = 0x2C
    CHAINED_FIXUPS = 0x34
    FILESET_ENTRY = 0x35


class SectionHeader(NamedTuple):
    segment: str
    name: str
    address: int
    size: int
    relocations_at: int
    relocations: int
    flags: int
    reserved1: int
    reserved2: int

    @property
    def is_stored(self) -> bool:
        return self.flags & 0xFF not in _ZERO_FILLED

    @property
    def is_stubs(self) -> bool:
        return self.flags & 0xFF == _STUBS

    @property
    def is_code(self) -> bool:
        """The helpers that bind lazy pointers do not count: those are bound already, so none can run."""
        return (bool(self.flags & _INSTRUCTIONS) or self.name == "__text") and self.name != "__stub_helper"

    @property
    def is_mapped(self) -> bool:
        return bool(self.size) and not self.flags & _DEBUG


class Segment(NamedTuple):
    name: str
    address: int
    size: int
    offset: int
    stored: int
    protection: int
    sections: tuple[SectionHeader, ...]

    @property
    def writable(self) -> bool:
        return bool(self.protection & _WRITE)

    @property
    def executable(self) -> bool:
        return bool(self.protection & _EXECUTE)

    def holds(self, section: SectionHeader) -> bool:
        return self.address <= section.address <= self.address + self.size - section.size

    @property
    def is_mapped(self) -> bool:
        """Whether the program has it in memory for its own use."""
        return bool(self.size) and self.name not in ("__PAGEZERO", "__LINKEDIT", "__DWARF")


class MachOFile:
    def __init__(self, data: bytes | mmap.mmap, start: int = 0, host: "MachOFile | None" = None) -> None:
        """`start` is where the header lies. Even then, all other offsets count from the start of the file.

        A kext in a prelinked `host` counts its tables from its own header, and the host stores its segments.
        """
        self.data, self._host, self._bytes = data, host, Reader(data)
        header = self._bytes.part(start, None, "the file")
        self.whole = self._bytes.part(start if host else 0, None, "the file")
        magic, self.cpu, self.subtype, file_type, count, size, _ = header.unpack("<4s6I")
        if magic not in (MAGIC_32, MAGIC_64):
            raise FormatError("no Mach-O signature", start)
        self.is_64_bit = magic == MAGIC_64
        self.type = _FILE_TYPES.get(file_type, f"type {file_type}")
        table = header.part(32 if self.is_64_bit else 28, size, "the table of load commands")
        self.header = slice(start, table.end)
        self._commands: dict[int, list[Reader]] = defaultdict(list)
        at = 0
        for index in range(count):
            what = f"load command {index} of {count}"
            kind, length = table.part(at, 8, what).unpack("<II")
            if length < 8:
                raise FormatError(f"{what} is {length} bytes long", table.start + at)
            self._commands[kind & ~_NEEDED_BY_DYLD].append(table.part(at, length, what))
            at += length
        self.segments = [
            self._segment(command) for command in self.commands(LoadCommand.SEGMENT, LoadCommand.SEGMENT_64)
        ]
        self.sections = [section for segment in self.segments for section in segment.sections]

    def commands(self, *kinds: LoadCommand) -> Iterator[Reader]:
        """Each command of these kinds, read as far as the end of its kind and size."""
        for kind in kinds:
            for command in self._commands.get(kind, ()):
                reader = command.part(0, None, f"LC_{kind.name}")
                reader.take(8)
                yield reader

    def linked_data(self, kind: LoadCommand, what: str) -> Reader | None:
        """The range of the file that a command of just an offset and a size names."""
        for command in self.commands(kind):
            offset, size = command.unpack("<II")
            return self.whole.part(offset, size, what) if size else None
        return None

    @cached_property
    def base(self) -> int:
        """The address that offsets in memory count from. Only in firmware is it not the header's."""
        mapped = [segment for segment in self.segments if segment.is_mapped]
        text = [segment.address for segment in mapped if segment.name == "__TEXT"]
        return min(text or [segment.address for segment in mapped], default=0)

    @cached_property
    def end(self) -> int:
        return max((segment.address + segment.size for segment in self.segments), default=0)

    @cached_property
    def encrypted(self) -> list[tuple[int, int]]:
        """The offset and size of each encrypted range."""
        commands = self.commands(LoadCommand.ENCRYPTION_INFO, LoadCommand.ENCRYPTION_INFO_64)
        return [(offset, size) for offset, size, scheme in (command.unpack("<3I") for command in commands) if scheme]

    def at(self, address: int, size: int | None, what: str) -> Reader:
        """The stored bytes of an address. With no size, they run to the end of its segment."""
        for segment in self.segments:
            if segment.address <= address < segment.address + min(segment.size, segment.stored):
                stored = self._bytes.part(segment.offset, segment.stored, f"segment {segment.name}")
                return stored.part(address - segment.address, size, what)
        raise FormatError(f"{what} is at {address:#x}, which no segment stores", self.header.start)

    def _segment(self, command: Reader) -> Segment:
        layouts = ("<16s4Q4xII4x", "<16s16sQQ8x5I4x") if self.is_64_bit else ("<16s4I4xII4x", "<16s16sII8x5I")
        name, address, size, offset, stored, protection, count = command.unpack(layouts[0])
        sections = tuple(
            SectionHeader(as_text(segment), as_text(section), *rest)
            for section, segment, *rest in command.records(layouts[1], count)
        )
        if self._host and stored:
            stored = 0 if as_text(name) == "__LINKEDIT" else stored
            offset = self._host.at(address, stored, f"segment {as_text(name)}").start if stored else 0
        self._bytes.part(offset, stored, f"segment {as_text(name)}")
        if address + size > 2**64:
            raise FormatError(f"segment {as_text(name)} runs past address 2^64", command.start)
        return Segment(as_text(name), address, size, offset, stored, protection, sections)


def cpu_name(cpu: int, subtype: int = 0) -> str:
    return _VARIANTS.get((cpu, subtype & 0xFFFFFF)) or _CPUS.get(cpu, f"cpu-{cpu:#x}")
