"""Chained fixups: a table says where each chain starts, and each pointer says how far on the next one is.

Where `__chain_starts` does not say whether its offsets are in the file or in memory, the reading whose pointers land in
the image is taken.
"""

import math
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from anefw import FormatError, UnsupportedError
from anefw_formats.macho.file import LoadCommand, MachOFile, SectionHeader
from anefw_formats.macho.pointers import ARM64E, ARM64E_FIRMWARE, FORMATS, Fixup, Origins
from anefw_formats.reader import Reader

_NO_START, _SEVERAL_STARTS, _LAST_START = 0xFFFF, 0x8000, 0x8000
_NO_THREAD = 0xFFFFFFFF
_FILE_OFFSETS, _MEMORY_OFFSETS = 1, 2
_IMPORT_LAYOUTS = {1: ("<I", 9), 2: ("<Ii", 9), 3: ("<Qq", 32)}  # with the lowest bit of the name's offset
_MOST_NAME_BYTES = 1 << 28


class Start(NamedTuple):
    address: int
    format: int


class Chains:
    def __init__(self, file: MachOFile) -> None:
        self._file = file
        self.origins = Origins(file.base, [segment.address for segment in file.segments], ())
        self._reach = 0
        """How far a chain may run: a page, unless a section lists it."""
        starts: list[Start] = []
        table = file.linked_data(LoadCommand.CHAINED_FIXUPS, "the table of chained fixups")
        for section in file.sections:
            if section.name == "__chain_fixups" and section.size and not table:
                table = file.at(section.address, section.size, "section __chain_fixups")
        if table:
            starts += self._read_table(table)
        for section in file.sections:
            if section.name in ("__chain_starts", "__thread_starts") and section.size and not table:
                starts += self._read_section(section)
                self._reach = 2**64
        self._starts = sorted({start for start in starts if start.format in FORMATS})
        self.unapplied = Counter(f"chain of format {start.format}" for start in starts if start.format not in FORMATS)

    def __bool__(self) -> bool:
        return bool(self._starts)

    def fixups(self, low: int = 0, high: int = 2**64) -> Iterator[Fixup]:
        """Those between two addresses, at a cost that does not grow with the rest of the file."""
        first, last = bisect_left(self._starts, (low - self._reach,)), bisect_left(self._starts, (high,))
        seen: set[int] = set()
        for start in self._starts[first:last]:
            for fixup in walk(self._file, start, self.origins):
                if fixup.address in seen or fixup.address >= high:
                    break
                seen.add(fixup.address)
                if fixup.address >= low:
                    yield fixup

    def highest_cache_level(self) -> int:
        """A kernel collection points only into itself and those loaded before it, so this is its own level."""
        return max((word >> 30 & 3 for start in self._starts for _, word in _words(self._file, start)), default=0)

    def _read_table(self, table: Reader) -> Iterator[Start]:
        version, starts_at, imports_at, names_at, imports, import_format, compressed = table.unpack("<7I")
        if version:
            raise UnsupportedError(f"chained fixups of version {version}")
        if imports:
            names = table.part(names_at, None, "the table of import names")
            entries = table.part(imports_at, None, "the table of imports")
            found = _read_imports(entries, imports, import_format, _inflated(names) if compressed else names)
            self.origins = self.origins._replace(imports=list(found))
        segments = table.part(starts_at, None, "the table of chain starts")
        for (offset,) in segments.records("<I", *segments.unpack("<I")):
            if offset:
                yield from self._read_pages(segments.part(offset, None, "a segment's chain starts"))

    def _read_pages(self, table: Reader) -> Iterator[Start]:
        page_size, pointer_format, segment_offset, count = table.unpack("<4xHHQ4xH")
        self._reach = max(self._reach, page_size)
        pages = table.part(table.position - table.start, None, "a segment's chain starts")
        for page, (first,) in enumerate(table.records("<H", count)):
            address = (self._file.base + segment_offset + page * page_size) % 2**64
            yield from (Start(address + offset, pointer_format) for offset in _page_starts(pages, first))

    def _read_section(self, section: SectionHeader) -> list[Start]:
        table = self._file.at(section.address, section.size, f"section {section.name}")
        if section.name == "__thread_starts":
            pointer_format = ARM64E if table.unpack("<I")[0] & 1 else ARM64E_FIRMWARE  # the bit picks the stride
            count, unit = table.remaining // 4, _MEMORY_OFFSETS
        else:
            (pointer_format, count), unit = table.unpack("<II"), section.reserved1
        offsets = [offset for (offset,) in table.records("<I", count) if offset != _NO_THREAD]
        segments = [segment for segment in self._file.segments if segment.is_mapped]
        in_memory = [Start(segment.address + offset, pointer_format) for segment in segments[:1] for offset in offsets]
        # dyld counts offsets in the file from the first segment's, which in firmware is not 0.
        origins = dict.fromkeys([*(segment.offset for segment in segments[:1]), 0])
        in_file = [
            [
                Start(segment.address + origin + offset - segment.offset, pointer_format)
                for offset in offsets
                for segment in segments
                if 0 <= origin + offset - segment.offset < segment.stored
            ]
            for origin in origins
        ]
        readings = [starts for starts in in_file if len(starts) == len(offsets) and unit != _MEMORY_OFFSETS]
        if unit == _FILE_OFFSETS and not readings:
            raise FormatError("a chain starts at a file offset that is not in one segment", table.start)
        if unit != _FILE_OFFSETS:
            readings = [in_memory, *readings]
        if len(readings) == 1 or pointer_format not in FORMATS:
            return readings[0]
        return max(readings, key=self._plausibility)  # Older linkers do not say which they wrote.

    def _plausibility(self, starts: list[Start]) -> float:
        """How many more of the chains' targets lie in the image than outside it."""
        try:
            targets = {fixup.target for start in starts for fixup in walk(self._file, start, self.origins)}
        except FormatError:
            return -math.inf
        return sum(1 if self._file.base < target <= self._file.end else -1 for target in targets)


def walk(file: MachOFile, start: Start, origins: Origins) -> Iterator[Fixup]:
    decode = FORMATS[start.format].decode
    for address, word in _words(file, start):
        try:
            yield Fixup(address, *decode(word, origins))
        except IndexError:
            cause = "a chained pointer names an import or a segment that does not exist"
            raise FormatError(cause, file.at(address, 8, "a pointer").start) from None


def _words(file: MachOFile, start: Start) -> Iterator[tuple[int, int]]:
    stride, link_bits, _ = FORMATS[start.format]
    address, stored = start.address, file.at(start.address, None, "a chain of pointers")
    offset = stored.start
    while True:
        if offset + 8 > stored.end:  # Firmware's chains may run on into the next segment.
            offset = file.at(address, 8, "a chained pointer").start
            stored = file.at(address, None, "a chain of pointers")
        word = int.from_bytes(file.data[offset : offset + 8], "little")
        yield address, word
        distance = stride * (word >> 51 & (1 << link_bits) - 1)
        if not distance:
            return
        address, offset = address + distance, offset + distance


def _page_starts(pages: Reader, first: int) -> Iterator[int]:
    if first == _NO_START:
        return
    if not first & _SEVERAL_STARTS:
        yield first
        return
    several, offset = pages.part(2 * (first & ~_SEVERAL_STARTS), None, "a page's chain starts"), 0
    while not offset & _LAST_START:
        (offset,) = several.unpack("<H")
        yield offset & ~_LAST_START


def _read_imports(table: Reader, count: int, import_format: int, names: Reader) -> Iterator[tuple[str, int]]:
    if import_format not in _IMPORT_LAYOUTS:
        raise UnsupportedError(f"chained imports of format {import_format}")
    layout, name_lsb = _IMPORT_LAYOUTS[import_format]
    for word, *addend in table.records(layout, count):
        yield names.text_at(word >> name_lsb), sum(addend)


def _inflated(names: Reader) -> Reader:
    try:
        return Reader(zlib.decompressobj().decompress(names.rest(), _MOST_NAME_BYTES), "the table of import names")
    except zlib.error as error:
        raise FormatError(f"the import names cannot be unpacked: {error}", names.start) from None
