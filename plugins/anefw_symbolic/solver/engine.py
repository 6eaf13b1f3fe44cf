"""angr's VEX engine, with loads and stores sent to `Memory`, and with comparisons kept as comparisons."""

import logging
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from anefw.arm64 import NOP
from anefw_symbolic.solver.formulas import Formula, TooHard, angr, claripy, known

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


class Engine(angr.engines.vex.HeavyVEXMixin):  # type: ignore[misc]
    load: Callable[[int, Formula, int], Formula]
    store: Callable[[int, Formula, Formula], None]

    def _perform_vex_expr_Load(self, addr: Formula, ty: str, *_: Any, **__: Any) -> Formula:
        return self.load(self.state.scratch.ins_addr, addr, self._ty_to_bytes(ty))

    def _perform_vex_stmt_Store(self, addr: Formula, data: Formula, *_: Any, **__: Any) -> None:
        self.store(self.state.scratch.ins_addr, addr, data.raw_to_bv())

    def _perform_vex_expr_CCall(self, func_name: str, ty: str, args: list[Formula], func: Any = None) -> Formula:
        """angr would compute the four flags bit by bit, which is slow and cannot be read."""
        packed = known(args[0]) if func_name == "arm64g_calculate_condition" else None
        if packed is None or packed & 0xF not in _SUBTRACTIONS or packed >> 4 not in _COMPARISONS:
            if max(argument.depth for argument in args) > _DEEPEST_FLAGS:
                raise TooHard
            return super()._perform_vex_expr_CCall(func_name, ty, args, func=func)
        a, b = (operand[_SUBTRACTIONS[packed & 0xF] - 1 : 0] for operand in args[1:3])
        return claripy.If(compared(packed >> 4, a, b), claripy.BVV(1, 64), claripy.BVV(0, 64))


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
def bare_project() -> Any:
    """It holds none of the image. Blocks are lifted from their bytes, and loads go to `Memory`."""
    logging.getLogger("pyvex").setLevel(logging.CRITICAL)  # It complains of each word that it cannot decode.
    return angr.load_shellcode(NOP.to_bytes(4, "little"), "aarch64")


def blank_state(project: Any) -> Any:
    """It keeps no constraints and asks no solver. `Explorer` does both, for only the unknowns that matter."""
    options = angr.options
    wanted = {
        options.SYMBOLIC,
        options.DO_CCALLS,
        options.LAZY_SOLVES,
        options.NO_SYMBOLIC_JUMP_RESOLUTION,
        options.SUPPORT_FLOATING_POINT,
        options.ZERO_FILL_UNCONSTRAINED_REGISTERS,
    }
    state = project.factory.blank_state(add_options=wanted, remove_options=options.modes["symbolic"] - wanted)
    state.regs.cc_op = 0
    return state
