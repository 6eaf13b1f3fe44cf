"""Mach-O: firmware, kexts, kernel collections, executables, libraries, objects and fat files."""

from anefw import Image, Loader, Source
from anefw.spec import Specs

MAGIC_32, MAGIC_64 = b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe"
FAT_MAGIC_32, FAT_MAGIC_64 = b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf"
_FILESET = b"\x0c\0\0\0"
_FIRST_JAVA_VERSION = 45  # A class file has a fat file's magic, and its version where the count would be.


class MachOLoader(Loader):
    format = "macho"

    def probe(self, source: Source, specs: Specs) -> bool:
        return source.data[:4] in (MAGIC_32, MAGIC_64) and source.data[12:16] != _FILESET

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_formats.macho.file import MachOFile
        from anefw_formats.macho.fileset import Fileset
        from anefw_formats.macho.image import read_macho
        from anefw_formats.macho.prelinked import prelink_info

        file = MachOFile(source.data)
        return Fileset(source, specs).container() if prelink_info(file) else read_macho(source, file, specs)


class FilesetLoader(Loader):
    format = "fileset"

    def probe(self, source: Source, specs: Specs) -> bool:
        return source.data[:4] == MAGIC_64 and source.data[12:16] == _FILESET

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_formats.macho.fileset import Fileset

        return Fileset(source, specs).container()


class FatLoader(Loader):
    format = "fat"

    def probe(self, source: Source, specs: Specs) -> bool:
        count = int.from_bytes(source.data[4:8], "big")
        return source.data[:4] in (FAT_MAGIC_32, FAT_MAGIC_64) and count < _FIRST_JAVA_VERSION

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_formats.macho.fat import read_fat

        return read_fat(source, specs)
