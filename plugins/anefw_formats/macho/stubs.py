"""Find where the linker's arm64 stubs jump to, from their code: a kernel collection keeps no table of them."""

from collections.abc import Iterator

from anefw import CodeImage
from anefw.arm64 import decode_all
from anefw_formats.macho.file import CPU_ARM64, MachOFile


def read_stubs(file: MachOFile, image: CodeImage) -> Iterator[tuple[int, int]]:
    for header in file.sections:
        section, size = image.section_at(header.address), header.reserved2
        if file.cpu == CPU_ARM64 and header.is_stubs and header.size and section and size in (12, 16):
            for offset in range(0, len(section.data) - size + 1, size):
                address = section.address + offset
                if target := _target(image, address, bytes(section.data[offset : offset + 12])):
                    yield address, target


def _target(image: CodeImage, address: int, code: bytes) -> int | None:
    value = None
    for index, instruction in enumerate(decode_all(code)):
        if (page := instruction.named_address(address + 4 * index)) is not None:
            value = page
        elif pool := instruction.literal(address + 4 * index):
            value = image.read_integer(pool.start, 8)
        elif value is not None and instruction.form == "add x, x, #":
            value += instruction.immediate
        elif value is not None and instruction.form in ("ldr x, [x]", "ldr x, [x, #]"):
            value = image.read_integer(value + instruction.immediate, 8)
    return None if value is None else value % 2**64
