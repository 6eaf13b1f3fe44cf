"""Text that people write, and text from inputs that must stay plain text."""

import codecs
import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from anefw.errors import AnefwError
from anefw.running import note_inputs

MAX_TEXT_BYTES = 256 << 20
"""Text is read whole, and parsing takes many times its size. This is the listing of some 100,000 tasks."""

# Demangling recurses, and no compiler writes a longer name.
_LONGEST_SYMBOL = 4096
_NUMBER = re.compile(r"[+-]?(0x[0-9a-f_]{1,40}|0b[01_]{1,80}|0|[1-9][0-9_]{0,40})", re.IGNORECASE)


def read_text(path: Path) -> str:
    """Read a file as editors save it: UTF-8 or UTF-16, with or without a byte order mark. `-` is stdin."""
    note_inputs(path)
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            # A pipe has no size to ask for, so the read is bounded too.
            size = 0 if str(path) == "-" else path.stat().st_size
            data = b"" if size > MAX_TEXT_BYTES else file.read(size + 1)
            if len(data) > size:
                data += file.read(MAX_TEXT_BYTES)
    except OSError as error:
        raise AnefwError(f"{path}: {error.strerror}") from None
    return decoded_text(path, data, size)


def decoded_text(path: Path, data: bytes, size: int = 0) -> str:
    """The text in a file's bytes. `size` is that of a file that was too large to read."""
    if max(size, len(data)) > MAX_TEXT_BYTES:
        raise AnefwError(f"{path}: it is over {MAX_TEXT_BYTES >> 20} MiB, the limit for a text file")
    try:
        return data.decode(text_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise AnefwError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None


def text_encoding(head: bytes) -> str:
    """The codec for text that starts with these bytes. It drops a byte order mark."""
    return "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def parse_integer(text: str) -> int:
    """Read a decimal, 0x or 0b number. Raise `ValueError` with a message for people."""
    if re.fullmatch(r"[+-]?0[0-9]+", text):
        raise ValueError(f"{text} could be octal or decimal; drop the leading zero, or write it with 0x")
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{text!r} is not a whole number")
    return int(text, 0)


def parse_size(text: str) -> int:
    """Read bytes, with or without K, M, G or T, which are powers of 1024."""
    match = re.fullmatch(r"(0x[0-9a-f]{1,12}|[0-9]{1,15}(?:\.[0-9]{1,6})?) *(?:([kmgt])i?)?b?", text.strip().lower())
    if not match:
        raise ValueError("write a number of bytes, such as 4096, 0x4000, 16K or 1.5G")
    number = int(match[1], 16) if match[1].startswith("0x") else float(match[1])
    return int(number * (1 << 10 * " kmgt".index(match[2] or " ")))


def parse_boolean(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "yes", "on")


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """Say that a name is unknown, with the nearest known one, or else all of a short list."""
    import difflib

    names = sorted(known)
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"unknown {what} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {what} {name!r}" + (f"; known: {', '.join(names)}" if 0 < len(names) <= 20 else "")


def printable(text: str) -> str:
    """Spell out terminal escapes, line breaks and the bytes of names that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escape(char) for char in text)


def storable(text: str) -> str:
    """Spell out only what UTF-8 cannot hold."""
    return re.sub("[\ud800-\udfff]", lambda match: _escape(match[0]), text)


def _escape(char: str) -> str:
    undecodable_byte = 0xDC80 <= ord(char) <= 0xDCFF
    return f"\\x{ord(char) - 0xDC00:02x}" if undecodable_byte else ascii(char)[1:-1]


def demangled(symbol: str) -> str:
    """`Engine::start(int)` for `_ZN6Engine5startEi`. Any other name is left as it is."""
    if not symbol.startswith("_Z") or not symbol.isascii() or len(symbol) > _LONGEST_SYMBOL:
        return symbol
    import pydemumble

    return str(pydemumble.demangle(symbol)) or symbol
