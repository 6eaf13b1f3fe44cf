"""The table of instructions that Linux patches at boot."""

import struct
from collections.abc import Iterator

from anefw import CodeImage
from anefw_symbolic.instructions import instruction_at

# The original and its replacement, each relative to its own field; the CPU feature; their two lengths.
_ALTERNATIVE = struct.Struct("<iiHBB")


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


def _alternatives(image: CodeImage) -> Iterator[tuple[int, int, int]]:
    for section in image.sections:
        if section.name == ".altinstructions":
            for at in range(0, len(section.data) - _ALTERNATIVE.size + 1, _ALTERNATIVE.size):
                original, replacement, _, _, size = _ALTERNATIVE.unpack_from(section.data, at)
                yield section.address + at + original, section.address + at + 4 + replacement, size
