"""Tell a function's first instruction from a piece of another function."""

from collections.abc import Container

from anefw.arm64 import CALLS, CONTINUES, SP, Flow, Instruction
from anefw.code import CALLEE_SAVED, LINK

_LOOKAHEAD = 48
_PUSHES = ("stp x, x, [x, #]!", "stp d, d, [x, #]!", "str x, [x, #]!")


def opens_frame(instruction: Instruction) -> bool:
    if instruction.text in ("paciasp", "pacibsp", "paciasppc", "pacibsppc", "bti c"):
        return True
    if instruction.rn != SP:
        return False
    return instruction.text.startswith("sub sp, sp, #") or (instruction.form in _PUSHES and instruction.immediate < 0)


def _opens_large_frame(instruction: Instruction, following: Instruction) -> bool:
    """`mov x12, #0x4110; sub sp, sp, x12`, which GCC writes where the size does not fit in the `sub`."""
    return instruction.form == "mov x, #" and following.text == f"sub sp, sp, x{instruction.rd}"


def _pushes_link(instruction: Instruction) -> bool:
    return opens_frame(instruction) and instruction.form in _PUSHES and LINK in instruction.registers


def _undoes_frame(instruction: Instruction) -> bool:
    is_pop = instruction.form == "ldp x, x, [x], #" and instruction.rn == SP
    return is_pop or instruction.text.startswith("add sp, sp, #")


def could_be_entry(code: tuple[Instruction, ...], index: int, starts: Container[int], previous: int) -> bool:
    """Whether code can run from here with no frame. `previous` starts the function it might belong to.

    A function saves a callee-saved register before it uses one. But a register may be reserved, as Go's x28 is, so
    code that runs straight on to push the link register may read any.
    """
    first = index
    uses_saved = False
    for _ in range(_LOOKAHEAD):
        if not 0 <= index < len(code):
            break
        instruction = code[index]
        kind, distance = instruction.flow, instruction.distance
        target = index + distance // 4
        if opens_frame(instruction):
            return not uses_saved or _pushes_link(instruction)
        if index + 1 < len(code) and _opens_large_frame(instruction, code[index + 1]):
            break
        if kind in CALLS or _undoes_frame(instruction) or (kind is Flow.TRAP and index == first):
            return False
        if kind in (Flow.JUMP, Flow.BRANCH) and previous < target < first:
            return False
        uses_saved |= any(register in CALLEE_SAVED for register in instruction.registers)
        if any(register in CALLEE_SAVED for register in instruction.outputs):
            return False
        if kind is Flow.JUMP and target not in starts and not uses_saved:
            index = target
        elif kind in CONTINUES:
            index += 1
        else:
            break
    return not uses_saved
