"""What a Mach-O file says of its symbols, its functions and its entry."""

from collections.abc import Iterator
from typing import NamedTuple

from anefw_formats.macho.file import CPU_ARM64, CPU_X86_64, LoadCommand, MachOFile

_DEBUGGING, _KIND, _EXTERNAL = 0xE0, 0x0E, 0x01
_ABSOLUTE, _IN_SECTION = 0x02, 0x0E
# By CPU and flavour of thread state: how many 64-bit registers come before the program counter.
_PROGRAM_COUNTERS = {(CPU_ARM64, 6): 32, (CPU_X86_64, 4): 16}


class TableEntry(NamedTuple):
    name: str
    type: int
    value: int

    @property
    def in_section(self) -> bool:
        return self.type & (_DEBUGGING | _KIND) == _IN_SECTION

    @property
    def is_defined(self) -> bool:
        return self.type & (_DEBUGGING | _KIND) in (_IN_SECTION, _ABSOLUTE)

    @property
    def is_external(self) -> bool:
        return bool(self.type & _EXTERNAL)

    @property
    def is_label(self) -> bool:
        """Whether the assembler made it up, as it does `ltmp0` and `l_.str`."""
        return not self.is_external and self.name.startswith(("ltmp", "l_", "L", "lCPI", "lJTI", "l."))


def read_symbols(file: MachOFile) -> Iterator[TableEntry]:
    for command in file.commands(LoadCommand.SYMTAB):
        table_at, count, names_at, names_size = command.unpack("<4I")
        names = file.whole.part(names_at, names_size, "the table of symbol names")
        table = file.whole.part(table_at, None, "the symbol table")
        for name_at, kind, value in table.records("<IB3xQ" if file.is_64_bit else "<IB3xI", count):
            yield TableEntry(names.text_at(name_at) if name_at else "", kind, value)


def source_name(name: str) -> str:
    """Without the underscore that the compiler puts first, so that it reads as in the source and in ELF."""
    return name.removeprefix("_")


def read_function_starts(file: MachOFile) -> Iterator[int]:
    table, address = file.linked_data(LoadCommand.FUNCTION_STARTS, "the table of function starts"), file.base
    while table and table.remaining:
        distance = table.leb128()
        # Zero ends the table, but for a function at the very start of firmware, which has no header before it.
        if not distance and table.position > table.start + 1:
            return
        address = (address + distance) % 2**64
        yield address


def read_entry(file: MachOFile) -> int | None:
    for command in file.commands(LoadCommand.MAIN):
        return int(file.base + command.unpack("<Q")[0]) % 2**64
    for command in file.commands(LoadCommand.UNIXTHREAD, LoadCommand.THREAD):
        flavour, _ = command.unpack("<II")
        if before := _PROGRAM_COUNTERS.get((file.cpu, flavour)):
            return int(command.unpack(f"<{8 * before}xQ")[0])
    return None
