"""The machine as it is about to call a dispatcher."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from copy import copy

from anefw import Boot, BootMemory, CodeImage, Symbol

NULL_REACH = 0x1000
"""An address below this comes from a null pointer."""
_STACK_REACH = 0x4000
"""What lies this near below the stack pointer is gone when the command returns."""
_SPACING = 1 << 32
"""Between fresh pointers. They are numbered, and the emulator uses the numbers below the next two."""
_FIRST_SOLVER_POINTER = 1 << 12
_FIRST_HOST_BUFFER = 1 << 14


class Snapshot:
    def __init__(self, image: CodeImage, boot: Boot, memory: Sequence[BootMemory], inbox: int | None = None) -> None:
        """`inbox` is the address of the global, or of the ring, in which the dispatcher has its messages."""
        self.image = image
        self.message = boot.message
        self.registers = dict(boot.register_values)
        own = [row for row in memory if row.dispatcher == boot.dispatcher]
        self._ram = [range(row.address, row.address + row.size) for row in own if row.kind == "ram"]
        self.fresh = next(range(row.address, row.address + row.size) for row in own if row.kind == "fresh")
        self._mappings = [row for row in own if row.kind == "mapped"]
        self._changed = sorted((row for row in own if row.kind == "changed"), key=lambda row: row.address)
        self._starts = [row.address for row in self._changed]
        self._effects: Mapping[int, int] = {}
        variables = (symbol for symbol in image.symbols if symbol.kind == "data")
        self._variables = sorted(variables, key=lambda symbol: (symbol.address, symbol.size, symbol.name))
        self.stack_pointer = self.physical(self.registers["sp"])
        self._stack_reach = _STACK_REACH
        if inbox is not None and (distance := self.stack_pointer - self.physical(inbox)) > 0:
            # With no symbols, nothing shows where the globals end and the stack begins. Each gets half the room.
            has_symbol = self.variable_at(self.physical(inbox)) is not None
            self._stack_reach = _STACK_REACH if has_symbol else min(_STACK_REACH, distance // 2)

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

    def virtual(self, physical: int) -> int:
        for mapping in self._mappings:
            if 0 <= (offset := physical - (mapping.physical or 0)) < mapping.size:
                return mapping.address + offset
        return physical

    def solver_pointer(self, number: int) -> int:
        """A fresh pointer that is known only within one run of a command."""
        return self.fresh.start + _SPACING // 2 + (_FIRST_SOLVER_POINTER + number) * _SPACING

    def host_buffer(self, number: int) -> int:
        """A fresh pointer that one command leaves for another."""
        return self.fresh.start + _SPACING // 2 + (_FIRST_HOST_BUFFER + number) * _SPACING

    def variable_at(self, address: int) -> Symbol | None:
        after = bisect_right(self._variables, address, key=lambda symbol: symbol.address)
        symbol = self._variables[after - 1] if after else None
        return symbol if symbol and address - symbol.address < max(symbol.size, 1) else None

    def is_own_stack(self, address: int) -> bool:
        """Whether it is in the frame of the dispatcher or of something that it calls."""
        variable = self.variable_at(address)
        is_other_variable = variable and variable.size and variable != self.variable_at(self.stack_pointer - 1)
        return 0 < self.stack_pointer - address <= self._stack_reach and not is_other_variable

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
