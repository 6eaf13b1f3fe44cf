"""The text in an image, and the code that refers to it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from anefw import CodeImage, Function
from anefw.arm64 import CALLS, CONTINUES, SP, Flow, Instruction
from anefw.code import ARGUMENT_REGISTERS, CALLER_SAVED
from anefw_symbolic.instructions import read_code

_SHORTEST, _LONGEST = 4, 4096
# Linux starts a message with \1 and its level, and colours start with an escape.
_RUN = re.compile(rb"[\x01\t\n\r\x1b -~]+")
_LEVEL = re.compile(r"^\x01[0-7cd]")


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
    for index, instruction in enumerate(read_code(image, function.address, function.size)):
        address = function.address + 4 * index
        kind, distance = instruction.flow, instruction.distance
        if not falls_in:
            known, stored = waiting.get(address, known), []
        if kind is Flow.NEXT:
            if (target := _step(image, address, instruction, known, stored)) is not None:
                mentions.append(Mention(address, target))
        elif kind in CALLS or (kind is Flow.JUMP and not 0 <= 4 * index + distance < function.size):
            callee = address + distance if distance else None
            calls.append(CallSite(callee, {n: known[n] for n in ARGUMENT_REGISTERS if n in known}, tuple(stored)))
            known, stored = {n: value for n, value in known.items() if n not in CALLER_SAVED}, []
        elif distance > 0:
            waiting.setdefault(address + distance, known.copy())
        falls_in = kind in CONTINUES
    return mentions, calls


def _step(
    image: CodeImage, address: int, instruction: Instruction, known: dict[int, int], stored: list[int]
) -> int | None:
    """Apply an instruction to the known addresses, and return the one that it completes."""
    target, source, form = instruction.rd, instruction.rn, instruction.form
    value, is_complete = None, True
    if (named := instruction.named_address(address)) is not None:
        value, is_complete = named, instruction.mnemonic == "adr"
    elif form == "add x, x, #" and source in known:
        value = known[source] + instruction.immediate
    elif form == "mov x, x":
        value, is_complete = known.get(instruction.registers[-1]) if len(instruction.registers) == 2 else None, False
    elif form in ("ldr x, [x]", "ldr x, [x, #]") and source in known:
        value = image.pointers.get(known[source] + instruction.immediate)
    elif (pool := instruction.literal(address)) is not None:
        value = image.pointers.get(pool.start)
    elif instruction.is_vector or instruction.is_system:
        return None
    elif form.startswith("st"):
        registers = (target, instruction.rt2) if instruction.mnemonic == "stp" else (target,)
        stored += [known[register] for register in registers if register in known]
        return None
    if value is None or target == SP:
        known.pop(target, None)
        return None
    known[target] = value
    return value if is_complete else None
