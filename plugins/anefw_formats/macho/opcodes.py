"""The byte code that listed rebases and binds before chained fixups did."""

from collections.abc import Iterator
from enum import IntEnum

from anefw import FormatError
from anefw_formats.macho.chains import Start, walk
from anefw_formats.macho.file import LoadCommand, MachOFile
from anefw_formats.macho.pointers import ARM64E, Fixup, Origins
from anefw_formats.reader import Reader

Rebase = IntEnum("Rebase", "DONE TYPE SEGMENT ADD ADD_SCALED DO_FEW DO_MANY DO_AND_ADD DO_SKIPPING", start=0)
Bind = IntEnum(
    "Bind",
    "DONE LIBRARY FAR_LIBRARY SPECIAL_LIBRARY SYMBOL TYPE ADDEND SEGMENT ADD "
    "DO DO_AND_ADD DO_AND_ADD_SCALED DO_SKIPPING THREADED",
    start=0,
)
_POINTER = 8
_START_THREADS, _APPLY_THREAD = 0, 1


def opcode_fixups(file: MachOFile) -> Iterator[Fixup]:
    """A later one replaces an earlier: a lazy pointer is first rebased to the code that would bind it."""
    for command in file.commands(LoadCommand.DYLD_INFO):
        rebases, binds, weak_binds, lazy_binds = (
            file.whole.part(offset, size, "a table of rebases or binds") for offset, size in command.records("<II", 4)
        )
        yield from _rebases(_Cursor(file, rebases))
        yield from _binds(_Cursor(file, binds))
        yield from _binds(_Cursor(file, lazy_binds), lazy=True)
        yield from _binds(_Cursor(file, weak_binds))


class _Cursor:
    """A place in the byte code, and the address that it has reached."""

    def __init__(self, file: MachOFile, code: Reader) -> None:
        self.file, self.code, self.address = file, code, 0
        self._slots_left = len(file.data) // _POINTER

    def operations(self) -> Iterator[tuple[int, int]]:
        while self.code.remaining:
            yield divmod(self.code.take(1)[0], 16)

    def enter_segment(self, index: int) -> None:
        if index >= len(self.file.segments):
            raise self.error(f"segment {index} does not exist")
        self.address = self.file.segments[index].address
        self.advance(self.code.leb128())

    def advance(self, distance: int) -> None:
        self.address = (self.address + distance) % 2**64

    def slots(self, count: int, skip: int = 0) -> Iterator[int]:
        self._slots_left -= count
        if self._slots_left < 0:
            raise self.error("there are more pointers to fix than the file has room for")
        for _ in range(count):
            yield self.address
            self.advance(_POINTER + skip)

    def error(self, cause: str) -> FormatError:
        return FormatError(f"in a table of rebases or binds, {cause}", self.code.position - 1)


def _rebases(cursor: _Cursor) -> Iterator[Fixup]:
    number = cursor.code.leb128
    for opcode, immediate in cursor.operations():
        count = skip = 0
        match opcode:
            case Rebase.DONE:
                return
            case Rebase.TYPE:
                pass
            case Rebase.SEGMENT:
                cursor.enter_segment(immediate)
            case Rebase.ADD:
                cursor.advance(number())
            case Rebase.ADD_SCALED:
                cursor.advance(immediate * _POINTER)
            case Rebase.DO_FEW:
                count = immediate
            case Rebase.DO_MANY:
                count = number()
            case Rebase.DO_AND_ADD:
                count, skip = 1, number()
            case Rebase.DO_SKIPPING:
                count, skip = number(), number()
            case _:
                raise cursor.error(f"opcode {opcode << 4:#x} does not exist")
        for address in cursor.slots(count, skip):
            yield Fixup(address, *cursor.file.at(address, _POINTER, "a rebased pointer").unpack("<Q"))


def _binds(cursor: _Cursor, *, lazy: bool = False) -> Iterator[Fixup]:
    number, symbol, addend = cursor.code.leb128, "", 0
    threaded_imports: list[tuple[str, int]] | None = None
    for opcode, immediate in cursor.operations():
        count = skip = 0
        match opcode:
            case Bind.DONE if lazy:
                addend = 0
            case Bind.DONE:
                return
            case Bind.LIBRARY | Bind.SPECIAL_LIBRARY | Bind.TYPE:
                pass
            case Bind.FAR_LIBRARY:
                number()
            case Bind.SYMBOL:
                symbol = cursor.code.text()
            case Bind.ADDEND:
                addend = number(is_signed=True)
            case Bind.SEGMENT:
                cursor.enter_segment(immediate)
            case Bind.ADD:
                cursor.advance(number())
            case Bind.DO if threaded_imports is not None:
                threaded_imports.append((symbol, addend))
            case Bind.DO:
                count = 1
            case Bind.DO_AND_ADD:
                count, skip = 1, number()
            case Bind.DO_AND_ADD_SCALED:
                count, skip = 1, immediate * _POINTER
            case Bind.DO_SKIPPING:
                count, skip = number(), number()
            case Bind.THREADED if immediate == _START_THREADS:
                number()
                threaded_imports = []
            case Bind.THREADED if immediate == _APPLY_THREAD:
                origins = Origins(cursor.file.base, (), threaded_imports or ())
                yield from walk(cursor.file, Start(cursor.address, ARM64E), origins)
            case _:
                raise cursor.error(f"opcode {opcode << 4 | immediate:#x} does not exist")
        yield from (Fixup(address, addend, symbol) for address in cursor.slots(count, skip))
