"""Wrap linked code as Apple ships it. The fixups follow <mach-o/fixup-chains.h>."""

import struct
from itertools import groupby, zip_longest

import lzfse

from corpus.firmware import macho
from corpus.firmware.linked import Linked, Pointer, Section
from corpus.firmware.macho import EXECUTE, READ, WRITE

PTR_64_KERNEL_CACHE, PTR_ARM64E_FIRMWARE = 8, 10
START_NONE = 0xFFFF
FIRMWARE_PAGE, KERNEL_PAGE = 0x1000, 0x4000

KERNEL_PROTECTIONS = {
    "__TEXT": READ,
    "__DATA_CONST": READ | WRITE,
    "__TEXT_EXEC": READ | EXECUTE,
    "__DATA": READ | WRITE,
}
ENTRIES = {
    "kernel": ("com.apple.kernel", macho.MH_EXECUTE),
    "kext": ("com.example.driver.ToyH11ANEInterface", macho.MH_KEXT_BUNDLE),
}


def im4p(tag: str, payload: bytes, *, compressed: bool = False) -> bytes:
    body = b"".join(_der(0x16, text.encode()) for text in ("IM4P", tag, "synthetic"))
    if not compressed:
        return _der(0x30, body + _der(0x04, payload))
    size = len(payload).to_bytes(len(payload).bit_length() // 8 + 1)
    compression = _der(0x30, _der(0x02, b"\1") + _der(0x02, size))
    return _der(0x30, body + _der(0x04, lzfse.compress(payload)) + compression)


def preload(linked: Linked, base: int) -> bytes:
    """An MH_PRELOAD file. Its header takes a page that no segment maps."""
    memory = macho.flatten(linked.sections, base, FIRMWARE_PAGE)
    _chain(memory, base, linked.pointers, PTR_ARM64E_FIRMWARE)
    starts = _named(linked, "__TEXT.__chain_starts")[0].address - base
    struct.pack_into("<3I", memory, starts, PTR_ARM64E_FIRMWARE, 1, linked.pointers[0].slot - base)
    commands = []
    for name, protection in (("__TEXT", READ | EXECUTE), ("__DATA", READ | WRITE)):
        sections = _named(linked, f"{name}.")
        pages = macho.pages(sections, FIRMWARE_PAGE)
        file = range(FIRMWARE_PAGE + pages.start - base, FIRMWARE_PAGE + min(pages.stop - base, len(memory)))
        commands.append(macho.segment(name, pages, file, protection, sections))
    symtab, symbols = macho.symbol_table(linked.symbols, linked.sections, FIRMWARE_PAGE + len(memory))
    header = macho.header(macho.MH_PRELOAD, [*commands, symtab, macho.thread(base)])
    return header.ljust(FIRMWARE_PAGE, b"\0") + memory + symbols


def fileset(linked: Linked, base: int) -> bytes:
    """A kernel collection. Its entries share its segments and its fixups, and count offsets from its start."""
    memory = macho.flatten(linked.sections, base, KERNEL_PAGE)
    linkedit = range(base + len(memory), base + len(memory) + KERNEL_PAGE)

    def segment(name: str, pages: range, sections: list[Section]) -> bytes:
        file = range(pages.start - base, pages.stop - base)
        return macho.segment(name, pages, file, KERNEL_PROTECTIONS.get(name, READ), sections)

    shared = {"__TEXT": range(base, base + KERNEL_PAGE)}
    for name in KERNEL_PROTECTIONS:
        pages = macho.pages(_named(linked, f".{name}."), KERNEL_PAGE)
        shared["__PRELINK_TEXT" if name == "__TEXT" else name] = pages
    shared["__LINKEDIT"] = linkedit
    commands = [segment(name, pages, []) for name, pages in shared.items()]
    tables = _kernel_fixups(memory, base, linked.pointers, list(shared.values()))
    commands.append(macho.command(macho.LC_DYLD_CHAINED_FIXUPS, struct.pack("<2I", len(memory), len(tables))))

    for entry, (identifier, file_type) in ENTRIES.items():
        groups = {name: _named(linked, f"{entry}.{name}.") for name in KERNEL_PROTECTIONS}
        own = [segment(name, macho.pages(sections, KERNEL_PAGE), sections) for name, sections in groups.items()]
        symtab, symbols = macho.symbol_table(linked.symbols, _named(linked, f"{entry}."), len(memory) + len(tables))
        tables += symbols
        header = macho.header(file_type, [*own, segment("__LINKEDIT", linkedit, []), symtab])
        offset = macho.pages(groups["__TEXT"], KERNEL_PAGE).start - base
        memory[offset : offset + len(header)] = header
        body = struct.pack("<2Q2I", base + offset, offset, 32, 0) + identifier.encode() + b"\0"
        commands.append(macho.command(macho.LC_FILESET_ENTRY, body))

    header = macho.header(macho.MH_FILESET, commands)
    return header + memory[len(header) :] + tables.ljust(len(linkedit), b"\0")


def _kernel_fixups(memory: bytearray, base: int, pointers: list[Pointer], segments: list[range]) -> bytes:
    """Chains the pointers of each page, and gives the payload of LC_DYLD_CHAINED_FIXUPS."""
    first_in_page = {}
    for page, group in groupby(pointers, lambda pointer: pointer.slot // KERNEL_PAGE * KERNEL_PAGE):
        chain = list(group)
        _chain(memory, base, chain, PTR_64_KERNEL_CACHE)
        first_in_page[page] = chain[0].slot - page
    offsets, pool = [], b""
    for pages in segments:
        starts = [first_in_page.get(page, START_NONE) for page in pages[::KERNEL_PAGE]]
        if set(starts) == {START_NONE}:
            offsets.append(0)
            continue
        offsets.append(4 + 4 * len(segments) + len(pool))
        size = macho.align(22 + 2 * len(starts), 8)
        fields = (size, KERNEL_PAGE, PTR_64_KERNEL_CACHE, pages.start - base, 0, len(starts), *starts)
        pool += struct.pack(f"<IHHQIH{len(starts)}H", *fields).ljust(size, b"\0")
    image = struct.pack(f"<{1 + len(offsets)}I", len(offsets), *offsets) + pool
    end = macho.align(28 + len(image), 8)
    return (struct.pack("<7I", 0, 28, end, end, 0, 1, 0) + image).ljust(end, b"\0")


def _chain(memory: bytearray, base: int, pointers: list[Pointer], pointer_format: int) -> None:
    for pointer, following in zip_longest(pointers, pointers[1:]):
        step = (following.slot - pointer.slot) // 4 if following else 0
        assert step < 1 << (12 if pointer_format == PTR_64_KERNEL_CACHE else 11)
        if pointer.signing is not None:
            word = 1 << 63 | pointer.signing << 32 | pointer.target - base
        else:
            word = pointer.target if pointer_format == PTR_ARM64E_FIRMWARE else pointer.target - base
        struct.pack_into("<Q", memory, pointer.slot - base, word | step << 51)


def _named(linked: Linked, part: str) -> list[Section]:
    return [section for section in linked.sections if part in section.name]


def _der(tag: int, body: bytes) -> bytes:
    if len(body) < 0x80:
        return bytes([tag, len(body)]) + body
    length = len(body).to_bytes((len(body).bit_length() + 7) // 8)
    return bytes([tag, 0x80 | len(length)]) + length + body
