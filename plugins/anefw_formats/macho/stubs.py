"""Find where the linker's arm64 stubs jump to, from their code: a kernel collection keeps no table of them."""

from collections.abc import Iterator

from anefw import CodeImage
from anefw_formats.macho.file import CPU_ARM64, MachOFile
from anefw_formats.stubs import stub_target


def read_stubs(file: MachOFile, image: CodeImage) -> Iterator[tuple[int, int]]:
    for header in file.sections:
        section, size = image.section_at(header.address), header.reserved2
        if file.cpu == CPU_ARM64 and header.is_stubs and header.size and section and size in (12, 16):
            for offset in range(0, len(section.data) - size + 1, size):
                address = section.address + offset
                if target := stub_target(image, address):
                    yield address, target
