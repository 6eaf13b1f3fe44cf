"""The instructions of an image."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from anefw import CodeImage, Function
from anefw.arm64 import CONTINUES, Flow, Instruction, decode, decode_all, flow_changes

SYSTEM_CALLS = ("svc", "hvc", "smc")
PAGE = 0x1000


def read_code(image: CodeImage, address: int, size: int) -> tuple[Instruction, ...]:
    return decode_all(image.read(address, size) or b"")


def instruction_at(image: CodeImage, address: int) -> Instruction:
    """Outside the image this is the word 0, which is invalid."""
    return decode(image.read_integer(address, 4) or 0)


def call_sites(image: CodeImage, functions: Iterable[Function]) -> dict[int, list[Function]]:
    """For each address, the function of each instruction that calls it or jumps to it from outside."""
    sites = defaultdict(list)
    for function in functions:
        for index, instruction in enumerate(read_code(image, function.address, function.size)):
            offset = 4 * index + instruction.distance
            if instruction.flow is Flow.CALL or (instruction.flow is Flow.JUMP and not 0 <= offset < function.size):
                sites[function.address + offset].append(function)
    return dict(sites)


def is_table_jump(code: Sequence[Instruction], index: int) -> bool:
    """Whether a `br` goes to a computed address, as a switch does, rather than to a function pointer."""
    for before in range(index - 1, -1, -1):
        if code[before].flow not in CONTINUES:
            break
        if code[index].rn in code[before].outputs:
            return code[before].form.startswith(("add x, x, x", "add x, x, w", "adr x"))
    return False


def runs_as_code(image: CodeImage, start: int, code: Sequence[Instruction]) -> bytearray:
    """For each word, whether valid instructions lead on to the end of a block, as data's seldom do."""
    is_code = bytearray(len(code) + 1)
    changes = flow_changes(code)
    starts = [0, *(index + 1 for index, _ in changes)]
    # The plain instructions before a change of flow are code if that change is.
    for (index, last), first in zip(reversed(changes), reversed(starts[:-1]), strict=True):
        is_valid = last.flow is not Flow.INVALID
        if last.distance:
            is_valid = _can_run(image, start + 4 * index + last.distance)
        if is_valid and (last.flow is not Flow.BRANCH or is_code[index + 1]):
            is_code[first : index + 1] = b"\1" * (index + 1 - first)
    return is_code


def _can_run(image: CodeImage, address: int) -> bool:
    """A part of a collection calls the other parts directly, whether or not it knows their names."""
    return image.linked_in is not None or image.section_at(address) is not None or address in image.imports
