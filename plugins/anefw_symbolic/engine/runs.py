"""Callees with no branches, which are run in place with the caller's own registers and stack.

At -Oz a compiler moves repeated instructions into an outlined function, which keeps no calling convention:

    bl OUTLINED_3              OUTLINED_3:  ldr x8, [x19, #8]
    str w9, [x8, #0x348]                    mov w9, #1
                                            ret
"""

from collections.abc import Container
from typing import NamedTuple

from anefw import CodeImage
from anefw.arm64 import CALLS, SP, Flow, Instruction
from anefw.code import ARGUMENT_REGISTERS, CALLEE_SAVED, LINK
from anefw_symbolic.instructions import instruction_at, is_table_jump

# In instructions. Longer runs seldom repeat, and so are seldom outlined.
_LONGEST_RUN = 80
_ENDINGS = (Flow.RETURN, Flow.JUMP, Flow.INDIRECT_JUMP)
_SETS_FLAGS = ("cmp", "cmn", "tst", "ccm", "adds", "subs", "ands", "bics", "negs", "fcmp")
_READS_FLAGS = ("cs", "cinc", "cinv", "cneg", "ccm", "adc", "sbc", "fcsel")
_KEEPS_RESULT_BITS = ("movk", "bfi", "bfxil")
_FLAGS = -1


class Run(NamedTuple):
    address: int
    code: list[Instruction]
    is_outlined: bool


def straight_run(image: CodeImage, address: int, functions: Container[int]) -> Run | None:
    """The code from an address up to a return or a tail call, if it has no branch, and no frame around a call."""
    section = image.section_at(address)
    if section is None or not section.executable or address in image.imports:
        return None
    run: list[Instruction] = []
    while len(run) < _LONGEST_RUN:
        run.append(instruction_at(image, address + 4 * len(run)))
        if run[-1].flow in _ENDINGS:
            target = address + 4 * (len(run) - 1) + run[-1].distance
            if run[-1].flow is Flow.JUMP and target not in functions and target not in image.imports:
                break
            if run[-1].flow is Flow.INDIRECT_JUMP and is_table_jump(run, len(run) - 1):
                break
            makes_calls = any(instruction.flow in CALLS for instruction in run)
            return None if makes_calls and _saved(run) - {LINK} else Run(address, run, _is_outlined(run))
        if run[-1].flow not in (Flow.NEXT, *CALLS):
            break
    return None


def _is_outlined(run: list[Instruction]) -> bool:
    """Whether it reads what no caller passes, or leaves a result where no caller would look for one."""
    saved = _saved(run)
    defined = {*ARGUMENT_REGISTERS, *saved, LINK}
    unread: set[int] = set()
    has_frame = False
    for instruction in run:
        inputs, outputs = inputs_of(instruction), set(instruction.outputs)
        has_frame |= instruction.rn == SP and (instruction.operands.endswith("!") or instruction.text[:7] == "sub sp,")
        if inputs - defined or ("sp" in instruction.operands and not has_frame):
            return True
        if instruction.mnemonic.startswith(_SETS_FLAGS):
            defined.add(_FLAGS)
            outputs = outputs or {_FLAGS}  # beside a result, flags may be set for no reason
        unread = set() if instruction.flow in CALLS else unread - inputs | outputs
        defined |= outputs
    expected = {0} if run[-1].flow is Flow.RETURN else {*ARGUMENT_REGISTERS, 8, _FLAGS}
    return bool(unread - expected - saved - {LINK})


def inputs_of(instruction: Instruction) -> set[int]:
    """The general registers that it reads, and a negative number for the flags."""
    results = 0 if instruction.mnemonic in _KEEPS_RESULT_BITS else len(instruction.outputs)
    inputs = set(instruction.registers[results:])
    if instruction.mnemonic.startswith(_READS_FLAGS):
        inputs.add(_FLAGS)
    return inputs


def _saved(run: list[Instruction]) -> set[int]:
    """The registers that it puts on the stack and takes back."""
    moves = [instruction for instruction in run if instruction.is_load_or_store and instruction.rn == SP]
    stored = {register for move in moves if not move.outputs for register in move.registers}
    return stored & {register for move in moves for register in move.outputs} & {*CALLEE_SAVED, LINK}
