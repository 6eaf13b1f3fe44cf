"""Bare arm64 code, such as a bootloader. Nothing in the bytes says so: a manifest or a flag must."""

from anefw import ARM64, CodeImage, FormatError, Loader, Section, Source, UnsupportedError
from anefw.spec import Specs
from anefw_formats.generation import with_generation
from anefw_formats.link_address import base_lints


class RawArm64Loader(Loader):
    format = "raw-arm64"
    last_resort = True

    def probe(self, source: Source, specs: Specs) -> bool:
        return source.hints.base is not None and len(source.data) >= 4

    def load(self, source: Source, specs: Specs) -> CodeImage:
        base, size = source.hints.base, len(source.data)
        if base is None:
            raise UnsupportedError("raw arm64 code needs its address: give `base` in the manifest, or --base")
        if base % 4 or not 0 <= base <= 2**64 - size:
            raise UnsupportedError(f"the base {base:#x} is not a multiple of 4 that leaves room below 2^64")
        if size < 4:
            raise FormatError("the file ends before its first instruction does", size)
        memory = Section(
            name="raw",
            address=base,
            size=size,
            data=source.data[:],
            file_offset=0,
            executable=True,
            writable=True,
        )
        image = CodeImage(
            source=source,
            format=self.format,
            architecture=ARM64,
            sections=(memory,),
            entry=base,
            lints=tuple(base_lints(memory.data, base)),
        )
        return with_generation(image, specs)
