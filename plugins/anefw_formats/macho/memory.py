"""The memory of a Mach-O image while it is being linked."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from anefw import FormatError, Section, UnsupportedError
from anefw.isa import align
from anefw_formats.macho.file import MachOFile, SectionHeader, Segment
from anefw_formats.macho.pointers import Fixup

_PAGE = 0x4000
# Far enough apart that a field of one import is never the address of another.
_IMPORT_SPACING = 0x1000
# These lie in writable segments only so that the loader can fill them.
_FIXED_ONCE_LOADED = ("__const", "__got", "__auth_got", "__auth_ptr", "__la_symbol_ptr", "__nl_symbol_ptr")


class Memory:
    def __init__(self, file: MachOFile, defined: Mapping[str, int], end: int) -> None:
        """`defined` are the image's own symbols. Addresses from `end` on are free."""
        self._defined = defined
        self._sections = sorted(_sections(file), key=lambda section: section.address)
        self._starts = [section.address for section in self._sections]
        self._patched: dict[int, bytearray] = {}
        # Past the image come a GOT with room for each of an object's relocations, and then the imports.
        self._got_address = end + _PAGE + -end % _PAGE
        self._got: dict[int, int] = {}
        self._free = align(self._got_address + 8 * sum(section.relocations for section in file.sections), _PAGE)
        self.imports: dict[str, int] = {}
        self.pointers: dict[int, int] = {}
        self.unapplied: Counter[str] = Counter()

    def address_of(self, symbol: str) -> int:
        if symbol in self._defined:
            return self._defined[symbol]
        address = self.imports.setdefault(symbol, self._free + _IMPORT_SPACING * len(self.imports))
        if address >= 2**64:
            raise UnsupportedError("there is no room for the imports below address 2^64")
        return address

    def got_slot(self, target: int) -> int:
        slot = self._got.setdefault(target % 2**64, self._got_address + 8 * len(self._got))
        self.pointers[slot] = target % 2**64
        return slot

    def fix(self, fixup: Fixup) -> None:
        target = (fixup.target + (0 if fixup.symbol is None else self.address_of(fixup.symbol))) % 2**64
        if (slot := self.view(fixup.address, 8)) is None:
            self.unapplied["pointer outside the stored sections"] += 1
        else:
            slot[:] = target.to_bytes(8, "little")
            self.pointers[fixup.address] = target

    def view(self, address: int, size: int) -> memoryview | None:
        """Bytes to patch, if one section stores them all."""
        index = bisect_right(self._starts, address) - 1
        if index < 0 or (offset := address - self._starts[index]) + size > len(self._sections[index].data):
            return None
        if index not in self._patched:
            self._patched[index] = bytearray(self._sections[index].data)
        return memoryview(self._patched[index])[offset : offset + size]

    def sections(self) -> Iterator[Section]:
        for index, section in enumerate(self._sections):
            yield replace(section, data=bytes(self._patched[index])) if index in self._patched else section
        if self._got:
            table = b"".join(target.to_bytes(8, "little") for target in self._got)
            yield Section(name="__DATA.__got", address=self._got_address, size=len(table), data=table)


def _sections(file: MachOFile) -> Iterator[Section]:
    unread = len(file.data)
    for segment in file.segments:
        if segment.is_mapped:
            headers = [header for header in segment.sections if header.is_mapped and segment.holds(header)]
            for header in headers if segment.sections else [None]:
                section = _section(file, segment, header)
                if (unread := unread - len(section.data)) < 0:
                    raise FormatError(f"section {section.name} overlaps others", section.file_offset or 0)
                yield section


def _section(file: MachOFile, segment: Segment, header: SectionHeader | None) -> Section:
    """With no header, the whole segment."""
    name, address, size = segment.name, segment.address, segment.size
    executable, writable = segment.executable, segment.writable
    if header:
        name, address, size = f"{header.segment}.{header.name}", header.address, header.size
        fixed = header.name in _FIXED_ONCE_LOADED or header.segment.startswith("__TEXT") or "_CONST" in header.segment
        executable, writable = header.is_code, writable and not fixed
    inside = address - segment.address
    stored = 0 if header and not header.is_stored else max(min(size, segment.stored - inside), 0)
    offset = segment.offset + inside
    is_encrypted = any(start < offset + stored and offset < start + length for start, length in file.encrypted)
    return Section(
        name=name,
        address=address,
        size=size,
        data=file.data[offset : offset + stored] if stored else b"",
        file_offset=offset if stored else None,
        executable=executable and not is_encrypted,
        writable=writable,
    )
