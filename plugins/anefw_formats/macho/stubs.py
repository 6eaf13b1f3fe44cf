"""Find where the linker's arm64 stubs jump to, from their code: a kernel collection keeps no table of them."""

import struct
from collections.abc import Iterator

from anefw import CodeImage
from anefw.isa import signed
from anefw_formats.macho.file import CPU_ARM64, MachOFile


def read_stubs(file: MachOFile, image: CodeImage) -> Iterator[tuple[int, int]]:
    for header in file.sections:
        section, size = image.section_at(header.address), header.reserved2
        if file.cpu == CPU_ARM64 and header.is_stubs and header.size and section and size in (12, 16):
            for offset in range(0, len(section.data) - size + 1, size):
                address = section.address + offset
                if target := _target(image, address, struct.unpack_from("<3I", section.data, offset)):
                    yield address, target


def _target(image: CodeImage, address: int, words: tuple[int, ...]) -> int | None:
    value = None
    for at, word in zip(range(address, address + 12, 4), words, strict=True):
        immediate = word >> 10 & 0xFFF
        if word & 0x9F000000 == 0x90000000:  # adrp
            value = (at & ~0xFFF) + (signed((word >> 5) << 2 | word >> 29 & 3, 21) << 12)
        elif word & 0xFF000000 == 0x58000000:  # ldr, from near by
            value = image.read_integer(at + 4 * signed(word >> 5, 19), 8)
        elif value is not None and word & 0xFFC00000 == 0x91000000:  # add
            value += immediate
        elif value is not None and word & 0xFFC00000 == 0xF9400000:  # ldr
            value = image.read_integer(value + 8 * immediate, 8)
    return None if value is None else value % 2**64
