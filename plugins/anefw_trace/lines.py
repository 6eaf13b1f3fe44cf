"""Read the lines of a log, a bounded piece at a time."""

import mmap
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from anefw import Lint
from anefw.cli import text_encoding

Data = bytes | mmap.mmap

_PIECE_BYTES = 1 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class Piece(NamedTuple):
    start: int
    stop: int
    first_line: int


def text_of(data: Data, start: int, stop: int) -> str:
    """Stray bytes from a serial line are replaced, and no-break spaces from a web page become plain ones."""
    return unicodedata.normalize("NFKC", data[start:stop].decode(text_encoding(data[:2]), errors="replace"))


def pieces(data: Data) -> Iterator[Piece]:
    # UTF-16 stays whole, since only its start gives the byte order.
    size = len(data) if text_encoding(data[:2]) == "utf-16" else _PIECE_BYTES
    start, line = 0, 1
    while start < len(data):
        stop = data.find(b"\n", start + size) + 1 or len(data)
        yield Piece(start, stop, line)
        line += len(_lines(data, start, stop))
        start = stop


def numbered_lines(data: Data, only: Piece | None = None) -> Iterator[tuple[int, str]]:
    for piece in [only] if only else pieces(data):
        for number, line in enumerate(_lines(data, piece.start, piece.stop), piece.first_line):
            yield number, _COLOUR.sub("", line) if "\x1b" in line else line


def _lines(data: Data, start: int, stop: int) -> list[str]:
    # A terminal's capture ends its lines with two returns and a line feed.
    text = text_of(data, start, stop).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\n").split("\n")


def unreadable(number: int, line: str) -> Lint:
    return Lint(rule="unreadable-line", location=f"line {number}", message=line.strip()[:200])
