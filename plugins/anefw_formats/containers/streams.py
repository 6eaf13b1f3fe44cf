"""A source as a file, unpacked as it is read."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from anefw import FormatError, Source, open_bytes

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
    file = open_bytes(source.data)
    return _OPENERS[compression](file) if compression else file


@contextmanager
def blaming_damage(what: str, offset: int, *errors: type[Exception]) -> Iterator[None]:
    """Turn the complaints of the decompressors, and these others, into ours."""
    complaints: tuple[type[Exception], ...] = (*_DAMAGE, *errors)
    try:
        yield
    except complaints as error:
        raise FormatError(f"{what} is damaged or cut short: {error}", offset) from None
