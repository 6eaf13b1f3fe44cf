"""The loads and stores that VEX cannot lift, or that no plain instruction can stand for.

    swp w1, w2, [x0]      reads 4 bytes at x0 into w2, and writes w1 there

Each is described by what it moves. What it computes on the way is unknown.
"""

import re
from typing import NamedTuple

from anefw.arm64 import ATOMICS, SP, Instruction
from anefw.isa import signed

ZERO = SP
"""As a register that is loaded or stored."""

_GRANULE = 16
"""The bytes that one tag covers, and the least that a scalable vector holds."""
_BLOCK_REGISTERS = 8
_POST_INDEX, _PRE_INDEX = 1, 3
_OPERAND = re.compile(r"\[(?P<base>x\d+|sp|z)(?P<rest>[^]]*)\](?P<after>!|, #\S+)?$")
_FIXED_OFFSET = re.compile(r"(?:, #(\S+))?")


class Move(NamedTuple):
    base: int | None
    """The number of the register that holds the address. None for a vector of addresses."""
    offset: int | None
    """None if it is known only at run time."""
    width: int
    register: int | None = None
    """That is loaded or stored. None if the value is not followed."""


class MemoryMoves(NamedTuple):
    reads: tuple[Move, ...] = ()
    writes: tuple[Move, ...] = ()
    advance: int = 0
    """What is added to the base afterwards."""
    clobbered: tuple[int, ...] = ()
    """The other registers that change."""


def special_transfer(instruction: Instruction) -> MemoryMoves | None:
    """None if it is an ordinary one, which VEX should try first."""
    name, base, word = instruction.mnemonic, instruction.rn, instruction.word
    width = 1 << (word >> 30)
    pair_width = 4 << (word >> 30 & 1)
    if name.startswith(ATOMICS):
        stored = instruction.rm if name.startswith("swp") else None
        return MemoryMoves(reads=(Move(base, 0, width, instruction.rd),), writes=(Move(base, 0, width, stored),))
    if name.startswith("casp"):
        reads = _moves(base, 0, pair_width, instruction.rm, instruction.rm + 1)
        return MemoryMoves(reads=reads, writes=_moves(base, 0, pair_width, None, None))
    if name.startswith("cas"):
        return MemoryMoves(reads=(Move(base, 0, width, instruction.rm),), writes=(Move(base, 0, width),))
    # An exclusive store is tried until it succeeds, so it counts as made.
    if name in ("stxp", "stlxp"):
        writes = _moves(base, 0, pair_width, instruction.rd, instruction.rt2)
        return MemoryMoves(writes=writes, clobbered=(instruction.rm,))
    if name.startswith(("stxr", "stlxr")):
        return MemoryMoves(writes=(Move(base, 0, width, instruction.rd),), clobbered=(instruction.rm,))
    if name in ("ldraa", "ldrab"):
        advance = instruction.immediate if instruction.operands.endswith("!") else 0
        return MemoryMoves(reads=(Move(base, instruction.immediate, 8, instruction.rd),), advance=advance)
    if name.startswith(("ld64b", "st64b")):
        return _block(instruction)
    if name in ("stzg", "stz2g", "stgp"):
        return _tagged_store(instruction)
    if name.startswith(("cpy", "set")) and "]!" in instruction.operands:
        return _copy_or_fill(instruction)
    if name in ("ldgm", "stgm"):  # They move only tags.
        return MemoryMoves(clobbered=tuple(instruction.outputs))
    return None


def transfer_by_operands(instruction: Instruction) -> MemoryMoves | None:
    """The last resort, for scalable vectors and for forms that Arm leaves unpredictable, such as `str x0, [x0], #8`."""
    operand = _OPERAND.search(instruction.operands)
    if operand is None or not instruction.mnemonic.startswith(("ld", "st")):
        return None
    fixed = _FIXED_OFFSET.fullmatch(operand["rest"])
    offset = int(fixed[1] or "0", 0) if fixed else None
    advance = 0
    if operand["after"]:
        advance = (offset or 0) if operand["after"] == "!" else int(operand["after"].removeprefix(", #"), 0)
    base = None if operand["base"] == "z" else instruction.rn
    width = 1 << (instruction.word >> 30) if instruction.is_plain_access else _GRANULE
    moves = (Move(base, offset, width),)
    if instruction.mnemonic.startswith("ld"):
        return MemoryMoves(reads=moves, advance=advance, clobbered=tuple(instruction.outputs))
    return MemoryMoves(writes=moves, advance=advance)


def _moves(base: int, offset: int, width: int, *registers: int | None) -> tuple[Move, ...]:
    return tuple(Move(base, offset + width * index, width, register) for index, register in enumerate(registers))


def _block(instruction: Instruction) -> MemoryMoves:
    """64 bytes, in eight registers in a row. `st64bv` also gives a status."""
    registers = (min(instruction.rd + index, ZERO) for index in range(_BLOCK_REGISTERS))
    moves = _moves(instruction.rn, 0, 8, *registers)
    if instruction.mnemonic == "ld64b":
        return MemoryMoves(reads=moves)
    return MemoryMoves(writes=moves, clobbered=() if instruction.mnemonic == "st64b" else (instruction.rm,))


def _tagged_store(instruction: Instruction) -> MemoryMoves:
    """It sets a tag, and fills the granule with zeros or with a pair. capstone has no operands for `stgp`."""
    word = instruction.word
    if instruction.mnemonic == "stgp":
        mode = word >> 23 & 3
        distance = _GRANULE * signed(word >> 15 & 0x7F, 7)
        registers = [instruction.rd, instruction.rt2]
    else:
        mode = word >> 10 & 3
        distance = instruction.immediate
        registers = [ZERO] * (2 if instruction.mnemonic == "stzg" else 4)
    writes = _moves(instruction.rn, 0 if mode == _POST_INDEX else distance, 8, *registers)
    return MemoryMoves(writes=writes, advance=distance if mode in (_POST_INDEX, _PRE_INDEX) else 0)


def _copy_or_fill(instruction: Instruction) -> MemoryMoves:
    """`cpyp [x0]!, [x1]!, x2!` and `setp [x0]!, x2!, x1`. The size varies, so the first byte stands for all."""
    target, source, size = instruction.rd, instruction.rm, instruction.rn
    if instruction.mnemonic.startswith("set"):
        return MemoryMoves(writes=(Move(target, 0, 1, source),), clobbered=(target, size))
    return MemoryMoves(reads=(Move(source, 0, 1),), writes=(Move(target, 0, 1),), clobbered=(target, source, size))
