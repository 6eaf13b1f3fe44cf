"""Make a large kernel collection: the corpus's kernel and kext, and then copies of a real library as further kexts.

Each copy keeps the library's code, strings, pointers and symbols, so it costs what a real entry of its size would.
"""

import struct
import sys
from pathlib import Path

import anefw
from anefw import CodeImage, Container, Source

sys.path.insert(0, str(Path(__file__).parents[1]))

from corpus.firmware import macho, wrapping
from corpus.firmware.linked import Pointer, Section, Symbol
from corpus.firmware.macho import EXECUTE, READ, WRITE
from corpus.firmware.samples import COLLECTION_BASE as BASE
from corpus.firmware.wrapping import KERNEL_PAGE

CORPUS_COLLECTION = Path(__file__).parents[1] / "corpus" / "firmware" / "toy1_kernelcache_O2.im4p"
# The sections of an ELF library that a kext has too: their segment, name and protection there.
_KEPT = {
    ".text": ("__TEXT_EXEC", "__text", READ | EXECUTE),
    ".rodata": ("__TEXT", "__cstring", READ),
    ".eh_frame": ("__TEXT", "__eh_frame", READ),
    ".gcc_except_table": ("__TEXT", "__gcc_except_tab", READ),
    ".data.rel.ro": ("__DATA_CONST", "__const", READ | WRITE),
    ".got": ("__DATA_CONST", "__got", READ | WRITE),
    ".data": ("__DATA", "__data", READ | WRITE),
}
_HEADER_SIZE = 32


def small_collection() -> bytes:
    """The corpus's, unwrapped. Beside the kext it has a kernel of three functions."""
    wrapper = anefw.load(CORPUS_COLLECTION)
    assert isinstance(wrapper, Container)
    return wrapper.members[0].read()


def make_collection(path: Path, library: Path, size: int) -> None:
    """The kext keeps its bytes and its addresses, so it must give the same findings as in the small collection."""
    path.write_bytes(small_collection())
    if path.stat().st_size >= size:
        return
    memory = bytearray(path.read_bytes())
    entries, pointers = _entries(memory), _pointers(path)
    image = anefw.load(library)
    assert isinstance(image, CodeImage)
    while len(memory) < size:
        entries.append(_entry(f"com.example.driver.Other{len(entries)}", len(memory)))
        pointers += _append(memory, image)
    first_page, rest = range(BASE, BASE + KERNEL_PAGE), range(BASE + KERNEL_PAGE, BASE + len(memory))
    fixups = wrapping._kernel_fixups(memory, BASE, sorted(pointers), [first_page, rest])
    commands = [
        _segment("__TEXT", first_page, READ, []),
        _segment("__PRELINK_TEXT", rest, READ, []),
        macho.command(macho.LC_DYLD_CHAINED_FIXUPS, struct.pack("<2I", len(memory), len(fixups))),
    ]
    header = macho.header(macho.MH_FILESET, commands + entries)
    if len(header) > KERNEL_PAGE:
        raise SystemExit(f"{library} is too small: the header has no room for {len(entries)} entries")
    memory[:KERNEL_PAGE] = header.ljust(KERNEL_PAGE, b"\0")
    path.write_bytes(memory + fixups)


def _entries(collection: bytearray) -> list[bytes]:
    """Its commands that name an entry."""
    (count,) = struct.unpack_from("<I", collection, 16)
    entries, at = [], _HEADER_SIZE
    for _ in range(count):
        kind, length = struct.unpack_from("<2I", collection, at)
        if kind == macho.LC_FILESET_ENTRY:
            entries.append(bytes(collection[at : at + length]))
        at += length
    return entries


def _pointers(path: Path) -> list[Pointer]:
    collection = anefw.load(path)
    assert isinstance(collection, Container)
    pointers = []
    for member in collection.members:
        assert member.load
        image = member.load(Source(member.name, member.read()))
        assert isinstance(image, CodeImage)
        pointers += [Pointer(slot, image.read_integer(slot, 8) or 0, None) for slot in image.pointer_slots or ()]
    return pointers


def _entry(name: str, offset: int) -> bytes:
    return macho.command(
        macho.LC_FILESET_ENTRY, struct.pack("<2Q2I", BASE + offset, offset, 32, 0) + f"{name}\0".encode()
    )


def _append(memory: bytearray, image: CodeImage) -> list[Pointer]:
    """Add a page for a header, the sections as far apart as the code expects them, and the symbols."""
    start = len(memory)
    kept = [section for section in image.sections if section.name in _KEPT]
    slide = BASE + start + KERNEL_PAGE - kept[0].address // KERNEL_PAGE * KERNEL_PAGE
    memory += bytes(macho.align(kept[-1].end + slide - BASE, KERNEL_PAGE) - start)
    sections, commands = [], []
    for section in kept:
        segment, name, protection = _KEPT[section.name]
        address = section.address + slide
        memory[address - BASE : address - BASE + section.size] = section.data
        sections.append(Section(name, address, section.size, section.data))
        commands.append(_segment(segment, range(address, address + section.size), protection, sections[-1:]))
    symbols = [Symbol(one.name, one.address + slide, one.size, one.kind == "function") for one in image.symbols]
    command, table = macho.symbol_table(symbols, sections, len(memory))
    memory += table.ljust(macho.align(len(table), KERNEL_PAGE), b"\0")
    header = macho.header(macho.MH_KEXT_BUNDLE, [*commands, command])
    memory[start : start + len(header)] = header
    inside = range(kept[0].address, kept[-1].end)
    own = ((slot, target) for slot, target in image.pointers.items() if slot in inside and target in inside)
    return [Pointer(slot + slide, target + slide, None) for slot, target in own if image.section_at(slot) in kept]


def _segment(name: str, memory: range, protection: int, sections: list[Section]) -> bytes:
    return macho.segment(name, memory, range(memory.start - BASE, memory.stop - BASE), protection, sections)
