"""The registers that an instruction reads and writes.

ldp w1, w2, [x0], #8     reads x0, and writes w1, w2 and x0
"""

import re
from functools import lru_cache
from typing import NamedTuple

from anefw.arm64 import ATOMICS, NOP, SP, Flow, Instruction, decode, without_protection
from anefw_symbolic.instructions import SYSTEM_CALLS

V0 = 32
"""The vector registers are numbered from here, after the general ones."""
ZERO = -1
EXCLUSIVE_STORES = ("stxr", "stlxr", "stxp", "stlxp")

_REGISTER = re.compile(r"\b(?:([xwbhsdqv])(\d+|zr)|sp)\b")
_BITS = {"b": 8, "h": 16, "w": 32, "s": 32, "x": 64, "d": 64, "q": 128, "v": 128}
_NO_RESULT = ("st", "cmp", "cmn", "tst", "ccm", "fcmp", "fccmp", "prf")
_KEEPS_BITS = (
    *("movk", "bfi", "bfxil", "bfc", "bfm", "bsl", "bit", "bif", "sli", "sri", "tbx", "aes", "sha"),
    *("mla", "mls", "fmla", "fmls", "smlal", "umlal", "smlsl", "umlsl", "ssra", "usra", "sadalp", "uadalp", "xtn2"),
)


class Operand(NamedTuple):
    number: int
    bits: int = 64

    @property
    def is_vector(self) -> bool:
        return self.number >= V0


class Operands(NamedTuple):
    reads: tuple[Operand, ...] = ()
    writes: tuple[Operand, ...] = ()

    def read(self, number: int) -> Operand | None:
        return next((operand for operand in self.reads if operand.number == number), None)

    def written(self, number: int) -> Operand | None:
        return next((operand for operand in self.writes if operand.number == number), None)


def registers_in(text: str) -> tuple[Operand, ...]:
    return tuple(_operand(kind, number) for kind, number in _REGISTER.findall(text))


def _operand(kind: str, number: str) -> Operand:
    if not kind:
        return Operand(SP)
    if number == "zr":
        return Operand(ZERO, _BITS[kind])
    return Operand(int(number) + (0 if kind in "xw" else V0), _BITS[kind])


@lru_cache(maxsize=1 << 16)
def operands_of(instruction: Instruction) -> Operands:
    name, text = instruction.mnemonic, instruction.operands
    named = registers_in(text)
    if name in SYSTEM_CALLS:  # Like a call, but its callee is out of sight.
        return Operands(writes=tuple(map(Operand, range(4))))
    if not name:
        return Operands(writes=tuple(map(Operand, instruction.outputs)))
    plain = without_protection(instruction.word)
    if instruction.flow is not Flow.NEXT or plain == NOP:
        return Operands(reads=named)
    if plain != instruction.word:
        return operands_of(decode(plain))
    reads, writes = _memory_operands(instruction) if instruction.is_load_or_store else _split(instruction, named)
    return Operands(reads, writes)


def _split(instruction: Instruction, named: tuple[Operand, ...]) -> Operands:
    name = instruction.mnemonic
    if name.startswith(_NO_RESULT) or (instruction.is_system and not instruction.reads_system_register):
        return Operands(reads=named)
    sets_lane = instruction.operands.partition(",")[0].endswith("]")
    changes_in_place = name in ("orr", "bic") and len(named) == 1
    keeps_bits = name.startswith(_KEEPS_BITS) or sets_lane or changes_in_place
    return Operands(named if keeps_bits else named[1:], named[:1])


def _memory_operands(instruction: Instruction) -> Operands:
    name = instruction.mnemonic
    moved, _, place = instruction.operands.partition(", [")
    data, address = registers_in(moved), registers_in(place)
    base = address[:1] if "]!" in place or "], " in place else ()
    if name.startswith(EXCLUSIVE_STORES):
        return Operands((*data[1:], *address), data[:1])
    if name.startswith(_NO_RESULT):
        return Operands((*data, *address), base)
    if name.startswith("cas"):
        return Operands((*data, *address), data[: len(data) // 2])
    if name.startswith(ATOMICS):
        return Operands((*data[:1], *address), data[1:])
    return Operands((*data, *address) if "}[" in moved else address, (*data, *base))
