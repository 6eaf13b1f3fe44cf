"""One machine: an image in memory, its devices, and the runs on it."""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NoReturn

from anefw import Call, CodeImage, Environment
from anefw.arm64 import Flow
from anefw.code import PointerPath
from anefw_emulate.firmware.cpu.core import ARGUMENTS, Cpu
from anefw_emulate.firmware.cpu.translating import has_at
from anefw_emulate.firmware.devices import stubs
from anefw_emulate.firmware.devices.linux import warnings
from anefw_emulate.firmware.journal import Journal, Stop
from anefw_emulate.firmware.machine.bus import Bus
from anefw_emulate.firmware.machine.calls import CallRecorder
from anefw_emulate.firmware.machine.console import Console
from anefw_emulate.firmware.machine.file import MachineFile
from anefw_emulate.firmware.machine.knowledge import Knowledge
from anefw_emulate.firmware.machine.layout import GUARD, Layout
from anefw_emulate.firmware.machine.memory import AddressSpace, Kind
from anefw_emulate.firmware.machine.names import Names
from anefw_emulate.firmware.machine.setup import apply_settings, mount_devices

RETURN_ADDRESS = 0x3FFF_DEAD_0000
_SLICE = 1_000_000
"""Instructions between two looks at the limits."""
_LAST_WORDS = 100_000
"""Instructions that a failed assertion may take to print itself."""
_IDLE_WAKEUPS = 1000
_SLOW_BYTES_PER_WORK = 256
"""So many bytes outside RAM take about as long as one access."""
_OTHER_POINTERS = {
    "x8": PointerPath.register(8),
    "x18": PointerPath.register(18),
    "sp_el0": PointerPath("register", name="sp_el0", number=-1),
}
"""Beside its arguments, a function may be given the place for its result, a shadow stack and its thread."""


class Emulator:
    """It is the `anefw.Machine` of its devices and stubs."""

    def __init__(
        self,
        image: CodeImage,
        machine: MachineFile,
        environment: Environment,
        knowledge: Knowledge | None = None,
        *,
        show: Callable[[str], None] | None = None,
        record_calls: bool = False,
    ) -> None:
        self.image, self.specs, self.limits = image, environment.specs, machine.stop
        self.knowledge = knowledge or Knowledge(image)
        self.journal = Journal()
        self.console = Console(machine.stop.output, show)
        self.layout = Layout(image, machine, environment)
        self.memory = AddressSpace(self.layout.ram, image)
        self.names = Names(self.layout.numbers, self.knowledge.names, self.memory)
        self.cpu = Cpu(self.layout.ram)
        self.bus = Bus(self.cpu, self.memory, self.knowledge, self.journal, self.console, self._count_work)
        self.bus.stack_guard = range(self.layout.stack.start - GUARD, self.layout.stack.start)
        self.cpu.connect(self.bus)
        if has_at(image.sections):
            self.cpu.watch_translations()
        self.max_work = math.inf
        """For one run: accesses outside RAM, calls of stubs and pauses. Each is as slow as 10,000 instructions."""
        self._work = 0
        self._deadline = self._hangs_by = math.inf
        self._warnings = warnings(image)
        # Later plugins come first, and the built-in stubs last.
        self._stubs = sorted((stub for _, stub in reversed(environment.stubs)), key=lambda stub: stub in stubs.STUBS)
        self._stand_ins: dict[str, Callable[[Call], int] | None] = {}
        self._calls = CallRecorder(self.cpu, self.knowledge, self.journal) if record_calls else None
        self._registers = apply_settings(machine, self.layout, self.names, self.memory, self.bus)
        self._arguments = [self.names.address(text) for text in machine.arguments]
        self.given_registers = {*self._registers, *ARGUMENTS[: len(self._arguments)]}
        self.given_addresses = {self.names.place(place) for place in machine.memory}
        self.bus.attach(mount_devices(machine, self, environment))
        for text in machine.stop.at:
            self.cpu.watch_address(self.names.address(text), partial(self._reach, text))

    def start(self, address: int, *, with_arguments: bool = True) -> Stop:
        """Run from an entry point. Registers that were not given are zero."""
        return self._run(address, self._pass(self._arguments) | self._registers if with_arguments else {})

    def call(
        self, address: int, registers: Mapping[str, int] | None = None, arguments: Sequence[int] | None = None
    ) -> Stop:
        """Call a function, by default with the machine file's arguments. Those not given point to fresh memory."""
        self.memory.forgives_null = True
        return self._run(address, self.registers_for_call(arguments) | dict(registers or {}))

    def registers_for_call(self, arguments: Sequence[int] | None = None) -> dict[str, int]:
        fresh = {name: self.memory.pointer(PointerPath.register(number)) for number, name in enumerate(ARGUMENTS)}
        fresh |= {name: self.memory.pointer(path) for name, path in _OTHER_POINTERS.items()}
        passed = self._pass(self._arguments if arguments is None else arguments)
        return {"sp": self.layout.stack_top} | fresh | passed | self._registers

    def checkpoint(self) -> Callable[[], None]:
        """Call the result to put memory and registers back as they are now. Devices keep their state."""
        restore_memory, restore_cpu = self.memory.checkpoint(), self.cpu.checkpoint()

        def restore() -> None:
            restore_memory()
            restore_cpu()
            self.journal.clear()
            self.console.clear()

        return restore

    def expect_hang(self) -> None:
        """The run has failed an assertion. It may print why, and is then stopped."""
        self._hangs_by = min(self._hangs_by, self.instructions + _LAST_WORDS)

    @contextmanager
    def limited(self, instructions: int, work: int) -> Iterator[None]:
        usual = self.limits, self.max_work
        self.limits = replace(self.limits, instructions=instructions)
        self.max_work = work
        yield
        self.limits, self.max_work = usual

    @contextmanager
    def span(self, category: str, name: str, details: str = "") -> Iterator[None]:
        event = self.journal.event(self.instructions, category, name, details)
        yield
        event.end = self.instructions

    @property
    def instructions(self) -> int:
        return self.cpu.instructions

    def read(self, address: int, size: int) -> bytes:
        return self.memory.read(address, size)

    def write(self, address: int, data: bytes) -> None:
        self.memory.write(address, data)

    def ram(self, address: int) -> memoryview | None:
        return self.memory.ram.view(address)

    def value(self, text: str) -> int:
        return self.names.address(text)

    def allocate(self, name: str, kind: Kind) -> int:
        return self.memory.allocate(name, kind)

    def nanoseconds(self, wait: int = 0) -> int:
        return self.cpu.timer.nanoseconds(wait)

    def print(self, text: bytes) -> None:
        self.console.print(text)

    def event(self, category: str, name: str, details: str = "") -> None:
        self.journal.event(self.instructions, category, name, details)

    def stop(self, reason: str, details: str, *, failed: bool = True) -> NoReturn:
        raise Stop(reason, details, failed=failed)

    def _pass(self, arguments: Sequence[int]) -> dict[str, int]:
        """Put the arguments past the eighth on the stack, and give the registers that hold the others."""
        for position, value in enumerate(arguments[len(ARGUMENTS) :]):
            self.memory.store(self.layout.stack_top + 8 * position, 8, value)
        return dict(zip(ARGUMENTS, arguments, strict=False))

    def _run(self, pc: int, registers: Mapping[str, int]) -> Stop:
        for name, value in {"sp": self.layout.stack_top, "lr": RETURN_ADDRESS, **registers}.items():
            self.cpu[name] = value
        self._deadline = time.monotonic() + self.limits.seconds
        self._hangs_by = math.inf
        self._work = self.memory.slow_bytes = 0
        self.bus.polls.forget()
        if self._calls:
            self._calls.forget()
        try:
            self._run_until_stopped(pc)
        except Stop as stop:
            stop.address = self.cpu.mmu.physical(self.cpu.last_instruction if stop.address is None else stop.address)
            self.journal.close(self.instructions, stop)
            self.console.flush()
            return stop.with_traceback(None)

    def _run_until_stopped(self, pc: int) -> NoReturn:
        first, wakeups, accesses, stub_calls = self.instructions, 0, 0, 0
        while True:
            self._count_work()
            left = self.limits.instructions - (self.instructions - first) - stub_calls
            if self.cpu.instruction(pc).text == "b #0":
                raise Stop("endless-loop", "the instruction branches to itself", address=pc)
            if self.instructions > self._hangs_by:
                raise Stop("endless-loop", "it hangs after a failed assertion", address=pc)
            if left <= 0 and pc != RETURN_ADDRESS:
                raise Stop("instruction-limit", f"it may run {self.limits.instructions} instructions", address=pc)
            if self.ram(self.cpu.mmu.physical(pc)) is None or pc in self.image.imports:
                pc, stub_calls = self._leave_image(pc), stub_calls + 1
                continue
            pc = self._run_slice(pc, min(left, _SLICE))
            if self.cpu.instruction(self.cpu.last_instruction).mnemonic == "wfi":
                wakeups = wakeups + 1 if accesses == self.journal.access_count else 0
                accesses = self.journal.access_count
                if wakeups == _IDLE_WAKEUPS:
                    raise Stop("idle", "it waits for an interrupt, and none is modelled", failed=False)

    def _run_slice(self, pc: int, instructions: int) -> int:
        if self._calls:
            self._calls.end_if_spent()
        try:
            return self.cpu.run(pc, instructions)
        except Stop as stop:
            at = stop.address or 0
            if stop.reason == "trap" and at in self._warnings:
                self.event("hazard", "warning", f"WARN_ON at {self.knowledge.describe(at)}")
                return at + 4
            if stop.reason == "undefined-instruction" and at in self.image.imports:
                return at
            raise

    def _leave_image(self, pc: int) -> int:
        """Do what lies at an address with no code, and give the address to go on from."""
        if pc == RETURN_ADDRESS:
            result, region = self.cpu["x0"], self.memory.region_at(self.cpu["x0"])
            is_fresh = region and not region.is_shared and region.pointer == result
            raise Stop("returned", f"x0 is {region.name if region and is_fresh else hex(result)}", failed=False)
        region = self.memory.region_at(pc)
        name = self.image.imports.get(pc) or (region and not region.is_shared and region.name)
        if not name:
            raise Stop("bad-jump", f"it jumped to {pc:#x}, where there is no code")
        call = Call(self, name, tuple(self.cpu[register] for register in ARGUMENTS), self.cpu["sp"])
        self.event("import", name)
        if name not in self._stand_ins:
            self._stand_ins[name] = next((stub.run for stub in self._stubs if re.fullmatch(stub.names, name)), None)
        run = self._stand_ins[name] or (stubs.never_returns if self._is_dead_end(pc) else stubs.unknown)
        self.cpu["x0"] = run(call)
        return self.cpu["lr"]

    def _is_dead_end(self, address: int) -> bool:
        """Whether it is an import that never returns. The analysis may know that only of a linker's stub for it."""
        if address not in self.image.imports:
            return False
        caller = self.cpu.mmu.physical(self.cpu["lr"] - 4)
        call = self.layout.ram.instruction(caller)
        called = caller + call.distance if call.flow is Flow.CALL else address
        return address in self.knowledge.dead_ends or called in self.knowledge.dead_ends

    def _reach(self, text: str) -> None:
        raise Stop("address", f"it reached {text}", failed=False)

    def _count_work(self) -> None:
        self._work += 1
        if self._work + self.memory.slow_bytes // _SLOW_BYTES_PER_WORK > self.max_work:
            raise Stop("work-limit", f"it may make {self.max_work} accesses outside RAM and calls of imports")
        if time.monotonic() > self._deadline:
            raise Stop("time-limit", f"it may run for {self.limits.seconds:g} s")
