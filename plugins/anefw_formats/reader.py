"""Read parts of a file, and name the offset of whatever runs past its end."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Iterator
from typing import Any

from anefw import FormatError
from anefw.isa import signed


class Reader:
    """A range of a file, read from front to back."""

    def __init__(self, data: bytes | mmap.mmap, what: str = "the file", start: int = 0, end: int | None = None) -> None:
        self._data, self._what = data, what
        self.start = self.position = start
        self.end = len(data) if end is None else end

    @property
    def remaining(self) -> int:
        return self.end - self.position

    def part(self, offset: int, size: int | None, what: str) -> Reader:
        """The range at an offset from this one's start. With no size, it runs to this one's end."""
        start = self.start + offset
        size = max(self.end - start, 0) if size is None else size
        if size and start + size > self.end:
            raise FormatError(f"{what} takes {size} bytes, past the end of {self._what} at {self.end:#x}", start)
        return Reader(self._data, what, start, start + size)

    def take(self, size: int) -> bytes:
        if size > self.remaining:
            raise FormatError(f"{self._what} ends {size - self.remaining} bytes too soon", self.position)
        self.position += size
        return self._data[self.position - size : self.position]

    def rest(self) -> bytes:
        return self.take(self.remaining)

    def whole(self) -> bytes:
        """From the start, however far it has been read."""
        return self._data[self.start : self.end]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def records(self, layout: str, count: int) -> Iterator[tuple[Any, ...]]:
        return struct.iter_unpack(layout, self.take(count * struct.calcsize(layout)))

    def text(self) -> str:
        """Up to a zero byte, or to the end."""
        name = self._name(self.position)
        self.position = min(self.position + len(name) + 1, self.end)
        return as_text(name)

    def text_at(self, offset: int) -> str:
        """Likewise, at an offset from the start. It leaves the position alone."""
        return as_text(self._name(self.start + offset))

    def _name(self, start: int) -> bytes:
        if start >= self.end:
            raise FormatError(f"a name lies past the end of {self._what}", start)
        zero = self._data.find(b"\0", start, self.end)
        return self._data[start : self.end if zero < 0 else zero]

    def leb128(self, *, is_signed: bool = False) -> int:
        number = 0
        for shift in range(0, 70, 7):
            (byte,) = self.take(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return signed(number, shift + 7) if is_signed else number
        raise FormatError(f"a number in {self._what} is longer than 64 bits", self.position)


def as_text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="backslashreplace")
