"""Compile and link C or C++ with ziglang, and read back what a Mach-O file needs from the result."""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import lief

SOURCES = Path(__file__).resolve().parent / "src"

COMPILING = (
    "-target aarch64-none-elf -ffreestanding -fPIE -fvisibility=hidden -fno-ident -Wno-multichar "
    "-fno-asynchronous-unwind-tables -fno-unwind-tables -mcpu=apple-m1 "
    "-mbranch-protection=pac-ret+b-key -Xclang -fptrauth-calls -Xclang -fptrauth-intrinsics"
)
LINKING = "--pie --no-dynamic-linker --no-relax -z norelro"

R_AARCH64_RELATIVE, R_AARCH64_AUTH_RELATIVE = 0x403, 0x411


class Section(NamedTuple):
    name: str
    address: int
    size: int
    data: bytes
    """Empty for a section that is filled with zeros."""


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    is_function: bool


class Pointer(NamedTuple):
    slot: int
    target: int
    signing: int | None
    """A chained pointer's 16 bits of diversity, its bit of address diversity and its two bits of key."""


class Linked(NamedTuple):
    sections: list[Section]
    symbols: list[Symbol]
    pointers: list[Pointer]


def zig(*arguments: str, folder: Path = SOURCES) -> str:
    # Run beside the source, so that no path of this machine gets into the output.
    command = [sys.executable, "-m", "ziglang", *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def link(sources: list[str], script: str, base: int, options: list[str]) -> Linked:
    with tempfile.TemporaryDirectory() as scratch:
        objects = [str(Path(scratch, source).with_suffix(".o")) for source in sources]
        for source, compiled in zip(sources, objects, strict=True):
            zig("clang", *COMPILING.split(), *options, "-c", source, "-o", compiled)
        output = str(Path(scratch, "linked"))
        placing = f"--defsym=BASE={base:#x} --entry={base:#x} --script={script}"
        zig("ld.lld", *LINKING.split(), *placing.split(), *objects, "-o", output)
        elf = lief.ELF.parse(output)
    assert elf is not None
    sections = [
        Section(str(section.name), section.virtual_address, section.size, bytes(section.content))
        for section in elf.sections
        if "__" in str(section.name) and section.size
    ]
    symbols = [
        Symbol(str(symbol.name), symbol.value, symbol.size, symbol.is_function)
        for symbol in elf.symtab_symbols
        if symbol.size and not str(symbol.name).startswith(".")
    ]
    table = next(bytes(section.content) for section in elf.sections if section.name == ".rela.dyn")
    relocations = struct.iter_unpack("<3Q", table)
    return Linked(sections, symbols, sorted(_pointer(sections, *relocation) for relocation in relocations))


def _pointer(sections: list[Section], slot: int, kind: int, target: int) -> Pointer:
    if kind == R_AARCH64_RELATIVE:
        return Pointer(slot, target, None)
    assert kind == R_AARCH64_AUTH_RELATIVE
    # Arm's PAuth ABI keeps the way to sign a pointer in the upper half of its slot.
    section = next(section for section in sections if 0 <= slot - section.address < section.size)
    (schema,) = struct.unpack_from("<I", section.data, slot - section.address + 4)
    return Pointer(slot, target, schema & 0xFFFF | (schema >> 31) << 16 | (schema >> 28 & 3) << 17)
