"""Make AIL expressions and statements, in the same way for angr 9.2 and 10."""

import itertools
from collections.abc import Sequence
from typing import Any

import angr
import archinfo
from angr import ailment
from angr.ailment import expression, statement

from anefw.arm64 import SP
from anefw_symbolic.listing.recovery.operands import V0, ZERO, Operand

ARCH = archinfo.ArchAArch64()
IS_ANGR_9 = angr.__version__.startswith("9.")
# Registers that the processor does not have: what is being loaded, a switch's index, the condition that an instruction
# starts from, each of the 16 conditions, and the arguments that go on the stack.
LOADED_VECTOR, LOADED, SWITCH_INDEX, EARLIER, CONDITIONS = range(64, 69)
STACK_ARGUMENTS = CONDITIONS + 16
STACK_BASE = 0x7D00_0000_0000
"""The stack pointer at the entry. As a number, it lets angr work out each address on the stack."""
_SPARE_OFFSET = 0x1000
_FIRST_ATOM = 1 << 24
"""The decompiler numbers its own atoms from 0."""

Expression = Any
Statement = Any


def register_offset(number: int) -> int:
    if number >= LOADED_VECTOR:
        return _SPARE_OFFSET + 16 * number
    if number == SP:
        name = "xsp"
    elif number < V0:
        name = f"x{number}"
    else:
        name = f"q{number - V0}"
    return int(ARCH.registers[name][0])


class Ail:
    """All that it makes is put down to the instruction at `address`."""

    def __init__(self) -> None:
        self.address = 0
        self.manager = ailment.Manager(arch=ARCH) if IS_ANGR_9 else ailment.Manager()
        self.manager.atom_ctr = itertools.count(_FIRST_ATOM) if IS_ANGR_9 else _FIRST_ATOM

    def make(self, kind: Any, *parts: Any, **named: Any) -> Any:
        return kind(self.manager.next_atom(), *parts, ins_addr=self.address, **named)

    def _atom(self, kind: Any, *parts: Any) -> Expression:
        return self.make(kind, None, *parts) if IS_ANGR_9 else self.make(kind, *parts)

    def number(self, value: int, bits: int = 64) -> Expression:
        return self._atom(expression.Const, value % (1 << bits), bits)

    def stack_address(self, offset: int) -> Expression:
        return self.number(STACK_BASE + offset)

    def whole(self, number: int) -> Expression:
        return self._atom(expression.Register, register_offset(number), 128 if V0 <= number <= LOADED_VECTOR else 64)

    def named(self, name: str) -> Expression:
        """One of VEX's own registers."""
        return self._atom(expression.Register, ARCH.registers[name][0], 64)

    def get(self, operand: Operand) -> Expression:
        if operand.number == ZERO:
            return self.number(0, operand.bits)
        return self.resized(self.whole(operand.number), operand.bits)

    def put(self, number: int, value: Expression) -> Statement:
        """A write clears the rest of its register."""
        register = self.whole(number)
        return self.make(statement.Assignment, register, self.resized(value, register.bits))

    def resized(self, value: Expression, bits: int, *, signed: bool = False) -> Expression:
        return value if value.bits == bits else self.make(expression.Convert, value.bits, bits, signed, value)

    def binary(self, operation: str, left: Expression, right: Expression | int, *, signed: bool = False) -> Expression:
        if isinstance(right, int):
            right = self.number(right, 8 if operation in ("Shl", "Shr", "Sar") else left.bits)
        bits = 1 if operation.startswith(("Cmp", "Logical")) else left.bits
        return self.make(expression.BinaryOp, operation, [left, right], signed, bits=bits)

    def unary(self, operation: str, value: Expression) -> Expression:
        return self.make(expression.UnaryOp, operation, value, bits=value.bits)

    def choice(self, condition: Expression, if_true: Expression, if_false: Expression) -> Expression:
        return self.make(expression.ITE, condition, iftrue=if_true, iffalse=if_false)

    def pure(self, name: str, arguments: Sequence[Expression], bits: int) -> Expression:
        """An intrinsic with no side effect, which angr may move or drop."""
        return self.make(expression.VEXCCallExpression, f"__{name}", tuple(arguments), bits)

    def effect(self, target: str, arguments: Sequence[Expression], result: Operand | None = None) -> Statement:
        """What angr must neither move nor drop. To angr it is a call to `target`."""
        call = self.call(target, arguments, result.bits if result else 64)
        if result is None or result.number == ZERO:
            return self.make(statement.SideEffectStatement, call)
        return self.put(result.number, call)

    def call(self, target: str, arguments: Sequence[Expression], bits: int) -> Expression:
        return self.make(expression.Call, target, args=list(arguments), bits=bits)

    def label(self) -> Statement:
        """It keeps angr from taking a block for empty."""
        return self.make(statement.Label, "block")
