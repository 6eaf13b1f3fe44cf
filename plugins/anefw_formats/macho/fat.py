"""A fat file: one program, built for several CPUs."""

from collections import Counter

from anefw import Container, FormatError, Member, Source
from anefw.spec import Specs
from anefw_formats.generation import with_generation
from anefw_formats.macho import FAT_MAGIC_32, FAT_MAGIC_64, FatLoader
from anefw_formats.macho.file import cpu_name
from anefw_formats.reader import Reader

_SLICE_LAYOUTS = {FAT_MAGIC_32: ">IIII4x", FAT_MAGIC_64: ">IIQQ8x"}


def read_fat(source: Source, specs: Specs) -> Container:
    file = Reader(source.data)
    magic, count = file.unpack(">4sI")
    if magic not in _SLICE_LAYOUTS:
        raise FormatError("no fat signature", 0)
    members = []
    seen: Counter[str] = Counter()
    for cpu, subtype, offset, size in file.records(_SLICE_LAYOUTS[magic], count):
        name = cpu_name(cpu, subtype)
        seen[name] += 1
        if seen[name] > 1:
            name += f"-{seen[name]}"
        if offset < file.position:
            raise FormatError(f"the {name} slice overlaps the table of slices", offset)
        members.append(Member(name, file.part(offset, size, f"the {name} slice").whole, size))
    return with_generation(Container(source=source, format=FatLoader.format, members=tuple(members)), specs)
