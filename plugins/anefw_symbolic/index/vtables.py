"""Vtables as the Itanium C++ ABI lays them out, which GCC, Clang and Apple's compilers all follow.

-16   minus the offset of this table's pointer in the object: 0, but for further base classes
 -8   the class's type information, or 0 if there is none
  0   the first virtual function. Objects point here
"""

from typing import NamedTuple

from anefw import CodeImage
from anefw_symbolic.index.values import POINTER_SIZE

HEADER_SIZE = 2 * POINTER_SIZE
_LARGEST_OBJECT = 1 << 24
_SYMBOL_PREFIX = "vtable for "


class VtableLayout(NamedTuple):
    address: int
    object_offset: int
    slots: list[int | None]

    @property
    def end(self) -> int:
        return self.address + POINTER_SIZE * len(self.slots)


def object_offset(image: CodeImage, vtable: int) -> int | None:
    """Where an object holds the pointer to this table. None if no header precedes the table."""
    word = image.read_integer(vtable - HEADER_SIZE, POINTER_SIZE)
    if word is None or vtable % POINTER_SIZE:
        return None
    offset = -word % 2**64
    return offset if offset < _LARGEST_OBJECT and offset % POINTER_SIZE == 0 else None


def class_of_symbol(name: str | None) -> str | None:
    """`Engine` for `vtable for Engine`."""
    return name.removeprefix(_SYMBOL_PREFIX) if name and name.startswith(_SYMBOL_PREFIX) else None
