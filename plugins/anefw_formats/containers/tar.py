"""Tar, plain or compressed. Offsets count in the unpacked stream."""

from collections.abc import Iterator
from tarfile import BLOCKSIZE, TarError, TarFile, TarInfo
from typing import IO

from anefw import Container, FormatError, Source
from anefw_formats.containers import TarLoader, limits
from anefw_formats.containers.archive import Archive
from anefw_formats.containers.streams import CHUNK, blaming_damage, open_source

_KEPT = 256 << 20
"""A compressed stream goes back only by starting again, so this much of its small members is kept as it is listed."""
_DAMAGE = (TarError, ValueError, OverflowError, RecursionError)


def read_tar(source: Source, compression: str | None = None) -> Container:
    stream = open_source(source, compression)
    archive = Archive()
    room = _KEPT if compression else 0
    regular: dict[str, _Entry] = {}
    with blaming_damage("the tar", 0, *_DAMAGE):
        file = TarFile(fileobj=stream, errors="backslashreplace")
    for header in _headers(file, stream):
        entry: _Entry | None = None
        if header.isreg():
            entry = _Entry(file, header)
        elif header.islnk():
            entry = regular.get(header.linkname)
        archive.count(entry.size if entry else 0)
        if entry:
            regular[header.name] = entry
            if header.isreg() and entry.size <= min(room, limits.BULK):
                room -= entry.keep()
            archive.add(header.name, entry.size, entry.read)
        elif not header.isdir():
            archive.leave_out(header.name, "not a regular file")
    return archive.container(source, TarLoader.format, compression=compression)


def _headers(file: TarFile, stream: IO[bytes]) -> Iterator[TarInfo]:
    while True:
        with blaming_damage("the tar", file.offset, *_DAMAGE):
            start = file.offset
            header = file.next()
            if header is None:
                break
        if header.size < 0 or file.offset < start:
            raise FormatError(f"{header.name} has a negative size", header.offset)
        yield header
    # tarfile stops in silence at a header that it cannot read. A sound archive has only zeros from there on.
    with blaming_damage("the tar", file.offset, *_DAMAGE):
        if stream.tell() < file.offset + BLOCKSIZE or stream.read(CHUNK).strip(b"\0"):
            raise FormatError("neither a tar header nor the end of the archive is here", file.offset)


class _Entry:
    def __init__(self, file: TarFile, header: TarInfo) -> None:
        self._file, self._header, self.size = file, header, header.size
        self._kept: bytes | None = None

    def keep(self) -> int:
        self._kept = self.read(self.size)
        return self.size

    def read(self, size: int) -> bytes:
        if self._kept is not None:
            return self._kept[:size]
        with blaming_damage(self._header.name, self._header.offset, *_DAMAGE):
            stream = self._file.extractfile(self._header)
            assert stream is not None
            return stream.read(size)
