"""Check that an ELF file's tables lie inside it. LIEF reads a broken file in part, and names no offset."""

import struct
from collections.abc import Iterator

from anefw import FormatError

_SYMTAB, _RELA, _NOBITS, _DYNSYM = 2, 4, 8, 11
_IDENT_SIZE = 16
# By class: the header after its identification, a segment's offset and size, and a section header.
_LAYOUTS = {
    1: ("16xII6xHHHHH", "4xI8xI12x", "4xI8xIIII8x"),
    2: ("16xQQ6xHHHHH", "8xQ16xQ16x", "4xI16xQQII16x"),
}
_BYTE_ORDERS = {1: "<", 2: ">"}


def check_structure(data: bytes) -> None:
    _require(data, 0, _IDENT_SIZE, "the ELF identification")
    if data[:4] != b"\x7fELF":
        raise FormatError("no ELF signature", 0)
    if data[4] not in _LAYOUTS:
        raise FormatError(f"ELF class {data[4]} does not exist", 4)
    if data[5] not in _BYTE_ORDERS:
        raise FormatError(f"ELF byte order {data[5]} does not exist", 5)
    header, segment, section = (struct.Struct(_BYTE_ORDERS[data[5]] + layout) for layout in _LAYOUTS[data[4]])
    start = _IDENT_SIZE if data[4] == 2 else _IDENT_SIZE - 4  # the entry address is 4 bytes shorter
    _require(data, 0, start + header.size, "the ELF header")
    segments_at, sections_at, segment_size, segments, section_size, sections, names = header.unpack_from(data, start)
    for index, _, (offset, size) in _table(data, segments_at, segments, segment_size, segment, "segment"):
        _require(data, offset, size, f"segment {index}")
    if sections and names >= sections:
        raise FormatError(f"names are in section {names} of {sections}", start + header.size - 2)
    for index, at, (kind, offset, size, link, info) in _table(
        data, sections_at, sections, section_size, section, "section"
    ):
        if kind != _NOBITS:
            _require(data, offset, size, f"section {index}")
        if (kind in (_SYMTAB, _DYNSYM, _RELA) and link >= sections) or (kind == _RELA and info >= sections):
            raise FormatError(f"section {index} refers to a section that does not exist", at)


def _table(
    data: bytes, start: int, count: int, entry_size: int, entry: struct.Struct, what: str
) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    if count and entry_size != entry.size:
        raise FormatError(f"{what} headers are {entry_size} bytes each, not {entry.size}", start)
    _require(data, start, count * entry.size, f"the {what} table")
    for index in range(count):
        at = start + index * entry.size
        yield index, at, entry.unpack_from(data, at)


def _require(data: bytes, offset: int, size: int, what: str) -> None:
    if size and offset + size > len(data):
        raise FormatError(f"{what} takes {size} bytes, past the file's end at {len(data):#x}", offset)
