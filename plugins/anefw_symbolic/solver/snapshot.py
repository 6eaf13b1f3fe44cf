"""The machine as it is about to call a dispatcher."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from copy import copy

from anefw import Boot, BootMemory, CodeImage

NULL_REACH = 0x1000
"""An address below this comes from a null pointer."""


class Snapshot:
    def __init__(self, image: CodeImage, boot: Boot, memory: Sequence[BootMemory]) -> None:
        self.image, self.message = image, boot.message
        self.has_called = boot.stop == "dispatcher"
        """Whether the firmware called the dispatcher itself, so that the registers are its own."""
        self.registers = dict(boot.register_values)
        own = [row for row in memory if row.dispatcher == boot.dispatcher]
        self._ram = [range(row.address, row.address + row.size) for row in own if row.kind == "ram"]
        self.fresh = next(range(row.address, row.address + row.size) for row in own if row.kind == "fresh")
        self._mappings = [row for row in own if row.kind == "mapped"]
        self._changed = sorted((row for row in own if row.kind == "changed"), key=lambda row: row.address)
        self._starts = [row.address for row in self._changed]
        self._effects: Mapping[int, int] = {}

    def after(self, effects: Mapping[int, int]) -> Snapshot:
        """The same machine, once other commands have written these bytes."""
        later = copy(self)
        later._effects = effects
        return later

    def physical(self, address: int) -> int:
        for mapping in self._mappings:
            if 0 <= address - mapping.address < mapping.size:
                return address - mapping.address + (mapping.physical or 0)
        return address

    def is_ram(self, address: int) -> bool:
        return any(address in span for span in self._ram)

    def is_pointer(self, value: int) -> bool:
        """An image that starts at 0 makes every small number an address, so those count as numbers."""
        return value >= NULL_REACH and self.is_ram(self.physical(value))

    def is_constant(self, address: int) -> bool:
        section = self.image.section_at(address)
        return section is not None and not section.writable

    def is_written(self, address: int) -> bool:
        return self._written(address) is not None

    def read(self, address: int, width: int) -> int:
        held = (self._written(at) for at in range(address, address + width))
        data = (self.image.read_integer(at, 1) or 0 if byte is None else byte for at, byte in enumerate(held, address))
        return int.from_bytes(bytes(data), "little")

    def _written(self, address: int) -> int | None:
        if address in self._effects:
            return self._effects[address]
        row = self._changed[after - 1] if (after := bisect_right(self._starts, address)) else None
        return row.data[address - row.address] if row and address < row.address + row.size else None
