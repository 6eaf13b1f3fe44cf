"""Lay a Mach-O file out in memory and link it, as its loader would."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from anefw import CodeImage, Lint, Source, Symbol
from anefw.spec import Specs
from anefw_formats.generation import ANE_WORD, with_generation
from anefw_formats.macho import MachOLoader
from anefw_formats.macho.chains import Chains
from anefw_formats.macho.file import LoadCommand, MachOFile, cpu_name
from anefw_formats.macho.memory import Memory
from anefw_formats.macho.opcodes import opcode_fixups
from anefw_formats.macho.pointers import Fixup
from anefw_formats.macho.relocations import relocate
from anefw_formats.macho.stubs import read_stubs
from anefw_formats.macho.symbols import TableEntry, read_entry, read_function_starts, read_symbols, source_name
from anefw_formats.stubs import with_imports


def read_macho(source: Source, file: MachOFile, specs: Specs) -> CodeImage:
    chains = Chains(file)
    image = link(source, file, chains, chains.fixups() if chains else opcode_fixups(file), file.end)
    return with_generation(image, specs, strings=chip_strings(file))


def link(source: Source, file: MachOFile, chains: Chains, fixups: Iterable[Fixup], end: int) -> CodeImage:
    """Addresses from `end` on are free to stand in for imports."""
    table = list(read_symbols(file))
    memory = Memory(file, {entry.name: entry.value for entry in table if entry.is_defined and entry.is_external}, end)
    memory.unapplied += chains.unapplied
    if file.is_64_bit:
        for fixup in {fixup.address: fixup for fixup in fixups}.values():
            memory.fix(fixup)
        if file.header.start == 0:  # Those of a collection's entry were applied when it was linked in.
            relocate(file, table, memory)
    knows_pointers = bool(memory.pointers or chains) or file.type == "object"
    image = CodeImage(
        source=source,
        format=MachOLoader.format,
        architecture=cpu_name(file.cpu),
        sections=tuple(memory.sections()),
        entry=read_entry(file),
        pointer_slots=tuple(memory.pointers) if knows_pointers else None,
        details=describe(file) | {"fixups": len(memory.pointers)},
        lints=tuple(_lints(file, memory)),
        is_hosted=file.type == "dynamic linker" or any(True for _ in file.commands(LoadCommand.LOAD_DYLIB)),
        is_module=file.type == "kext",
    )
    stubs = dict(read_stubs(file, image))
    image = replace(
        image,
        symbols=tuple(dict.fromkeys(_symbols(table, image))),
        function_starts=tuple(start for start in read_function_starts(file) if _is_code(image, start)),
        stubs=stubs,
    )
    return with_imports(image, {address: source_name(name) for name, address in memory.imports.items()})


def describe(file: MachOFile) -> dict[str, Any]:
    uuid = next((command.take(16).hex() for command in file.commands(LoadCommand.UUID)), None)
    cpu, version = cpu_name(file.cpu, file.subtype), _source_version(file)
    return {"file_type": file.type, "cpu": cpu, "uuid": uuid, "source_version": version}


def _source_version(file: MachOFile) -> str | None:
    """A number of 24 bits, then four of 10. A linker that was given none writes zero."""
    packed = next((command.unpack("<Q")[0] for command in file.commands(LoadCommand.SOURCE_VERSION)), 0)
    numbers = [packed >> 40, *(packed >> shift & 0x3FF for shift in (30, 20, 10, 0))]
    while len(numbers) > 2 and not numbers[-1]:
        numbers.pop()
    return ".".join(map(str, numbers)) if packed else None


def chip_strings(file: MachOFile) -> Iterator[str]:
    """The strings in which firmware or a kernel names its chip. Other code names the chips that it supports."""
    if file.type == "preload":
        strings = (match[0].decode() for match in re.finditer(rb"[ -~]{6,}", file.data))
        yield from (string for string in strings if re.search(ANE_WORD, string))
    elif file.type in ("fileset", "executable"):
        yield from (match[1].decode() for match in re.finditer(rb"root:xnu[!-~]{1,80}_ARM64_(T[0-9]{4})", file.data))


def _is_code(image: CodeImage, address: int) -> bool:
    section = image.section_at(address)
    return section is not None and section.executable


def _symbols(table: Sequence[TableEntry], image: CodeImage) -> Iterator[Symbol]:
    for entry in sorted(table, key=lambda entry: not entry.is_external):
        if entry.in_section and entry.name and not entry.is_label and (section := image.section_at(entry.value)):
            name = source_name(entry.name)
            yield Symbol(name=name, address=entry.value, kind="function" if section.executable else "data")


def _lints(file: MachOFile, memory: Memory) -> Iterator[Lint]:
    for kind, count in sorted(memory.unapplied.items()):
        yield Lint(rule="unapplied-relocation", location=kind, message=f"{count} left as the file has them")
    for segment in file.segments:
        for section in segment.sections:
            if segment.is_mapped and section.is_mapped and not segment.holds(section):
                message = f"it lies outside its segment, at {section.address:#x}"
                yield Lint(rule="unmapped-section", location=f"{section.segment}.{section.name}", message=message)
    if not file.is_64_bit:
        yield Lint(rule="unapplied-relocation", location="file", message="32-bit pointers are left as they are")
    for offset, size in file.encrypted:
        yield Lint(rule="encrypted", location=f"offset {offset:#x}", message=f"{size} bytes; they are not analysed")
