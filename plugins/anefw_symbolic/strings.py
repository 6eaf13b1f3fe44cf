"""The text in an image, and the code that refers to it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from anefw import CodeImage, Function
from anefw_symbolic.arm64 import CALLS, CONTINUES, Flow, flow, literal, named_address, read_words

_SHORTEST, _LONGEST = 4, 4096
# Linux starts a message with \1 and its level, and colours start with an escape.
_RUN = re.compile(rb"[\x01\t\n\r\x1b -~]+")
_LEVEL = re.compile(r"^\x01[0-7cd]")
_CALLER_SAVED = range(19)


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
        for run in _RUN.finditer(section.data):
            if run.end() - run.start() >= _SHORTEST and section.data[run.end() : run.end() + 1] == b"\0":
                yield section.address + run.start(), _shown(run[0])


def string_at(image: CodeImage, address: int) -> str | None:
    """The string that starts at an address. A linker may have made it the tail of a longer one."""
    section = image.section_at(address)
    if section is None:
        return None
    start = address - section.address
    run = _RUN.match(section.data, start, start + _LONGEST)
    return _shown(run[0]) if run and len(run[0]) > 1 and section.data[run.end() : run.end() + 1] == b"\0" else None


def _shown(text: bytes) -> str:
    return _LEVEL.sub("", text.decode("ascii"))


def references(image: CodeImage, function: Function) -> tuple[list[Mention], list[CallSite]]:
    """Follow addresses through the registers in one pass down a function, which is enough for constants."""
    mentions, calls = [], []
    known: dict[int, int] = {}
    stored: list[int] = []
    waiting: dict[int, dict[int, int]] = {}
    falls_in = True
    for index, word in enumerate(read_words(image, function.address, function.size)):
        address = function.address + 4 * index
        kind, distance = flow(word)
        if not falls_in:
            known, stored = waiting.get(address, known), []
        if kind is Flow.NEXT:
            if (target := _step(image, address, word, known, stored)) is not None:
                mentions.append(Mention(address, target))
        elif kind in CALLS or (kind is Flow.JUMP and not 0 <= 4 * index + distance < function.size):
            callee = address + distance if distance else None
            calls.append(CallSite(callee, {n: known[n] for n in range(8) if n in known}, tuple(stored)))
            known, stored = {n: value for n, value in known.items() if n not in _CALLER_SAVED}, []
        elif distance > 0:
            waiting.setdefault(address + distance, known.copy())
        falls_in = kind in CONTINUES
    return mentions, calls


def _step(image: CodeImage, address: int, word: int, known: dict[int, int], stored: list[int]) -> int | None:
    """Apply an instruction to the known addresses, and return the one that it completes."""
    target, source = word & 31, word >> 5 & 31
    value, is_complete = None, True
    if (named := named_address(word, address)) is not None:
        value, is_complete = named, not word >> 31
    elif word & 0xFFC00000 == 0x91000000 and source in known:  # add
        value = known[source] + (word >> 10 & 0xFFF)
    elif word & 0xFFE0FFE0 == 0xAA0003E0:  # mov
        value, is_complete = known.get(word >> 16 & 31), False
    elif word & 0xFFC00000 == 0xF9400000 and source in known:  # ldr
        value = image.pointers.get(known[source] + 8 * (word >> 10 & 0xFFF))
    elif (pool := literal(word, address)) is not None:
        value = image.pointers.get(pool.start)
    elif word & 0x0E000000 == 0x08000000 and not word >> 22 & 1:  # str, stp
        registers = (target,) if word >> 28 & 1 else (target, word >> 10 & 31)
        stored += [known[register] for register in registers if register in known]
        return None
    elif word >> 26 & 1:  # vector instructions, barriers and hints leave general registers alone
        return None
    if value is None or target == 31:
        known.pop(target, None)
        return None
    known[target] = value
    return value if is_complete else None
