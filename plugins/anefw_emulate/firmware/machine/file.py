"""The machine file. A value in it is text, read once the addresses of buffers are known."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from anefw import AnefwError, UsageError
from anefw.document import DocumentError, Place, Problem, Table, Text


def _limit(node: Any) -> float:
    try:
        limit = int(node, 0) if node.lower().startswith("0x") else float(node)
    except (AttributeError, ValueError):
        limit = 0
    if not 0 < limit < 1 << 60:
        raise ValueError("a limit must be a number above 0, and below 2^60")
    return limit


def _table(node: Any) -> Table:
    if not isinstance(node, Table):
        raise ValueError("expected a mapping with `type` and `at`")
    return node


@dataclass(frozen=True, kw_only=True)
class RamEntry:
    at: int
    size: int
    place: Place


@dataclass(frozen=True, kw_only=True)
class BufferEntry:
    """Its contents are those of the keys that it has, in this order, then zeros."""

    at: int | None = None
    size: int = 0
    file: str | None = None
    hex: str = ""
    text: str = ""
    u8: tuple[str, ...] = ()
    u16: tuple[str, ...] = ()
    u32: tuple[str, ...] = ()
    u64: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ProgramEntry:
    file: str
    inputs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class StopEntry:
    instructions: Annotated[int, lambda node: math.ceil(_limit(node))] = 1_000_000_000
    seconds: Annotated[float, _limit] = 60.0
    output: str | None = None
    at: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MachineFile:
    ram: tuple[RamEntry, ...] = ()
    buffers: dict[str, BufferEntry] = field(default_factory=dict)
    programs: dict[str, ProgramEntry] = field(default_factory=dict)
    devices: tuple[Annotated[Table, _table], ...] = ()
    registers: dict[str, str] = field(default_factory=dict)
    memory: dict[str, str] = field(default_factory=dict)
    entry: str | None = None
    call: str | None = None
    arguments: tuple[str, ...] = ()
    stop: StopEntry = StopEntry()


def mistake(text: str, message: str) -> AnefwError:
    """An error about some text: with its line if a machine file holds it, and otherwise a misuse of the command."""
    return DocumentError([Problem(text.place, message)]) if isinstance(text, Text) else UsageError(message)


def file_for(name: str, text: str) -> Path:
    """The file for a buffer or a program. Only the command line can name one outside the machine file's folder."""
    path = Path(text)
    if isinstance(text, Text):
        folder, advice = text.place.path.resolve().parent, f"name it with --file {name}=PATH"
        try:
            path = (folder / path).resolve()
            is_inside, is_file = path.is_relative_to(folder), path.is_file()
        except (OSError, ValueError, RuntimeError):
            is_inside, is_file = True, False
        if not is_inside:
            raise mistake(text, f"{text} lies outside the machine file's folder; {advice}")
        if not is_file:
            raise mistake(text, f"there is no file {text} beside the machine file; {advice}")
    elif not path.is_file():
        raise UsageError(f"{text}: no such file")
    return path
