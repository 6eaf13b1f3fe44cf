"""The registers of one path. angr's own state would hold them too, at many times the cost of each access."""

from __future__ import annotations

import archinfo

from anefw_symbolic.solver.formulas import Formula, claripy, constant

REGISTER_SIZE = 8
"""Of a general register, in bytes."""

_ARCHITECTURE = archinfo.ArchAArch64()
_WHOLE = {
    offset: (register.vex_offset, register.size)
    for register in _ARCHITECTURE.register_list
    if register.vex_offset is not None
    for offset in range(register.vex_offset, register.vex_offset + register.size)
}
"""For each byte of VEX's state, the offset and size of the register that it is in."""


class SymbolicRegisters:
    """By name, or by VEX's offset. One that was never written is 0."""

    def __init__(self) -> None:
        self._values: dict[int, Formula] = {}

    def __getitem__(self, name: str) -> Formula:
        return self.read(*_ARCHITECTURE.registers[name])

    def __setitem__(self, name: str, value: Formula) -> None:
        self.write(_ARCHITECTURE.registers[name][0], value)

    def copy(self) -> SymbolicRegisters:
        other = SymbolicRegisters()
        other._values = dict(self._values)
        return other

    def read(self, offset: int, size: int) -> Formula:
        start, whole_size = _WHOLE.get(offset, (offset, size))
        value = self._values.get(start)
        if value is None:
            return constant(0, 8 * size)
        low = 8 * (offset - start)
        return value if size == whole_size else value[low + 8 * size - 1 : low]

    def write(self, offset: int, value: Formula) -> None:
        size = value.size() // 8
        start, whole_size = _WHOLE.get(offset, (offset, size))
        if size < whole_size:
            end = offset + size
            above = [self.read(end, start + whole_size - end)] if end < start + whole_size else []
            below = [self.read(start, offset - start)] if offset > start else []
            value = claripy.Concat(*above, value, *below)
        self._values[start] = value
