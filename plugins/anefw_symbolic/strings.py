"""The text in an image, and the code that refers to it."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from anefw import CodeImage, Function
from anefw_symbolic.index.values import IMAGE, POINTER_SIZE, Transfer, Walk
from anefw_symbolic.index.walk import Walker

_SHORTEST, _LONGEST = 4, 4096
# Linux starts a message with \1 and its level, and colours start with an escape.
_RUN = re.compile(rb"[\x01\t\n\r\x1b -~]+")
# Each byte as `t` if it may be text, `0` if it ends a string, and `-` otherwise.
_CLASSES = b"0" + b"".join(b"t" if _RUN.match(bytes([byte])) else b"-" for byte in range(1, 256))
_STRING_END = b"t" * _SHORTEST + b"0"
_LEVEL = re.compile(rb"\x01[0-7cd]")


class Mention(NamedTuple):
    """An instruction that completes the address of something in the image."""

    instruction: int
    target: int


class CallSite(NamedTuple):
    """A call or a tail call, with the addresses in the image that it may be given."""

    callee: int | None
    registers: dict[int, int]
    stored: tuple[int, ...]
    """Those written to memory since the call before. Apple passes variable arguments on the stack."""


def strings(image: CodeImage) -> Iterator[tuple[int, str]]:
    """Every run of four or more printable characters that ends in a zero byte, with its address."""
    for section in image.sections:
        # Code is full of short runs that end otherwise. A search for the ends passes over them ten times as fast.
        classes = section.data.translate(_CLASSES)
        done = 0
        while (found := classes.find(_STRING_END, done)) >= 0:
            start = done + len(classes[done:found].rstrip(b"t"))
            done = found + _SHORTEST
            yield section.address + start, _shown(section.data[start:done])


def string_at(image: CodeImage, address: int) -> str | None:
    """The string that starts at an address. A linker may have made it the tail of a longer one."""
    section = image.section_at(address)
    if section is None:
        return None
    start = address - section.address
    run = _RUN.match(section.data, start, start + _LONGEST)
    return _shown(run[0]) if run and len(run[0]) > 1 and section.data[run.end() : run.end() + 1] == b"\0" else None


def _shown(text: bytes) -> str:
    return (text[2:] if _LEVEL.match(text) else text).decode("ascii")


def references(
    image: CodeImage, function: Function, dead_ends: Container[int] = ()
) -> tuple[list[Mention], list[CallSite]]:
    """What one function refers to and calls, for an analysis that runs without the index."""
    walk = Walker(image, dead_ends).walk(function)
    return mentions(image, walk), call_sites(image, walk)


def call_sites(image: CodeImage, walk: Walk) -> list[CallSite]:
    """In address order."""
    return [
        CallSite(call.callee if call.is_direct else None, _addresses(image, walk, call), tuple(call.stored))
        for call in sorted(walk.seen.transfers, key=lambda call: call.instruction)
    ]


def mentions(image: CodeImage, walk: Walk) -> list[Mention]:
    """To load a pointer is to mention what it points to when the image starts."""
    found = []
    for instruction, target, kind, width in sorted(set(walk.seen.references)):
        if kind == "address":
            found.append(Mention(instruction, target))
        elif kind == "read" and width == POINTER_SIZE and target in image.pointers:
            found.append(Mention(instruction, image.pointers[target]))
    return found


def _addresses(image: CodeImage, walk: Walk, call: Transfer) -> dict[int, int]:
    addresses = {}
    for register, value in enumerate(call.arguments):
        if value is None:
            continue
        if value.base == IMAGE:
            addresses[register] = value.offset
        elif value.base in walk.loads and (load := walk.load_of(value)) and load.source.address in image.pointers:
            addresses[register] = image.pointers[load.source.offset]
    return addresses
