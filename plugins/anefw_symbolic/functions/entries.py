"""Tell a function's first instruction from a piece of another function."""

from collections.abc import Container

from anefw_symbolic.arm64 import CALLS, CONTINUES, Flow, flow

_LOOKAHEAD = 48
_FIRST_SAVED_REGISTER, _FRAME_POINTER, _STACK_POINTER = 19, 29, 31


def opens_frame(word: int) -> bool:
    return (
        word in (0xD503233F, 0xD503237F, 0xD503245F)  # paciasp, pacibsp, bti c
        or word & 0xFF8003FF == 0xD10003FF  # sub sp, sp, #n
        or word & 0xFFE003E0 in (0xA9A003E0, 0x6DA003E0)  # stp a, b, [sp, #-n]!
        or word & 0xFFF00FE0 == 0xF8100FE0  # str a, [sp, #-n]!
    )


def _needs_frame(word: int) -> bool:
    """Whether it undoes a frame, or uses a register that a function must save first."""
    target, source = word & 31, word >> 5 & 31
    if word & 0xFF8003FF == 0x910003FF or word & 0xFFC003E0 == 0xA8C003E0:  # add sp; ldp a, b, [sp], #n
        return True
    if word & 0x7FE0FFE0 == 0x2A0003E0:  # mov
        used: tuple[int, ...] = (target, word >> 16 & 31)
    elif word & 0x0A000000 == 0x08000000 and word & 0x3B000000 != 0x18000000:  # load or store
        used = (source,) if word >> 26 & 1 else (source, target)
    elif word & 0x1C000000 == 0x10000000:  # arithmetic with an immediate
        used = (target, source) if word & 0x1F000000 == 0x11000000 else (target,)
    else:
        return False
    return any(_FIRST_SAVED_REGISTER <= register <= _FRAME_POINTER for register in used)


def could_be_entry(words: tuple[int, ...], index: int, starts: Container[int], previous: int) -> bool:
    """Whether code can run from here with no frame. `previous` starts the function it might belong to."""
    first = index
    for _ in range(_LOOKAHEAD):
        if not 0 <= index < len(words):
            break
        word = words[index]
        kind, distance = flow(word)
        target = index + distance // 4
        if opens_frame(word):
            break
        if kind in CALLS or _needs_frame(word) or (kind is Flow.TRAP and index == first):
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
