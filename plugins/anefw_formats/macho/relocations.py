"""The relocations of arm64 objects, and of kexts and firmware from before chained fixups (mach-o/arm64/reloc.h)."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from anefw import FormatError
from anefw.arm64 import decode
from anefw.isa import signed
from anefw_formats.arm64_relocations import RULES, Rule
from anefw_formats.macho.file import CPU_ARM64, LoadCommand, MachOFile
from anefw_formats.macho.memory import Memory
from anefw_formats.macho.pointers import Fixup
from anefw_formats.macho.symbols import TableEntry
from anefw_formats.reader import Reader

Kind = IntEnum(
    "Kind",
    "UNSIGNED SUBTRACTOR BRANCH26 PAGE21 PAGEOFF12 GOT_LOAD_PAGE21 GOT_LOAD_PAGEOFF12 POINTER_TO_GOT "
    "TLVP_LOAD_PAGE21 TLVP_LOAD_PAGEOFF12 ADDEND AUTHENTICATED_POINTER",
    start=0,
)
_INSTRUCTION_RULES: dict[int, Rule] = {
    Kind.BRANCH26: RULES["CALL26"],
    Kind.PAGE21: RULES["ADR_PREL_PG_HI21"],
    Kind.GOT_LOAD_PAGE21: RULES["ADR_GOT_PAGE"],
    Kind.GOT_LOAD_PAGEOFF12: RULES["LD64_GOT_LO12_NC"],
}


class _Relocation(NamedTuple):
    address: int
    kind: int
    size: int
    relative: bool
    external: bool
    number: int
    """A symbol's if it is external, or else a section's. In an ADDEND, the addend."""
    file_offset: int


def relocate(file: MachOFile, symbols: Sequence[TableEntry], memory: Memory) -> None:
    for table, count, origin in _tables(file):
        if file.cpu != CPU_ARM64:
            memory.unapplied["relocation for another CPU"] += count
            continue
        extra = 0  # What an ADDEND or a SUBTRACTOR adds to the relocation after it.
        subtracting = False
        for relocation in _read(table, count, origin):
            if relocation.kind == Kind.ADDEND:
                extra = signed(relocation.number, 24)
            elif relocation.kind == Kind.SUBTRACTOR:
                extra, subtracting = -_symbol_address(relocation, symbols, memory), True
            else:
                if not _apply(relocation, _symbol_address(relocation, symbols, memory) + extra, subtracting, memory):
                    name = Kind(relocation.kind).name if relocation.kind < len(Kind) else relocation.kind
                    memory.unapplied[f"ARM64_RELOC_{name}"] += 1
                extra, subtracting = 0, False


def _tables(file: MachOFile) -> Iterator[tuple[Reader, int, int]]:
    """Each table with its length, and the address that its entries count from."""
    tables = [(s.relocations_at, s.relocations, s.address) for s in file.sections if s.is_mapped]
    for command in file.commands(LoadCommand.DYSYMTAB):
        command.take(56)
        # On arm64, they count from the first segment that is mapped.
        origin = next((segment.address for segment in file.segments if segment.is_mapped), 0)
        tables += [(offset, count, origin) for offset, count in command.records("<II", 2)]
    for offset, count, origin in tables:
        if count:
            yield file.whole.part(offset, 8 * count, "a table of relocations"), count, origin


def _read(table: Reader, count: int, origin: int) -> Iterator[_Relocation]:
    for index, (offset, word) in enumerate(table.records("<iI", count)):
        size, relative, external = 1 << (word >> 25 & 3), bool(word >> 24 & 1), bool(word >> 27 & 1)
        at = table.start + 8 * index
        yield _Relocation(origin + offset, word >> 28, size, relative, external, word & 0xFFFFFF, at)


def _symbol_address(relocation: _Relocation, symbols: Sequence[TableEntry], memory: Memory) -> int:
    """Zero for a local relocation: its target is in place already."""
    if not relocation.external:
        return 0
    if relocation.number >= len(symbols):
        raise FormatError(f"a relocation names symbol {relocation.number} of {len(symbols)}", relocation.file_offset)
    symbol = symbols[relocation.number]
    return symbol.value if symbol.is_defined else memory.address_of(symbol.name)


def _apply(relocation: _Relocation, target: int, subtracting: bool, memory: Memory) -> bool:
    address, kind, size = relocation.address, relocation.kind, relocation.size
    if (place := memory.view(address, size)) is None:
        raise FormatError(f"a relocation patches {address:#x}, which no section stores", relocation.file_offset)
    stored = int.from_bytes(place, "little")
    if kind == Kind.AUTHENTICATED_POINTER:
        memory.fix(Fixup(address, target + signed(stored, 32)))
    elif kind == Kind.UNSIGNED and size == 8 and not subtracting:
        memory.fix(Fixup(address, target + stored))
    elif kind in (Kind.UNSIGNED, Kind.POINTER_TO_GOT):
        value = target + stored if kind == Kind.UNSIGNED else memory.got_slot(target) - address * relocation.relative
        place[:] = (value % 256**size).to_bytes(size, "little")
    else:
        rule = _page_offset_rule(stored) if kind == Kind.PAGEOFF12 else _INSTRUCTION_RULES.get(kind)
        if rule is None or size != rule.size or not relocation.external:
            return False
        return rule.apply(place, 0, memory.got_slot(target) if rule.through_got else target, address)
    return True


def _page_offset_rule(word: int) -> Rule:
    """Unlike ELF, Mach-O leaves it to the instruction to say how its offset is scaled."""
    scale = decode(word).offset_scale
    return RULES[f"LDST{8 * scale}_ABS_LO12_NC" if scale else "ADD_ABS_LO12_NC"]
