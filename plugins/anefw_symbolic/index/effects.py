"""What an instruction does to pointers and constants. It is worked out once for each distinct word.

ldr x8, [x16, #24]!     Effect(ACCESS, results=(8,), source=16, amount=24, step=24, width=8)
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from anefw.arm64 import ATOMICS, NOP, SP, Flow, Instruction, decode, without_protection

ZERO = 32
"""Stands for a register that holds no pointer: the zero register, or a vector's."""


class Action(Enum):
    NOTHING = auto()
    CLOBBER = auto()
    PAGE = auto()
    ADDRESS = auto()
    NUMBER = auto()
    ADD = auto()
    ADD_REGISTER = auto()
    LITERAL = auto()
    ACCESS = auto()
    BRANCH = auto()


class Effect(NamedTuple):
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
    reads: bool = False
    writes: bool = False
    is_copy: bool = False
    """Whether it is `mov`. Unlike `add` of 0, that leaves a page incomplete."""


_NOTHING = Effect(Action.NOTHING)
_BRANCH = Effect(Action.BRANCH)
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
        return _NOTHING if plain == NOP else effect_of(decode(plain))
    name, result = instruction.mnemonic, (instruction.rd,)
    if (named := instruction.named_address(0)) is not None:
        return Effect(Action.PAGE if name == "adrp" else Action.ADDRESS, result, amount=named)
    if instruction.is_load_or_store and not name.startswith("prf") and (access := _access(instruction)):
        return access
    if name in ("add", "sub", "mov") and (arithmetic := _arithmetic(instruction)):
        return arithmetic
    # These trap to another level, which returns its results as a function does.
    outputs = range(4) if name in ("svc", "hvc", "smc") else instruction.outputs
    return Effect(Action.CLOBBER, tuple(outputs)) if outputs else _NOTHING


def _arithmetic(instruction: Instruction) -> Effect | None:
    result, source = (instruction.rd,), instruction.rn
    match instruction.form:
        case "add x, x, #" | "add x, x, #, lsl #":
            return Effect(Action.ADD, result, source, instruction.immediate)
        case "sub x, x, #" | "sub x, x, #, lsl #":
            return Effect(Action.ADD, result, source, -instruction.immediate)
        case "add x, x, x" if "zr" not in instruction.operands:
            return Effect(Action.ADD_REGISTER, result, source, index=instruction.rm)
        case "mov x, x" if "zr" not in instruction.operands:
            return Effect(Action.ADD, result, source if "sp" in instruction.operands else instruction.rm, is_copy=True)
        case "mov x, #" | "mov w, #" if instruction.rd != SP:
            return Effect(Action.NUMBER, result, amount=instruction.immediate)
    return None


def _access(instruction: Instruction) -> Effect | None:
    name = instruction.mnemonic
    if (pool := instruction.literal(0)) is not None:
        return Effect(Action.LITERAL, tuple(instruction.outputs), amount=pool.start, width=len(pool), reads=True)
    parts = _MEMORY.fullmatch(instruction.operands)
    if parts is None:
        return None
    operands, offset, index, write_back = parts.groups()
    names = operands.split(", ")
    registers = tuple(int(one[1:]) if one[0] in "xw" and one[1:].isdigit() else ZERO for one in names)
    amount = int(offset or "0", 0)
    step = {None: 0, "!": amount}.get(write_back)
    if write_back and "#" in write_back:
        step = instruction.immediate
    access = Effect(
        Action.ACCESS,
        source=instruction.rn,
        amount=amount,
        index=index and (instruction.rm if index[0] == "x" and index[1:].isdigit() else ZERO),
        step=step,
        width=_width(name, names[-1]),
    )
    if name.startswith(_UPDATES):
        return access._replace(results=registers, reads=True, writes=True)
    if name.startswith(_EXCLUSIVE_STORES):
        return access._replace(results=registers[:1], stored=registers[1:], writes=True)
    if name.startswith("st"):
        return access._replace(stored=registers, writes=True)
    return access._replace(results=registers, reads=True)


def _width(mnemonic: str, register: str) -> int:
    if mnemonic.endswith(("sb", "sh", "sw")) or (register[0] == "w" and mnemonic[-1] in "bh"):
        return _WIDTHS[mnemonic[-1]]
    return _WIDTHS.get(register[0], _LARGEST_TRANSFER)
