"""The right answers for the samples, read from the tables in their C source."""

import re
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from corpus.firmware.linked import SOURCES, zig

ID_OFFSET, ID_SIZE = 4, 2

Place = TypeVar("Place")


class Read(NamedTuple):
    offset: int
    size: int
    stride: int = 0


class Command(NamedTuple):
    id: int
    handler: str
    reads: frozenset[Read]


class Register(NamedTuple):
    address: int
    """In the kext, the offset from the engine's base."""
    counts: tuple[int, ...]
    strides: tuple[int, ...]


class Method(NamedTuple):
    handler: str
    scalars_in: int
    bytes_in: int
    scalars_out: int
    bytes_out: int


class Changes(NamedTuple, Generic[Place]):
    added: dict[str, Place]
    removed: dict[str, Place]
    moved: dict[str, tuple[Place, Place]]


def commands(chip: int) -> dict[str, Command]:
    rows = _rows("commands.def", "COMMAND", f"-DCHIP={chip}")
    return {f"CSNE_CMD_{name}": Command(int(number, 0), handler, _reads(handler)) for name, number, handler in rows}


def registers(chip: int, *, kext: bool = False) -> dict[str, Register]:
    blocks = dict(re.findall(r"#define (\w+) (0x\w+)", (SOURCES / "common.h").read_text()))
    found = {}
    for name, block, *numbers in _rows("registers.def", "REGISTER", f"-DCHIP={chip}", "-DKEXT" if kext else "-UKEXT"):
        offset, *indexes = (int(number, 0) for number in numbers)
        base = 0 if kext else int(blocks[block], 0)
        found[name] = Register(base + offset, tuple(indexes[::2]), tuple(indexes[1::2]))
    return found


def methods() -> dict[str, list[Method]]:
    """Each of the kext's tables, by its symbol. A method's position is its selector."""
    return {
        table: [
            Method(name, *(int(size, 0) for size in sizes)) for name, *sizes in _rows("methods.def", "METHOD", flag)
        ]
        for table, flag in (("client_methods", "-UDIRECT_PATH"), ("direct_methods", "-DDIRECT_PATH"))
    }


def controller_commands() -> dict[int, tuple[str, bool]]:
    """Of the C++ firmware: each id's name, and whether it is only acknowledged."""
    kinds = ("COMMAND", "ACKNOWLEDGED")
    rows = ((kind, row) for kind in kinds for row in _rows("controller.def", kind))
    return {int(number, 0): (f"CSNE_CMD_{name}", kind == "ACKNOWLEDGED") for kind, (number, name) in rows}


def controller_registers() -> dict[str, int]:
    return {name: int(address, 0) for name, address in _rows("controller.def", "REGISTER")}


def command_changes() -> Changes[int]:
    """The ids that differ from chip 1 to chip 2."""
    return _changes(*({name: command.id for name, command in commands(chip).items()} for chip in (1, 2)))


def register_changes(*, kext: bool = False) -> Changes[Register]:
    return _changes(registers(1, kext=kext), registers(2, kext=kext))


def _changes(old: dict[str, Place], new: dict[str, Place]) -> Changes[Place]:
    return Changes(
        {name: new[name] for name in new if name not in old},
        {name: old[name] for name in old if name not in new},
        {name: (old[name], new[name]) for name in old if name in new and old[name] != new[name]},
    )


@cache
def _rows(file: str, macro: str, *options: str) -> list[list[str]]:
    text = zig("clang", "-E", "-P", "-x", "c", *options, file)
    return [row.split(", ") for row in re.findall(rf"^{macro}\((.*)\)", text, re.MULTILINE)]


def _reads(handler: str) -> frozenset[Read]:
    body = (SOURCES / "handlers.h").read_text().partition(f"HANDLER({handler})")[2].partition("HANDLER(")[0]
    uses = re.findall(r"(?:FIELD|ELEMENT)\((?:volatile )?u(\d+), (\w+)(?:, (\d+))?", body)
    return frozenset(Read(int(offset, 0), int(bits) // 8, int(stride or 0)) for bits, offset, stride in uses)
