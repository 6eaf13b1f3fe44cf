"""A source's bytes as a file, for the libraries that want one."""

import io
import mmap
from typing import Any, BinaryIO


def open_bytes(data: bytes | mmap.mmap) -> BinaryIO:
    """Open the `data` of a `Source`. `io.BytesIO` would copy all of a mapped file."""
    return io.BytesIO(data) if isinstance(data, bytes) else io.BufferedReader(_MappedFile(data))


class _MappedFile(io.RawIOBase):
    """Has a position of its own, which a map shares among all its readers."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data, self._position = data, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, len(self._data))[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._data[self._position : self._position + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
