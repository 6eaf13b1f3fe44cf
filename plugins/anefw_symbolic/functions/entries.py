"""Tell a function's first instruction from a piece of another function."""

from collections.abc import Container

from anefw.arm64 import CALLS, CONTINUES, SP, Flow, Instruction
from anefw.code import CALLEE_SAVED

_LOOKAHEAD = 48
_PUSHES = ("stp x, x, [x, #]!", "stp d, d, [x, #]!", "str x, [x, #]!")


def opens_frame(instruction: Instruction) -> bool:
    if instruction.text in ("paciasp", "pacibsp", "paciasppc", "pacibsppc", "bti c"):
        return True
    if instruction.rn != SP:
        return False
    return instruction.text.startswith("sub sp, sp, #") or (instruction.form in _PUSHES and instruction.immediate < 0)


def _needs_frame(instruction: Instruction) -> bool:
    """Whether it undoes a frame, or uses a register that a function must save first."""
    if instruction.text.startswith("add sp, sp, #") or (
        instruction.form == "ldp x, x, [x], #" and instruction.rn == SP
    ):
        return True
    return any(register in CALLEE_SAVED for register in instruction.registers)


def could_be_entry(code: tuple[Instruction, ...], index: int, starts: Container[int], previous: int) -> bool:
    """Whether code can run from here with no frame. `previous` starts the function it might belong to."""
    first = index
    for _ in range(_LOOKAHEAD):
        if not 0 <= index < len(code):
            break
        instruction = code[index]
        kind, distance = instruction.flow, instruction.distance
        target = index + distance // 4
        if opens_frame(instruction):
            break
        if kind in CALLS or _needs_frame(instruction) or (kind is Flow.TRAP and index == first):
            return False
        if kind in (Flow.JUMP, Flow.BRANCH) and previous < target < first:
            return False
        if kind is Flow.JUMP and target not in starts:
            index = target
        elif kind in CONTINUES:
            index += 1
        else:
            break
    return True
