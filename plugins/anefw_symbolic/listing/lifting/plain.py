"""Arithmetic, loads and stores: the instructions that VEX lifts to something that reads as C."""

import re
import struct
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import pyvex
from angr import ailment

from anefw.arm64 import ATOMICS, Instruction
from anefw_symbolic.listing.lifting.ail import ARCH, Ail, Expression, Statement, register_offset
from anefw_symbolic.listing.recovery.operands import V0, operands_of

LONGEST_RUN = 64
"""In instructions. VEX ends a block of its own accord not far beyond."""
_PLAIN_ACCESS = re.compile(r"(ld|st)(u?r(s?[bhw])?|p(sw)?)")
# VEX spells these out in shifts and masks, or as a product of 128 bits.
_BETTER_BY_NAME = ("rev", "rbit", "clz", "cls", "umulh", "smulh", "ror", *ATOMICS)
_HELPERS = (pyvex.stmt.Dirty, pyvex.stmt.MBE, pyvex.stmt.LLSC, pyvex.stmt.CAS)
_VECTORS = {register_offset(number): number for number in range(V0, V0 + 32)}


@lru_cache(maxsize=1 << 14)
def is_plain(instruction: Instruction) -> bool:
    name = instruction.mnemonic
    if instruction.is_load_or_store and not _PLAIN_ACCESS.fullmatch(name):
        return False
    if instruction.is_system or name.startswith(_BETTER_BY_NAME):
        return False
    if instruction.is_vector and not instruction.is_load_or_store:
        return False
    block = _lift([instruction.word], 0x1000)
    has_helper = any(isinstance(one, _HELPERS) for one in block.statements)
    has_helper |= any(isinstance(one, pyvex.expr.CCall) for one in block.expressions)
    return block.size == 4 and block.jumpkind == "Ijk_Boring" and not has_helper


def lifted(ail: Ail, words: Sequence[int], address: int) -> dict[int, list[Statement]]:
    """The statements of each instruction. None of them takes a register's value from another's temporaries."""
    statements = defaultdict(list)
    for statement in ailment.IRSBConverter.convert(_lift(words, address), ail.manager).statements:
        ail.address = statement.tags["ins_addr"]
        if isinstance(statement, ailment.Stmt.Assignment) and isinstance(statement.dst, ailment.Expr.Register):
            if statement.dst.reg_offset == ARCH.ip_offset:
                continue
            if statement.dst.reg_offset in _VECTORS:  # VEX clears the register, and then fills a part of it.
                statement = ail.put(_VECTORS[statement.dst.reg_offset], statement.src)
        if not isinstance(statement, ailment.Stmt.Jump | ailment.Stmt.ConditionalJump):
            statements[ail.address].append(statement)
    return statements


def bit_field(ail: Ail, instruction: Instruction) -> Expression | None:
    """The result of an instruction that moves a field of bits. VEX would rotate the register."""
    name = instruction.mnemonic
    if name not in ("ubfx", "ubfiz", "sbfx", "sbfiz", "bfi", "bfxil"):
        return None
    operands = operands_of(instruction)
    position, width = (int(text, 0) for text in instruction.operands.replace(",", "").split("#")[1:])
    value, mask = ail.get(operands.reads[-1]), (1 << width) - 1
    extracts = name in ("ubfx", "sbfx", "bfxil")
    if extracts and position:
        value = ail.binary("Shr", value, position)
    if not name.startswith("s"):
        value = ail.binary("And", value, mask)
    elif width in (8, 16, 32):
        value = ail.resized(ail.resized(value, width), value.bits, signed=True)
    else:
        value = ail.pure("sign_extend", [value, ail.number(width, 32)], value.bits)
    if not extracts and position:
        value, mask = ail.binary("Shl", value, position), mask << position
    if name.startswith("bf"):
        value = ail.binary("Or", ail.binary("And", ail.get(operands.reads[0]), ~mask), value)
    return value


def _lift(words: Sequence[int], address: int) -> pyvex.IRSB:
    return pyvex.lift(struct.pack(f"<{len(words)}I", *words), address, ARCH, opt_level=1, cross_insn_opt=False)
