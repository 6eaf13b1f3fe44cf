"""The contents of the constant tables that code reads with an index, such as the values that it gives to registers."""

from bisect import bisect_right

from anefw import CodeImage
from anefw.isa import signed
from anefw_symbolic.diff.side import Side
from anefw_symbolic.strings import string_at

_LONGEST_TABLE = 0x1000
_POINTER, _WORD = 8, 4


def table_at(side: Side, address: int) -> bytes:
    """Up to the next address that something refers to, without pointers and padding. Empty if it can change."""
    image = side.image
    section = image.section_at(address)
    if section is None or section.writable or not side.referenced or _holds_distances(image, address):
        return b""
    position = bisect_right(side.referenced, address)
    end = min(section.end, address + _LONGEST_TABLE, *side.referenced[position : position + 1])
    content = bytearray(image.read(address, end - address) or b"")
    for slot in range(address + -address % _POINTER, end - _POINTER + 1, _POINTER):
        if slot in image.pointers or image.read_integer(slot, _POINTER) in image.imports:
            content[slot - address : slot - address + _POINTER] = bytes(_POINTER)
    return bytes(content).rstrip(b"\0")


def _holds_distances(image: CodeImage, address: int) -> bool:
    """Position-independent code keeps a table of strings as their distances from it."""
    distance = signed(image.read_integer(address, _WORD) or 0, 8 * _WORD)
    starts_string = image.read(address + distance - 1, 1) == b"\0" and string_at(image, address + distance)
    return bool(distance and starts_string)
