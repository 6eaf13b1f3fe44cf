"""Bare arm64 code, such as a bootloader. Nothing in the bytes says so: a manifest or a flag must."""

from collections.abc import Iterator

from anefw import ARM64, CodeImage, FormatError, Lint, Loader, Section, Source, UnsupportedError
from anefw.arm64 import return_offsets
from anefw.spec import Specs
from anefw_formats.generation import with_generation
from anefw_formats.link_address import base_lints

# In bytes. Firmware returns every few hundred, but a stub of start-up code need not return at all.
_LONGEST_WITHOUT_RETURN = 0x2000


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
            lints=(*_code_lints(memory.data), *base_lints(memory.data, base)),
        )
        return with_generation(image, specs)


def _code_lints(data: bytes) -> Iterator[Lint]:
    """Any bytes can be loaded as raw code, and would then pass for a firmware that uses no device."""
    if len(data) > _LONGEST_WITHOUT_RETURN and next(return_offsets(data), None) is None:
        message = "it has no `ret`, so it may be compressed, encrypted, or for another processor"
        yield Lint(rule="doubtful-code", location="file", message=message, evidence="inferred")
