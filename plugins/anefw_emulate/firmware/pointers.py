"""Follow the analyses' pointer paths in a machine that is about to call a function."""

from collections.abc import Mapping

from anefw.arm64 import SP
from anefw.code import Location, PointerPath
from anefw_emulate.firmware.machine.emulator import Emulator


class Pointers:
    def __init__(self, emulator: Emulator, registers: Mapping[str, int]) -> None:
        self._emulator = emulator
        self.registers = dict(registers)
        """For the call, in place of the emulator's usual ones."""

    def value(self, path: PointerPath) -> int | None:
        """A null pointer on the way is given fresh memory. None if only the run can tell, as for a call's result."""
        if path.steps:
            slot = self.slot(path)
            return None if slot is None else self._emulator.memory.pointer_at(slot)
        if name := register_of(path):
            registers = self._emulator.registers_for_call() | self.registers
            if name not in registers:
                registers[name] = self.registers[name] = self._emulator.memory.pointer(path)
            return registers[name]
        return path.constant

    def address(self, location: Location) -> int | None:
        """The physical one."""
        pointer = self.value(location.pointer)
        if pointer is None or location.strides:
            return None
        return self._emulator.cpu.mmu.physical((pointer + location.offset) % (1 << 64))

    def slot(self, path: PointerPath) -> int | None:
        """Where the path's last step loads from."""
        step = path.steps[-1]
        address = self.address(Location(path.holder, step.offset))
        return None if step.is_indexed else address

    def point(self, location: Location, target: int) -> None:
        """Make the location be at `target`, if it hangs on a pointer that the caller can set."""
        path = location.pointer
        if location.strides or path.starts_on_stack:
            self.value(path)
        elif path.steps and (slot := self.slot(path)) is not None:
            self._emulator.memory.store(slot, 8, target - location.offset)
        elif name := register_of(path):
            self.registers[name] = target - location.offset


def register_of(path: PointerPath) -> str | None:
    """The name of the register, if the path is no more than one."""
    if path.root != "register" or path.steps:
        return None
    return "sp" if path.number == SP else f"x{path.number}"
