"""The tables of instructions that Linux patches at boot, or goes on after."""

import struct
from collections.abc import Iterator

from anefw import CodeImage
from anefw.arm64 import Flow
from anefw_symbolic.instructions import instruction_at

# The original and its replacement, each relative to its own field; the CPU feature; their two lengths.
_ALTERNATIVE = struct.Struct("<iiHBB")
# A static branch, where it may go, and its key, each relative to its own field.
_STATIC_BRANCH = struct.Struct("<iiq")
# A trap and its source file, each relative to its own field; the line; flags.
_BUG = struct.Struct("<iiHH")
_IS_WARNING = 1


def replacement_addresses(image: CodeImage) -> set[int]:
    """Instructions that lie among the code but run only once copied elsewhere."""
    return {start + at for _, start, size in _alternatives(image) for at in range(0, size, 4)}


def device_reads(image: CodeImage) -> set[int]:
    """The loads that an erratum replaces with `ldar`. Only `readl` and its kin ask for that."""
    return {
        original
        for original, replacement, size in _alternatives(image)
        if size == 4 and instruction_at(image, replacement).mnemonic in ("ldar", "ldarh", "ldarb")
    }


def patched_branches(image: CodeImage) -> dict[int, tuple[int, str]]:
    """The instructions that are a `nop` or a `b`, as the kernel decides: where the `b` goes, and what decides."""
    branches = {}
    for original, _, _ in _alternatives(image):
        if (instruction := instruction_at(image, original)).flow is Flow.JUMP:
            branches[original] = (original + instruction.distance, "cpu_lacks_feature")
    for at, (branch, target, _) in _entries(image, "__jump_table", _STATIC_BRANCH):
        branches[at + branch] = (at + 4 + target, "static_branch")
    return branches


def traps(image: CodeImage) -> dict[int, bool]:
    """The `brk` of each `BUG` and `WARN`, and whether the kernel goes on after it."""
    return {at + trap: bool(flags & _IS_WARNING) for at, (trap, _, _, flags) in _entries(image, "__bug_table", _BUG)}


def _alternatives(image: CodeImage) -> Iterator[tuple[int, int, int]]:
    for at, (original, replacement, _, _, size) in _entries(image, ".altinstructions", _ALTERNATIVE):
        yield at + original, at + 4 + replacement, size


def _entries(image: CodeImage, table: str, layout: struct.Struct) -> Iterator[tuple[int, tuple[int, ...]]]:
    for section in image.sections:
        if section.name == table:
            for at in range(0, len(section.data) - layout.size + 1, layout.size):
                yield section.address + at, layout.unpack_from(section.data, at)
