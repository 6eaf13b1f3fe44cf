"""Mach-O headers and load commands, as Apple's <mach-o/loader.h> and <mach-o/nlist.h> lay them out."""

import struct

from corpus.firmware.linked import Section, Symbol

MH_EXECUTE, MH_PRELOAD, MH_KEXT_BUNDLE, MH_FILESET = 0x2, 0x5, 0xB, 0xC
LC_SYMTAB, LC_UNIXTHREAD, LC_SEGMENT_64 = 0x2, 0x5, 0x19
LC_DYLD_CHAINED_FIXUPS, LC_FILESET_ENTRY = 0x80000034, 0x80000035
CPU_TYPE_ARM64, CPU_SUBTYPE_ARM64E = 0x0100000C, 0x80000002
MH_NOUNDEFS, N_SECT_EXTERNAL, ARM_THREAD_STATE64 = 0x1, 0xF, 6
DYLD_CHAINED_STARTS_USE_VM_OFFSET = 2
READ, WRITE, EXECUTE = 1, 2, 4

SECTION_FLAGS = {"__text": 0x80000400, "__cstring": 0x2, "__bss": 0x1}


def align(value: int, boundary: int) -> int:
    return value + -value % boundary


def header(file_type: int, commands: list[bytes]) -> bytes:
    body = b"".join(commands)
    fields = (0xFEEDFACF, CPU_TYPE_ARM64, CPU_SUBTYPE_ARM64E, file_type, len(commands), len(body), MH_NOUNDEFS, 0)
    return struct.pack("<8I", *fields) + body


def command(kind: int, body: bytes) -> bytes:
    size = align(8 + len(body), 8)
    return (struct.pack("<2I", kind, size) + body).ljust(size, b"\0")


def segment(name: str, memory: range, file: range, protection: int, sections: list[Section]) -> bytes:
    extent = (memory.start, len(memory), file.start, len(file))
    body = struct.pack("<16s4Q4I", name.encode(), *extent, protection, protection, len(sections), 0)
    for section in sections:
        own_name = section.name.rpartition(".")[2]
        offset = file.start + section.address - memory.start if section.data else 0
        reserved1 = DYLD_CHAINED_STARTS_USE_VM_OFFSET if own_name == "__chain_starts" else 0
        body += struct.pack("<16s16s2Q", own_name.encode(), name.encode(), section.address, section.size)
        body += struct.pack("<8I", offset, 0, 0, 0, SECTION_FLAGS.get(own_name, 0), reserved1, 0, 0)
    return command(LC_SEGMENT_64, body)


def thread(entry: int) -> bytes:
    return command(LC_UNIXTHREAD, struct.pack("<2I256xQ8x", ARM_THREAD_STATE64, 68, entry))


def symbol_table(symbols: list[Symbol], sections: list[Section], offset: int) -> tuple[bytes, bytes]:
    """The command, and the table to put at `offset`, for the symbols in these sections."""
    entries, names = b"", b" \0"
    for number, section in enumerate(sections, 1):
        for symbol in symbols:
            if 0 <= symbol.address - section.address < section.size:
                entries += struct.pack("<IBBHQ", len(names), N_SECT_EXTERNAL, number, 0, symbol.address)
                names += f"_{symbol.name}\0".encode()
    names = names.ljust(align(len(names), 8), b"\0")
    body = struct.pack("<4I", offset, len(entries) // 16, offset + len(entries), len(names))
    return command(LC_SYMTAB, body), entries + names


def flatten(sections: list[Section], base: int, boundary: int) -> bytearray:
    """Memory from `base` to the last section that has bytes."""
    filled = [section for section in sections if section.data]
    memory = bytearray(align(max(section.address + section.size for section in filled) - base, boundary))
    for section in filled:
        memory[section.address - base : section.address - base + section.size] = section.data
    return memory


def pages(sections: list[Section], size: int) -> range:
    """The whole pages that sections lie in."""
    return range(sections[0].address // size * size, align(sections[-1].address + sections[-1].size, size))
