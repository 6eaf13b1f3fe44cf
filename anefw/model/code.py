"""Machine code as one flat, relocated image, whatever file format it came in."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from anefw.model.findings import Lint
from anefw.model.images import Image
from anefw.model.notes import Notes
from anefw.text import demangled

ARM64 = "arm64"
NOT_ARM64 = "not-arm64"
"""The lint that code for any other processor has."""
RAW_IMAGE_MARGIN = 16 << 20
"""Bytes beside an image that count as its own: a raw image does not say where its bss, heap and stacks lie."""


@dataclass(frozen=True, kw_only=True)
class Section:
    """A range of memory. `data` has its relocations applied, and the rest of `size` reads as zero."""

    name: str
    address: int
    size: int
    data: bytes = field(repr=False)
    file_offset: int | None = None
    executable: bool = False
    writable: bool = False
    """Whether it can change once the image is running. A table that only the loader fills cannot."""

    @property
    def end(self) -> int:
        return self.address + self.size


@dataclass(frozen=True, kw_only=True)
class Symbol:
    """A name that the file gives to an address. A size of 0 is unknown."""

    name: str
    address: int
    size: int = 0
    kind: Literal["function", "data"]

    @property
    def demangled(self) -> str:
        """The name as C++ source has it, with its class and parameters. Any other name is left as it is."""
        return demangled(self.name)


@dataclass(frozen=True, kw_only=True)
class CodeImage(Image):
    """A driver or firmware, as it lies in memory once loaded.

    An image with `background` set came along with what the user wanted, as most kexts of a kernel collection do.
    A costly analyzer passes it over, unless an option of its own says otherwise.
    """

    kind = "code"

    architecture: str
    sections: tuple[Section, ...]
    symbols: tuple[Symbol, ...] = ()
    imports: Mapping[int, str] = field(default_factory=dict)
    """The names of what other images supply: by an address outside all sections, and by that of any stub for it."""
    stubs: Mapping[int, int] = field(default_factory=dict)
    """Where each of the linker's stubs jumps to."""
    function_starts: tuple[int, ...] = ()
    """The functions that a table in the file lists, without names."""
    entry: int | None = None
    pointer_slots: tuple[int, ...] | None = None
    """The addresses that relocations filled with a 64-bit pointer, or None if the file does not say."""
    background: bool = False
    linked_in: str | None = None
    """For a part of a collection, whose own bytes do not settle its pointers: what tells it from all other parts."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """What else the format says, for `describe`."""
    is_hosted: bool = False
    """Whether it is a program or a library that runs in a process, and not a kernel, a driver or firmware."""
    is_module: bool = False
    """Whether a running kernel loads it, as a Linux module or a kext. It reaches a device only through a mapping."""
    notes: Notes = field(default_factory=Notes)
    """What the user knows of it. They are no part of its id, and an analyzer gets only their `facts`."""

    def __post_init__(self) -> None:
        if self.architecture != ARM64 and all(lint.rule != NOT_ARM64 for lint in self.lints):
            message = f"it is {self.architecture}, not arm64: only its sections, symbols and strings are listed"
            object.__setattr__(self, "lints", (*self.lints, Lint(rule=NOT_ARM64, location="code", message=message)))

    @property
    def base(self) -> int:
        return self._starts[0] if self.sections else 0

    def section_at(self, address: int) -> Section | None:
        index = bisect_right(self._starts, address) - 1
        return self._by_address[index] if index >= 0 and address < self._by_address[index].end else None

    def read(self, address: int, size: int) -> bytes | None:
        """The bytes at an address, or None unless one section holds them all."""
        section = self.section_at(address)
        if section is None or address + size > section.end:
            return None
        start = address - section.address
        return section.data[start : start + size].ljust(size, b"\0")

    def read_integer(self, address: int, size: int) -> int | None:
        data = self.read(address, size)
        return None if data is None else int.from_bytes(data, "little")

    @cached_property
    def pointers(self) -> Mapping[int, int]:
        """Each slot that points into the image, with its target. Without relocations this is a guess."""
        slots = self.pointer_slots
        if slots is None:
            slots = tuple(
                slot
                for section in self.sections
                for slot in range(section.address + -section.address % 8, section.address + len(section.data), 8)
            )
        targets = ((slot, self.read_integer(slot, 8)) for slot in slots)
        return {slot: target for slot, target in targets if target and self.section_at(target)}

    def identity(self) -> tuple[object, ...]:
        return (self.base,) if self.linked_in is None else (self.base, self.linked_in)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "architecture": self.architecture,
            "base": hex(self.base),
            "entry": None if self.entry is None else hex(self.entry),
            "symbols": len(self.symbols),
            "imports": len(set(self.imports.values())),
            **self.details,
            "sections": [
                {
                    "name": section.name,
                    "address": hex(section.address),
                    "size": section.size,
                    "file_offset": section.file_offset,
                    "access": "r" + ("w" if section.writable else "") + ("x" if section.executable else ""),
                }
                for section in self.sections
            ],
        }

    @cached_property
    def _by_address(self) -> list[Section]:
        return sorted(self.sections, key=lambda section: (section.address, section.size))

    @cached_property
    def _starts(self) -> list[int]:
        return [section.address for section in self._by_address]
