"""As much of `printf` as log messages need."""

import re
from collections.abc import Iterator
from itertools import chain, count

from anefw import Call, Machine
from anefw.isa import signed

_USUAL_STRING = 64
_LONGEST_STRING = 4096
_CONVERSION = re.compile(rb"%([-+ #0]*)(\d{0,2}|\*)(?:\.(\d{1,2}|\*))?(hh?|ll?|[zjtq])?([diuxXocs%]|p[A-Za-z]*)")
_LINUX_LOG_LEVEL = re.compile(rb"^\x01.")


def string_at(machine: Machine, address: int) -> bytes:
    """Most strings are short, and reading outside RAM is slow."""
    text = machine.read(address, _USUAL_STRING)
    if 0 not in text:
        text = machine.read(address, _LONGEST_STRING)
    return text.partition(b"\0")[0]


def formatted(call: Call, position: int) -> bytes:
    """The text of a call whose format is this argument.

    Apple's ABI has the rest on the stack, and the standard one in registers. The file's format says which to
    expect, and the other is taken if only it gives each `%s` a string.
    """
    template = _LINUX_LOG_LEVEL.sub(b"", string_at(call.machine, call.arguments[position]))
    conventions = [chain(call.arguments[position + 1 :], _stacked(call)), _stacked(call)]
    if call.machine.image.format == "macho":
        conventions.reverse()
    readings = [_expand(call.machine, template, values) for values in conventions]
    return min(readings, key=lambda text: text.count(b"(?)"))


def _stacked(call: Call) -> Iterator[int]:
    return (int.from_bytes(call.machine.read(address, 8), "little") for address in count(call.stack, 8))


def _expand(machine: Machine, template: bytes, values: Iterator[int]) -> bytes:
    def convert(match: re.Match[bytes]) -> bytes:
        flags, width, precision, length, kind = (group or b"" for group in match.groups())
        if kind == b"%":
            return kind
        width, precision = (b"%d" % (next(values) % 100) if part == b"*" else part for part in (width, precision))
        form = b"%" + flags + width
        if precision:
            form += b"." + precision
        value = next(values)
        if kind.startswith(b"p"):
            return b"%#x" % value
        if kind == b"s":
            text = string_at(machine, value)
            return (form + b"s") % (text if text and text.isascii() and text[0] >= ord(" ") else b"(?)")
        bits = 32 if length in (b"", b"h", b"hh") else 64
        if kind == b"c":
            bits = 8
        return (form + kind) % (signed(value, bits) if kind in b"di" else value % (1 << bits))

    return _CONVERSION.sub(convert, template)
