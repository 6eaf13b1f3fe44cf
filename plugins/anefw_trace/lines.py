"""Read the lines of a log, a bounded piece at a time."""

import io
import mmap
import re
from collections.abc import Iterator
from typing import NamedTuple

from anefw import Lint, open_bytes
from anefw.cli import text_encoding

Data = bytes | mmap.mmap

_PIECE_CHARACTERS = 1 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class Piece(NamedTuple):
    position: int
    """Where it starts, as `tell` gives it."""
    first_line: int


def open_log(data: Data) -> io.TextIOWrapper:
    """Stray bytes from a serial line are replaced."""
    return io.TextIOWrapper(open_bytes(data), text_encoding(data[:2]), errors="replace")


def pieces(data: Data) -> Iterator[Piece]:
    log = open_log(data)
    piece = Piece(position=0, first_line=1)
    while text := _read_piece(log):
        yield piece
        piece = Piece(position=log.tell(), first_line=piece.first_line + text.count("\n"))


def numbered_lines(data: Data, only: Piece | None = None) -> Iterator[tuple[int, str]]:
    """Without their colours, and with plain spaces for the no-break ones of a web page."""
    log = open_log(data)
    wanted = [only] if only else pieces(data)
    for piece in wanted:
        log.seek(piece.position)
        text = _COLOUR.sub("", _read_piece(log)).replace("\N{NO-BREAK SPACE}", " ")
        yield from enumerate(text.removesuffix("\n").split("\n"), piece.first_line)


def _read_piece(log: io.TextIOWrapper) -> str:
    return log.read(_PIECE_CHARACTERS) + log.readline()


def unreadable(number: int, line: str) -> Lint:
    return Lint(rule="unreadable-line", location=f"line {number}", message=line.strip()[:200])
