"""What an instruction does to pointers and constants. It is worked out once for each distinct word.

ldr x8, [x16, #24]!     Effect("load", results=(8,), source=16, amount=24, step=24, width=8)
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from anefw.arm64 import ATOMICS, SP, Flow, Instruction, decode, without_protection

ZERO = 32
"""Stands for a register that holds no pointer: the zero register, or a vector's."""

Action = Literal["clobber", "page", "address", "number", "copy", "add", "literal", "load", "store", "branch"]


@dataclass(slots=True)
class Effect:
    action: Action
    results: tuple[int, ...] = ()
    """The registers that it sets."""
    source: int = ZERO
    """The register that it adds to, or the base of its access."""
    amount: int = 0
    """What it adds to that, or to its own address. For a number, the number."""
    index: int | None = None
    """A register that it adds too. If that is scaled, its value is not followed, and this is `ZERO`."""
    step: int | None = 0
    """What an access adds to its base register. None if that is not a constant."""
    width: int = 0
    """The bytes that an access moves for each register."""
    stored: tuple[int, ...] = ()
    is_update: bool = False
    """Whether a store reads too, as an atomic does."""
    is_restore: bool = False
    """Whether it loads a pair from the stack, as an epilogue does. Nothing is called through those."""


_BRANCH = Effect("branch")
_MEMORY = re.compile(r"(.*), \[\w+(?:, (?:#(-?\w+)|([^\]]+)))?.*\](!|, .*)?")
_WIDTHS = {"b": 1, "h": 2, "w": 4, "s": 4, "x": 8, "d": 8, "q": 16}
_LARGEST_TRANSFER = 64
_EXCLUSIVE_STORES = ("stxr", "stlxr", "stxp", "stlxp")
_UPDATES = (*ATOMICS, "cas")


@lru_cache(maxsize=1 << 18)
def effect_of(instruction: Instruction) -> Effect:
    if instruction.flow is not Flow.NEXT:
        return _BRANCH
    if (plain := without_protection(instruction.word)) != instruction.word:
        return effect_of(decode(plain))
    name, result = instruction.mnemonic, (instruction.rd,)
    if (named := instruction.named_address(0)) is not None:
        return Effect("page" if name == "adrp" else "address", result, amount=named)
    if instruction.is_load_or_store and not name.startswith("prf") and (access := _access(instruction)):
        return access
    if name in ("add", "sub", "mov") and (arithmetic := _arithmetic(instruction)):
        return arithmetic
    # These trap to another level, which returns its results as a function does.
    outputs = range(4) if name in ("svc", "hvc", "smc") else instruction.outputs
    return Effect("clobber", tuple(outputs))


def _arithmetic(instruction: Instruction) -> Effect | None:
    result, source = (instruction.rd,), instruction.rn
    match instruction.form:
        case "add x, x, #" | "add x, x, #, lsl #":
            return Effect("add", result, source, instruction.immediate)
        case "sub x, x, #" | "sub x, x, #, lsl #":
            return Effect("add", result, source, -instruction.immediate)
        case "add x, x, x" if "zr" not in instruction.operands:
            return Effect("add", result, source, index=instruction.rm)
        case "mov x, x" if "zr" not in instruction.operands:
            return Effect("copy", result, source if "sp" in instruction.operands else instruction.rm)
        case "mov x, #" | "mov w, #" if instruction.rd != SP:
            return Effect("number", result, amount=instruction.immediate)
    return None


def _access(instruction: Instruction) -> Effect | None:
    name = instruction.mnemonic
    if (pool := instruction.literal(0)) is not None:
        return Effect("literal", tuple(instruction.outputs), amount=pool.start, width=len(pool))
    parts = _MEMORY.fullmatch(instruction.operands)
    if parts is None:
        return None
    operands, offset, index, write_back = parts.groups()
    names = operands.split(", ")
    registers = tuple(map(_register, names))
    amount = int(offset or "0", 0)
    step = {None: 0, "!": amount}.get(write_back)
    if write_back and "#" in write_back:
        step = instruction.immediate
    access = Effect("store", source=instruction.rn, amount=amount, step=step, width=_width(name, names[-1]))
    if index:
        access.index = _register(index)
    if name.startswith(_UPDATES):
        access.results, access.is_update = registers, True
    elif name.startswith(_EXCLUSIVE_STORES):
        access.results, access.stored = registers[:1], registers[1:]
    elif name.startswith("st"):
        access.stored = registers
    else:
        access.action, access.results = "load", registers
        access.is_restore = name == "ldp" and instruction.rn == SP
    return access


def _register(operand: str) -> int:
    return int(operand[1:]) if operand[0] in "xw" and operand[1:].isdigit() else ZERO


def _width(mnemonic: str, register: str) -> int:
    if mnemonic.endswith(("sb", "sh", "sw")) or (register[0] == "w" and mnemonic[-1] in "bh"):
        return _WIDTHS[mnemonic[-1]]
    return _WIDTHS.get(register[0], _LARGEST_TRANSFER)
