"""Pair the instructions of two versions of a function."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher

from anefw.arm64 import Instruction

Code = Sequence[Instruction]
Key = Callable[[Instruction], Hashable]


def aligned(old: Code, new: Code) -> dict[int, int]:
    """By position. Equal words are paired first, then equal operands in other registers, and then equal forms."""
    return dict(_pairs(old, new, 0, 0, (_word, _operation, _form)))


def has_same_forms(old: Code, new: Code) -> bool:
    return list(map(_form, old)) == list(map(_form, new))


def _pairs(old: Code, new: Code, old_start: int, new_start: int, keys: Sequence[Key]) -> Iterator[tuple[int, int]]:
    before, after = list(map(keys[0], old)), list(map(keys[0], new))
    for tag, a, a_end, b, b_end in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            yield from zip(
                range(old_start + a, old_start + a_end), range(new_start + b, new_start + b_end), strict=True
            )
        elif tag == "replace" and keys[1:]:
            yield from _pairs(old[a:a_end], new[b:b_end], old_start + a, new_start + b, keys[1:])


def _word(instruction: Instruction) -> Hashable:
    """A distance changes with the link."""
    return instruction.form if instruction.distance or instruction.mnemonic in ("adr", "adrp") else instruction.word


def _operation(instruction: Instruction) -> Hashable:
    return instruction.form, instruction.immediate


def _form(instruction: Instruction) -> Hashable:
    """A disassembler leaves out an offset of 0."""
    return instruction.form.replace(", #]", "]")
