"""Send each access outside RAM to a device, to fresh memory or to a made-up register, and log those that are MMIO."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from anefw import Device
from anefw_emulate.firmware.cpu.core import Cpu
from anefw_emulate.firmware.cpu.ram import PAGE
from anefw_emulate.firmware.journal import Journal, Stop, Target, Transfer
from anefw_emulate.firmware.machine.console import Console
from anefw_emulate.firmware.machine.knowledge import Knowledge
from anefw_emulate.firmware.machine.memory import AddressSpace, MappedRegion
from anefw_emulate.firmware.machine.polls import Polls

_READS_OF_A_WAIT = 1000
_LARGEST_ARRAY = 1 << 20


class Mount(NamedTuple):
    start: int
    device: Device


class Bus:
    def __init__(
        self,
        cpu: Cpu,
        memory: AddressSpace,
        knowledge: Knowledge,
        journal: Journal,
        console: Console,
        count_work: Callable[[], None],
    ) -> None:
        self._mounts: list[Mount] = []
        self._given: dict[int, int] = {}
        """The values that the user put in registers. Reading one back makes nothing up."""
        self._overridden: set[int] = set()
        """The addresses of their bytes. No device answers for one until the code has written it."""
        self.stack_guard = range(0)
        self._cpu, self._memory, self._knowledge = cpu, memory, knowledge
        self._journal, self._console, self._count_work = journal, console, count_work
        self.polls = Polls(cpu, knowledge, journal)
        self._rereads: Counter[tuple[int, int]] = Counter()
        self._has_met_null = False

    def give(self, address: int, width: int, value: int) -> None:
        """Put a value of the user's in memory or in a register."""
        self._memory.store(address, width, value)
        self._given[address] = value % (1 << 8 * width)
        self._overridden.update(range(address, address + width))

    def attach(self, mounts: list[Mount]) -> None:
        self._mounts = mounts
        for address, value in self._given.items():
            if mount := self._mount_at(address):
                mount.device.preset(address - mount.start, value)

    def read(self, pc: int, address: int, width: int) -> int:
        mount, region = self._locate(address)
        if region and not mount and not self._is_device(region, pc):
            return self._read_fresh(region, pc, address, width)
        value = mount.device.read(address - mount.start, width) if mount and address not in self._overridden else None
        made_up = False
        if value is None:
            held = int.from_bytes(self._memory.read(address, width), "little")
            value = self.polls.answer(pc, address, width, held)
            made_up = self._given.get(address) != value
            if region or value != held:  # Code that only scans a range of registers leaves nothing to keep.
                self._memory.store(address, width, value)
        value %= 1 << 8 * width
        self._log(Transfer(pc, "read", width, self._target(pc, address, mount, region), value, made_up))
        return value

    def write(self, pc: int, address: int, width: int, value: int) -> None:
        mount, region = self._locate(address)
        self._memory.store(address, width, value)
        self._overridden.difference_update(range(address, address + width))
        self._rereads.clear()
        if region and not mount and not self._is_device(region, pc):
            return
        self._log(Transfer(pc, "write", width, self._target(pc, address, mount, region), value, None))
        self.polls.note_write(address)
        if mount:
            mount.device.write(address - mount.start, width, value)
        else:
            self._console.overhear(address, value)

    def _locate(self, address: int) -> tuple[Mount | None, MappedRegion | None]:
        self._count_work()
        if address in self.stack_guard:
            raise Stop("stack-overflow", f"it reached {address:#x}, below its stack")
        mount, region = self._mount_at(address), self._memory.region_at(address)
        if region and region.is_null and not mount and not self._has_met_null:
            self._has_met_null = True
            where = self._knowledge.describe(self._cpu.pc)
            self._journal.event(self._cpu.instructions, "hazard", "null-pointer", f"{where} followed one, to zeros")
        return mount, region

    def _mount_at(self, address: int) -> Mount | None:
        return next((mount for mount in self._mounts if 0 <= address - mount.start < mount.device.size), None)

    def _is_device(self, region: MappedRegion, pc: int) -> bool:
        """One access that the symbolic analysis takes for MMIO makes all later ones through that pointer so."""
        if pc in self._knowledge.sites and not region.is_shared:
            region.kind = "device"
        return region.kind == "device" or pc in self._knowledge.sites

    def _read_fresh(self, region: MappedRegion, pc: int, address: int, width: int) -> int:
        """A word that is read over and over is a flag that another thread would set, or a device that nobody named."""
        value = self._memory.load(address, width)
        self._rereads[pc, address] += 1
        if width < 8 and self._rereads[pc, address] > _READS_OF_A_WAIT:
            if not self._knowledge.is_analysed:
                region.kind = "device"
            else:
                self._memory.store(address, width, value := self.polls.answer(pc, address, width, value))
        return value

    def _log(self, transfer: Transfer) -> None:
        self._rereads.clear()
        self._journal.access(self._cpu.counter.executed(transfer.pc), transfer)

    def _target(self, pc: int, address: int, mount: Mount | None, region: MappedRegion | None) -> Target:
        if region and region.pointer is None:
            return Target(region.name, None, None)
        base = region.pointer if region and region.pointer is not None else self._absolute_base(pc, address, mount)
        target = Target(region.name, None, address - base) if region else Target(f"{base:#x}", base, address - base)
        if mount is None:
            return target
        register = mount.device.register_name(address - mount.start)
        return target._replace(device=mount.device.name, base_offset=base - mount.start, register=register)

    def _absolute_base(self, pc: int, address: int, mount: Mount | None) -> int:
        """The page, as in the symbolic analysis, unless that saw an array begin earlier or a pointer to a device."""
        if site := self._knowledge.sites.get(pc):
            if site.base_address is None and mount and site.offset:
                return mount.start
            if site.base_address is not None and site.strides and 0 <= address - site.base_address < _LARGEST_ARRAY:
                return site.base_address
        return address - address % PAGE
