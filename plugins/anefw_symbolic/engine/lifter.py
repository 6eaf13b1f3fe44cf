"""Lift instructions with pyvex, which is angr's lifter, and compile their VEX into closures over terms.

A word is lifted once, however often it occurs: most of an image repeats a few thousand words.

    ldr w9, [x8, #4]     loads 4 bytes at slots[8] + 4 into the first load slot, and puts that slot in x9
"""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, TypeAlias

import archinfo
import pyvex

from anefw.arm64 import SP, decode, plain_equivalent
from anefw.isa import signed
from anefw_symbolic.engine.algebra import binary, fold, select
from anefw_symbolic.engine.flags import condition
from anefw_symbolic.engine.terms import Value, mask, term
from anefw_symbolic.engine.transfers import ZERO, MemoryMoves, Move, special_transfer, transfer_by_operands

FLAGS = (32, 33, 34)
REGISTER_COUNT = 35
UNKNOWN_SLOT, FIRST_LOAD_SLOT = REGISTER_COUNT, REGISTER_COUNT + 1

Formula: TypeAlias = Callable[[list[Value]], Value]
"""Computes from slots: the registers before the instruction, then an unknown, then what it loaded."""

_Operand: TypeAlias = int | Formula

_BINARY = re.compile(r"Iop_(Add|Sub|Mul|And|Or|Xor|Shl|Shr|Sar|DivU|DivS|CmpEQ|CmpNE)(8|16|32|64)")
_BINARY_NAMES = {"DivU": "udiv", "DivS": "sdiv", "CmpEQ": "eq", "CmpNE": "ne"}
_CONVERSION = re.compile(r"Iop_(1|8|16|32|64)([US]?)to(1|8|16|32|64)")

# A worker keeps lifted words from file to file. They share their equal formulas, which saves a quarter of their size.
_MOST_WORDS = 1 << 16

_ARCHITECTURE = archinfo.ArchAArch64()
_FOLLOWED_REGISTERS = (*(f"x{number}" for number in range(31)), "sp", "cc_op", "cc_dep1", "cc_dep2")
_SLOTS = {_ARCHITECTURE.registers[name][0]: slot for slot, name in enumerate(_FOLLOWED_REGISTERS)}
"""By the offset of a register in VEX's state."""

logging.getLogger("pyvex").setLevel(logging.CRITICAL)  # It complains of each word that it cannot decode.


@dataclass(frozen=True, slots=True)
class Effects:
    """What one instruction does. Only general registers and flags are followed."""

    loads: tuple[tuple[Formula, int], ...]
    stores: tuple[tuple[Formula, int, Formula], ...]
    puts: tuple[tuple[int, Formula], ...]
    condition: Formula | None
    """On which it branches or selects."""
    uses_unknown: bool


@lru_cache(maxsize=_MOST_WORDS)
def effects(word: int) -> Effects | None:
    """The effects of an instruction that does not name an address, or None if it cannot be decoded."""
    instruction = decode(word)
    if transfer := special_transfer(instruction):
        return _effects_of(transfer, instruction.rn)
    plain = plain_equivalent(word)
    if plain != word:
        return effects(plain)
    if instruction.reads_system_register:  # VEX knows few of them, and silently skips the rest
        return Effects((), (), () if instruction.rd == SP else ((instruction.rd, _unknown),), None, True)
    if instruction.is_plain_access and instruction.mnemonic.startswith("ld") and instruction.rd == SP:
        # VEX drops some loads into the zero register. So lift a load into another, and leave that one as it was.
        spared = int(instruction.rn == 0)
        does = effects(word - SP + spared)
        return does and replace(does, puts=tuple(put for put in does.puts if put[0] != spared))
    if (block := _lift(word)) is not None:
        return _Compiler(block).compile()
    transfer = transfer_by_operands(instruction)
    return None if transfer is None else _effects_of(transfer, instruction.rn)


def _effects_of(transfer: MemoryMoves, base: int) -> Effects:
    def address(move: Move) -> Formula:
        start = _unknown if move.base is None else itemgetter(move.base)
        return _formula(_binary("add", start, _unknown if move.offset is None else move.offset & mask(64), 64))

    def stored(move: Move) -> Formula:
        if move.register is None:
            return _unknown
        value: _Operand = 0 if move.register == ZERO else itemgetter(move.register)
        return _formula(_convert(value, 64, False, 8 * move.width))

    puts: dict[int | None, Formula] = dict.fromkeys(transfer.clobbered, _unknown)
    puts |= {move.register: itemgetter(slot) for slot, move in enumerate(transfer.reads, FIRST_LOAD_SLOT)}
    results = {register: formula for register, formula in puts.items() if register is not None and register < ZERO}
    if transfer.advance:
        results.setdefault(base, address(Move(base, transfer.advance, 0)))
    return Effects(
        loads=tuple((address(move), move.width) for move in transfer.reads),
        stores=tuple((address(move), move.width, stored(move)) for move in transfer.writes),
        puts=tuple(results.items()),
        condition=None,
        uses_unknown=True,
    )


def _lift(word: int) -> Any:
    try:
        # Optimising would delete a read whose result is unused.
        block = pyvex.lift(word.to_bytes(4, "little"), 0x1000, _ARCHITECTURE, max_bytes=4, opt_level=0)
    except pyvex.PyVEXError:
        return None
    return None if block.jumpkind == "Ijk_NoDecode" or block.size != 4 else block


@cache
def _reader(slot: int) -> Formula:
    return itemgetter(slot)


def _unknown(slots: list[Value]) -> Value:
    return slots[UNKNOWN_SLOT]


@lru_cache(maxsize=_MOST_WORDS)
def _formula(operand: _Operand) -> Formula:
    return (lambda slots: operand) if isinstance(operand, int) else operand


@lru_cache(maxsize=_MOST_WORDS)
def _binary(op: str, a: _Operand, b: _Operand, bits: int) -> _Operand:
    if isinstance(a, int):
        if isinstance(b, int):
            return fold(op, a, b, bits)
        if a == 0 and op == "or" and bits == 64:  # VEX writes a move so.
            return b
        return lambda slots: binary(op, a, b(slots), bits)
    if isinstance(b, int):
        if b == 0 and op in ("add", "sub", "or", "shl", "shr"):
            return a
        return lambda slots: binary(op, a(slots), b, bits)
    return lambda slots: binary(op, a(slots), b(slots), bits)


@lru_cache(maxsize=_MOST_WORDS)
def _convert(operand: _Operand, source: int, is_signed: bool, target: int) -> _Operand:
    if target in (8, 16) and target < source:
        return _binary("and", operand, mask(target), 64)
    if target == 1 or (target > source and not is_signed):
        return operand
    inner = _formula(operand)
    limit = mask(target)

    def converted(slots: list[Value]) -> Value:
        value = inner(slots)
        return (signed(value, source) if is_signed else value) & limit if isinstance(value, int) else value

    return converted


class _Compiler:
    def __init__(self, block: Any) -> None:
        self._block = block
        self._temporaries: dict[int, _Operand] = {}
        self._loads: list[tuple[Formula, int]] = []
        self._puts: dict[int, _Operand] = {}
        self._condition: Formula | None = None
        self._uses_unknown = False

    def compile(self) -> Effects:
        stores = []
        for statement in self._block.statements:
            if statement.tag == "Ist_WrTmp":
                self._temporaries[statement.tmp] = self._expression(statement.data)
            elif statement.tag == "Ist_Put" and statement.offset in _SLOTS:
                self._puts[_SLOTS[statement.offset]] = self._expression(statement.data)
            elif statement.tag == "Ist_Store":
                width = statement.data.result_size(self._block.tyenv) // 8
                stores.append((self._formula(statement.addr), width, self._formula(statement.data)))
            elif statement.tag == "Ist_LLSC" and statement.storedata is None:
                self._temporaries[statement.result] = self._load(
                    statement.addr, self._block.tyenv.sizeof(statement.result) // 8
                )
            elif statement.tag == "Ist_Exit" and statement.jumpkind == "Ijk_Boring":
                self._condition = self._formula(statement.guard)
        puts = tuple((slot, _formula(operand)) for slot, operand in self._puts.items())
        return Effects(tuple(self._loads), tuple(stores), puts, self._condition, self._uses_unknown)

    def _formula(self, expression: Any) -> Formula:
        return _formula(self._expression(expression))

    def _load(self, address: Any, width: int) -> Formula:
        slot = FIRST_LOAD_SLOT + len(self._loads)
        self._loads.append((self._formula(address), width))
        return _reader(slot)

    def _expression(self, expression: Any) -> _Operand:
        tag = expression.tag
        if tag == "Iex_RdTmp" and expression.tmp in self._temporaries:
            return self._temporaries[expression.tmp]
        if tag == "Iex_Const" and isinstance(expression.con.value, int):
            return int(expression.con.value)
        if tag == "Iex_Get" and expression.offset in _SLOTS:
            slot = _SLOTS[expression.offset]
            return self._puts.get(slot, _reader(slot))
        if tag == "Iex_Get" and expression.offset == self._block.arch.ip_offset:
            return 0  # only to end the block
        if tag == "Iex_Load":
            return self._load(expression.addr, expression.result_size(self._block.tyenv) // 8)
        if tag == "Iex_ITE":
            test, then, otherwise = map(self._formula, (expression.cond, expression.iftrue, expression.iffalse))
            self._condition = test
            return lambda slots: select(test(slots), then(slots), otherwise(slots))
        if tag == "Iex_CCall" and expression.cee.name == "arm64g_calculate_condition":
            return self._flags_condition(self._formula(expression.args[0]))
        if tag in ("Iex_Unop", "Iex_Binop"):
            return self._operation(expression.op, [self._expression(arg) for arg in expression.args])
        self._uses_unknown = True
        return _unknown

    @staticmethod
    def _flags_condition(code_and_operation: Formula) -> Formula:
        # VEX packs the condition code above the operation, so an operation of 0 leaves the code alone.
        packed = code_and_operation([0] * FIRST_LOAD_SLOT)
        assert isinstance(packed, int)
        return lambda slots: condition(packed >> 4, *(slots[slot] for slot in FLAGS))

    def _operation(self, name: str, operands: list[_Operand]) -> _Operand:
        if match := _BINARY.fullmatch(name):
            return _binary(_BINARY_NAMES.get(match[1], match[1].lower()), operands[0], operands[1], int(match[2]))
        if match := _CONVERSION.fullmatch(name):
            return _convert(operands[0], int(match[1]), match[2] == "S", int(match[3]))
        if name in ("Iop_MullU32", "Iop_MullS32"):
            a, b = (_convert(operand, 32, name == "Iop_MullS32", 64) for operand in operands)
            return _binary("mul", a, b, 64)
        if name in ("Iop_Not32", "Iop_Not64"):
            return _binary("xor", operands[0], mask(int(name[-2:])), int(name[-2:]))
        formulas = [_formula(operand) for operand in operands]
        return lambda slots: term(name, tuple(formula(slots) for formula in formulas))
