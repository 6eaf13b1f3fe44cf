"""Arithmetic, loads and stores: the instructions that VEX lifts to something that reads as C."""

import re
from functools import lru_cache

import pyvex
from angr import ailment

from anefw.arm64 import ATOMICS, SP, Instruction, decode
from anefw_symbolic.listing.lifting.ail import ARCH, LOADED, LOADED_VECTOR, Ail, Expression, Statement, register_offset
from anefw_symbolic.listing.recovery.operands import V0, ZERO, Operand, operands_of

_ANYWHERE = 0x1000
"""No instruction that is lifted here depends on its address."""
_PLAIN_ACCESS = re.compile(r"(ld|st)(u?r(s?[bhw])?|p(sw)?)")
# VEX spells these out in shifts and masks, or as a product of 128 bits.
_BETTER_BY_NAME = ("rev", "rbit", "clz", "cls", "umulh", "smulh", "ror", *ATOMICS)
_SHIFTS = {"lsl": "Shl", "lsr": "Shr", "asr": "Sar"}
_EXTENDED = {"b": 8, "h": 16, "w": 32}
_FIELD_MOVES = ("ubfx", "ubfiz", "sbfx", "sbfiz", "bfi", "bfxil", "bfc")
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
    block = _lift(instruction.word)
    has_helper = any(isinstance(one, _HELPERS) for one in block.statements)
    has_helper |= any(isinstance(one, pyvex.expr.CCall) for one in block.expressions)
    return block.size == 4 and block.jumpkind == "Ijk_Boring" and not has_helper


def lifted(ail: Ail, instruction: Instruction) -> list[Statement]:
    """Each is lifted alone, or VEX would drop a write that only the statements between it and the next one read."""
    statements = ailment.IRSBConverter.convert(_lift(instruction.word), ail.manager).statements
    return [adapted for statement in statements for adapted in _adapted(ail, statement)]


def _adapted(ail: Ail, statement: Statement) -> list[Statement]:
    """Loads and stores become effects, since angr would move a load across a call, or repeat one from a device."""
    if isinstance(statement, ailment.Stmt.Store):
        return [ail.effect("store", [statement.addr, statement.data])]
    if not isinstance(statement, ailment.Stmt.Assignment):
        return []
    target, source = statement.dst, statement.src
    if isinstance(source, ailment.Expr.Load):
        loaded = Operand(LOADED_VECTOR if source.bits > 64 else LOADED, source.bits)
        return [ail.effect("load", [source.addr], loaded), ail.make(ailment.Stmt.Assignment, target, ail.get(loaded))]
    if isinstance(target, ailment.Expr.Register) and target.reg_offset in _VECTORS:
        return [ail.put(_VECTORS[target.reg_offset], source)]  # VEX clears the register, and then fills a part of it.
    return [] if isinstance(target, ailment.Expr.Register) and target.reg_offset == ARCH.ip_offset else [statement]


def shifted(ail: Ail, instruction: Instruction) -> Expression | None:
    """The result of an instruction that shifts, extends, or moves a field of bits. VEX would rotate the register."""
    name = instruction.mnemonic
    (reads, writes) = operands_of(instruction)
    if instruction.is_vector or not writes:
        return None
    if name in _SHIFTS:
        amount = ail.binary("And", ail.get(reads[1]), reads[1].bits - 1) if reads[1:] else instruction.immediate
        return ail.binary(_SHIFTS[name], ail.get(reads[0]), amount)
    if name[:3] in ("sxt", "uxt"):
        low = ail.get(reads[0]._replace(bits=_EXTENDED[name[3]]))
        return ail.resized(low, writes[0].bits, signed=name[0] == "s")
    return _bit_field(ail, instruction) if name in _FIELD_MOVES else None


def _bit_field(ail: Ail, instruction: Instruction) -> Expression:
    name = instruction.mnemonic
    operands = operands_of(instruction)
    position, width = (int(text, 0) for text in instruction.operands.replace(",", "").split("#")[1:])
    value = ail.get(Operand(ZERO, operands.writes[0].bits) if name == "bfc" else operands.reads[-1])
    mask = (1 << width) - 1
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
        value = ail.binary("Shl", value, position)
        mask = mask << position
    if name.startswith("bf"):
        value = ail.binary("Or", ail.binary("And", ail.get(operands.reads[0]), ~mask), value)
    return value


@lru_cache(maxsize=1 << 12)
def _lift(word: int) -> pyvex.IRSB:
    # Above level 0, VEX deletes a load into the zero register.
    return pyvex.lift(word.to_bytes(4, "little"), _ANYWHERE, ARCH, opt_level=0 if decode(word).rd == SP else 1)
