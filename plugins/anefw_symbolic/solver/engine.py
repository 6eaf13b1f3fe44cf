"""angr's VEX engine, on plain registers and memory in place of its state, and with comparisons kept as comparisons."""

import logging
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, NoReturn

from anefw.arm64 import NOP
from anefw_symbolic.solver.formulas import Formula, TooHard, angr, claripy, known
from anefw_symbolic.solver.registers import SymbolicRegisters

ClaripyDataMixin: Any = angr.engines.vex.ClaripyDataMixin
VEXLifter: Any = angr.engines.vex.VEXLifter

_MOST_RESULTS = 1 << 15
"""How many formulas an engine keeps for reuse, at about a kilobyte each."""
_DEEPEST_FLAGS = 40
"""angr's time for the flags grows with the formula. One that a loop has built can take minutes."""
_SUBTRACTIONS = {3: 32, 4: 64}
"""VEX's numbers for the flags that a `cmp` leaves, with its width."""
_COMPARISONS: dict[int, Callable[[Formula, Formula], Formula]] = {
    0: operator.eq,
    1: operator.ne,
    2: claripy.UGE,
    3: claripy.ULT,
    8: claripy.UGT,
    9: claripy.ULE,
    10: claripy.SGE,
    11: claripy.SLT,
    12: claripy.SGT,
    13: claripy.SLE,
}
"""By condition code."""


class Successor(NamedTuple):
    """One way out of a block."""

    registers: SymbolicRegisters
    target: Formula
    guard: Formula


class VexEngine(ClaripyDataMixin, VEXLifter):  # type: ignore[misc]
    """It keeps no constraints and asks no solver. `Explorer` does both, for only the unknowns that matter."""

    state = None
    """angr's helpers are handed one, and those for arm64 do not look at it."""
    load: Callable[[int, Formula, int], Formula]
    store: Callable[[int, Formula, Formula], None]

    def __init__(self, project: Any) -> None:
        super().__init__(project)
        self._results: dict[tuple[object, ...], Formula] = {}

    def run(self, block: Any, registers: SymbolicRegisters) -> list[Successor]:
        """The ways out that are no trap, and not plainly impossible. It changes `registers`."""
        self._registers = registers
        self._successors: list[Successor] = []
        self._guard = claripy.true()
        with suppress(_LeftBlock):
            self.handle_vex_block(block)
        return self._successors

    def _computed(self, key: tuple[object, ...], compute: Callable[..., Formula], *arguments: Any) -> Formula:
        """Paths and commands share most of their code and values, and claripy is slow to build a formula."""
        result = self._results.get(key)
        if result is None:
            if len(self._results) >= _MOST_RESULTS:
                self._results.clear()
            result = self._results[key] = compute(*arguments)
        return result

    def _handle_vex_const(self, const: Any) -> Formula:
        if isinstance(const.value, float):  # As keys, 0.0 and -0.0 would be one.
            return super()._handle_vex_const(const)
        return self._computed((const.type, const.value), super()._handle_vex_const, const)

    def _handle_vex_stmt_IMark(self, stmt: Any) -> None:
        self._pc = stmt.addr

    def _handle_vex_expr_Get(self, expr: Any) -> Formula:
        value = self._registers.read(expr.offset, self._ty_to_bytes(expr.ty))
        return value.raw_to_fp() if expr.ty.startswith("Ity_F") else value

    def _handle_vex_stmt_Put(self, stmt: Any) -> None:
        self._registers.write(stmt.offset, self._handle_vex_expr(stmt.data).raw_to_bv())

    def _perform_vex_expr_Load(self, addr: Formula, ty: str, *_: Any, **__: Any) -> Formula:
        return self.load(self._pc, addr, self._ty_to_bytes(ty))

    def _perform_vex_stmt_Store(self, addr: Formula, data: Formula, *_: Any, **__: Any) -> None:
        self.store(self._pc, addr, data.raw_to_bv())

    def _perform_vex_stmt_StoreG(self, addr: Formula, data: Formula, guard: Formula, *_: Any, **__: Any) -> None:
        if known(guard) != 0:
            self._perform_vex_stmt_Store(addr, data)

    def _perform_vex_stmt_Dirty_call(self, func_name: str, *_: Any, **__: Any) -> NoReturn:
        raise angr.errors.UnsupportedDirtyError(f"Unsupported dirty helper {func_name}")

    def _perform_vex_expr_Op(self, op: str, args: Sequence[Formula]) -> Formula:
        return self._computed((op, *[arg.hash() for arg in args]), super()._perform_vex_expr_Op, op, args)

    def _perform_vex_expr_ITE(self, *args: Formula) -> Formula:
        return self._computed(("ITE", *[arg.hash() for arg in args]), super()._perform_vex_expr_ITE, *args)

    def _perform_vex_expr_CCall(self, func_name: str, ty: str, args: list[Formula]) -> Formula:
        return self._computed((func_name, *[arg.hash() for arg in args]), self._call_helper, func_name, ty, args)

    def _call_helper(self, name: str, ty: str, args: list[Formula]) -> Formula:
        """angr would compute the four flags bit by bit, which is slow and cannot be read."""
        packed = known(args[0]) if name == "arm64g_calculate_condition" else None
        if packed is None or packed & 0xF not in _SUBTRACTIONS or packed >> 4 not in _COMPARISONS:
            if max(argument.depth for argument in args) > _DEEPEST_FLAGS:
                raise TooHard
            return super()._perform_vex_expr_CCall(name, ty, args)
        a, b = (operand[_SUBTRACTIONS[packed & 0xF] - 1 : 0] for operand in args[1:3])
        return claripy.If(compared(packed >> 4, a, b), claripy.BVV(1, 64), claripy.BVV(0, 64))

    def _perform_vex_stmt_Exit(self, guard: Formula, target: Formula, jumpkind: str) -> None:
        if known(guard) == 0:
            return
        is_taken = self._computed(("taken", guard.hash()), operator.ne, guard, 0)
        self._leave(self._registers.copy(), target, is_taken, jumpkind)
        if not is_taken.symbolic and is_taken.is_true():
            raise _LeftBlock
        self._guard = claripy.And(self._guard, ~is_taken)

    def _perform_vex_defaultexit(self, expr: Formula, jumpkind: str) -> None:
        self._leave(self._registers, expr, self._guard, jumpkind)

    def _leave(self, registers: SymbolicRegisters, target: Formula, guard: Formula, jumpkind: str) -> None:
        if not jumpkind.startswith("Ijk_Sig") and (guard.symbolic or guard.is_true()):
            self._successors.append(Successor(registers, target, guard))


class _LeftBlock(Exception):
    """A branch is always taken, so the rest of its block does not run."""


def compared(code: int, a: Formula, b: Formula) -> Formula:
    """Whether a condition code holds after `cmp a, b`."""
    return _COMPARISONS[code](_beside(a, b), _beside(b, a))


def _beside(value: Formula, other: Formula) -> Formula:
    """angr 10.0.5 takes `(q & 0x7f) <= 256` for `(q & 0x7f) <= 0`. Beside a number past its mask, it acts as 0."""
    number = known(other)
    masked = value.args[1] if value.op == "ZeroExt" else value
    if number is None or masked.op != "__and__":
        return value
    masks = (known(operand) for operand in masked.args)
    is_past = any(mask is not None and mask.bit_length() < number.bit_length() for mask in masks)
    return claripy.BVV(0, value.size()) if is_past else value


@cache
def shared_engine() -> VexEngine:
    """It holds none of any image. Blocks are lifted from their bytes, and loads go to `Memory`."""
    logging.getLogger("pyvex").setLevel(logging.CRITICAL)  # It complains of each word that it cannot decode.
    return VexEngine(angr.load_shellcode(NOP.to_bytes(4, "little"), "aarch64"))
