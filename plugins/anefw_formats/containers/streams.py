"""A source's bytes as a file, for the libraries that want one."""

import bz2
import gzip
import io
import lzma
import mmap
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from anefw import FormatError, Source

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK = 1 << 20
_OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gzip": gzip.open,
    "xz": lzma.open,
    "zstd": zstd.open,
    "bzip2": bz2.open,
}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)


def open_source(source: Source, compression: str | None = None) -> IO[bytes]:
    data = source.data
    file = io.BytesIO(data) if isinstance(data, bytes) else io.BufferedReader(_MappedFile(data))
    return _OPENERS[compression](file) if compression else file


@contextmanager
def blaming_damage(what: str, offset: int, *errors: type[Exception]) -> Iterator[None]:
    """Turn the complaints of the decompressors, and these others, into ours."""
    complaints: tuple[type[Exception], ...] = (*_DAMAGE, *errors)
    try:
        yield
    except complaints as error:
        raise FormatError(f"{what} is damaged or cut short: {error}", offset) from None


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
