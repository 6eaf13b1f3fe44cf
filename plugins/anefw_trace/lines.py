"""Read the lines of a log, a bounded piece at a time."""

import mmap
import re
from collections.abc import Iterator
from typing import NamedTuple

from anefw import Lint

Data = bytes | mmap.mmap

_PIECE_BYTES = 1 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class Piece(NamedTuple):
    start: int
    stop: int
    first_line: int


def pieces(data: Data) -> Iterator[Piece]:
    start, line = 0, 1
    while start < len(data):
        stop = data.find(b"\n", start + _PIECE_BYTES) + 1 or len(data)
        yield Piece(start, stop, line)
        line += len(_split(data[start:stop]))
        start = stop


def numbered_lines(data: Data, only: Piece | None = None) -> Iterator[tuple[int, str]]:
    for piece in [only] if only else pieces(data):
        for number, raw in enumerate(_split(data[piece.start : piece.stop]), piece.first_line):
            line = raw.decode(errors="replace")
            yield number, _COLOUR.sub("", line) if "\x1b" in line else line


def _split(text: bytes) -> list[bytes]:
    # A terminal's capture ends its lines with two returns and a line feed.
    return text.replace(b"\r\r\n", b"\n").splitlines()


def unreadable(number: int, line: str) -> Lint:
    return Lint(rule="unreadable-line", location=f"line {number}", message=line.strip()[:200])
