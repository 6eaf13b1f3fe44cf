"""ELF: kernel modules and other objects, executables and shared libraries."""

from anefw import CodeImage, Loader, Source
from anefw.spec import Specs
from anefw_formats.elf_check import check_structure
from anefw_formats.generation import with_generation


class ElfLoader(Loader):
    format = "elf"
    suffixes = (".ko", ".elf")

    def probe(self, source: Source, specs: Specs) -> bool:
        return source.data[:4] == b"\x7fELF"

    def load(self, source: Source, specs: Specs) -> CodeImage:
        data = source.data[:]
        check_structure(data)

        from anefw_formats.elf_image import read_elf  # LIEF is slow to import

        return with_generation(read_elf(data, source, self.format), specs)
