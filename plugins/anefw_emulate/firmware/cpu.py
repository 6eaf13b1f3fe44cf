"""Unicorn, set up so that all that is not RAM comes to Python, and run in slices."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import unicorn
from unicorn import arm64_const

from anefw_emulate.firmware import arm64
from anefw_emulate.firmware.counter import Counter
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.ram import Ram
from anefw_emulate.firmware.system import INTERCEPTED, SystemRegister, SystemRegisters, Timer

_NAMES = (*(f"x{number}" for number in range(31)), "sp", "lr", "sp_el0", "tpidr_el0", "tpidr_el1", "vbar_el1")
REGISTERS: dict[str, int] = {name: getattr(arm64_const, f"UC_ARM64_REG_{name.upper()}") for name in _NAMES}

_PC = arm64_const.UC_ARM64_REG_PC
_TRANSLATION_CACHE = 32 << 20
_SUPERVISOR_CALL = 2
_START_UP = {
    SystemRegister(3, 6, 1, 1, 0): 1 | 1 << 10 | 3 << 16,  # SCR_EL3: non-secure, 64-bit, no traps on signed pointers
    SystemRegister(3, 4, 1, 1, 0): 1 << 31 | 3 << 40,  # HCR_EL2: likewise
    SystemRegister(3, 0, 1, 0, 2): 3 << 20,  # CPACR_EL1: floating point
}


class Port(Protocol):
    def read(self, pc: int, address: int, width: int) -> int: ...

    def write(self, pc: int, address: int, width: int, value: int) -> None: ...


class Cpu:
    def __init__(self, ram: Ram) -> None:
        self.ram = ram
        self.counter = Counter()
        self.timer = Timer(lambda: self.instructions)
        self.system = SystemRegisters(self.timer)
        self._unicorn: Any = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
        self._is_running = False
        self._failure: BaseException | None = None
        self._half: tuple[int, int] | None = None
        """The address of the second half of an 8-byte access, and the half of its value that must be kept."""
        self._unicorn.ctl_set_cpu_model(arm64_const.UC_CPU_ARM64_MAX)
        self._unicorn.ctl_set_tcg_buffer_size(_TRANSLATION_CACHE)
        self._unicorn.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)
        for register, value in _START_UP.items():
            self._unicorn.cpr_write(*register, value)
        for span, host_address in ram.host_addresses():
            self._unicorn.mem_map_ptr(span.start, span.stop - span.start, unicorn.UC_PROT_ALL, host_address)
        self.counter.attach(self._unicorn)
        self._hook(unicorn.UC_HOOK_INTR, self._on_exception)
        for instruction in (arm64_const.UC_ARM64_INS_MRS, arm64_const.UC_ARM64_INS_MSR):
            self._hook(unicorn.UC_HOOK_INSN, self._on_system_register, aux1=instruction)

    def __getitem__(self, name: str) -> int:
        return int(self._unicorn.reg_read(REGISTERS[name]))

    def __setitem__(self, name: str, value: int) -> None:
        self._unicorn.reg_write(REGISTERS[name], value & arm64.MASK)

    @property
    def pc(self) -> int:
        return int(self._unicorn.reg_read(_PC))

    @property
    def instructions(self) -> int:
        return self.counter.executed(self.pc if self._is_running else None)

    @property
    def last_instruction(self) -> int:
        """The address of the last one that ran."""
        return max(int(self.counter.block_end) - 4, 0)

    def connect(self, port: Port) -> None:
        for gap in self.ram.gaps():
            read, write = self._guarded(partial(self._read, port)), self._guarded(partial(self._write, port))
            self._unicorn.mmio_map(gap.start, gap.stop - gap.start, read, gap.start, write, gap.start)

    def watch_address(self, address: int, reached: Callable[[], None]) -> None:
        self._hook(unicorn.UC_HOOK_CODE, lambda *_: reached(), begin=address, end=address)

    def watch_blocks(self, begins: Callable[[int, int], None]) -> Callable[[], None]:
        """Slow. Call the result between slices to end it."""
        hook = self._hook(unicorn.UC_HOOK_BLOCK, lambda address, size, _: begins(address, size))

        def end() -> None:
            self._unicorn.hook_del(hook)
            self._unicorn.ctl_flush_tb()

        return end

    def run(self, pc: int, instructions: int) -> int:
        """Give the next address, after about so many instructions, at a `wfi`, or on leaving RAM. Or raise `Stop`."""
        self._failure = self._half = None
        self.counter.allow(instructions)
        self._is_running = True
        try:
            self._unicorn.emu_start(pc, arm64.MASK)
        except unicorn.UcError as error:
            if not self._failure and self.ram.view(self.pc) is not None:
                raise Stop("cpu-fault", str(error), address=self.pc) from None
        finally:
            self._is_running = False
        if self._failure:
            raise self._failure
        return int(self.counter.next_block) if self.counter.is_paused else self.pc

    def _hook(self, kind: int, callback: Callable[..., Any], **where: int) -> Any:
        return self._unicorn.hook_add(kind, self._guarded(callback), **where)

    def _guarded(self, callback: Callable[..., Any]) -> Callable[..., int]:
        """An exception cannot pass through Unicorn, so `run` raises it afterwards."""

        def call(_: object, *arguments: Any) -> int:
            try:
                return 0 if self._failure else callback(*arguments) or 0
            except BaseException as failure:
                if isinstance(failure, Stop) and failure.address is None:
                    failure.address = self.pc
                self.counter.leave_block(self.pc)
                self._failure = failure
                self._unicorn.emu_stop()
                return 0

        return call

    def _is_first_half(self, pc: int, address: int, width: int) -> bool:
        """Unicorn delivers an 8-byte access as two."""
        return width == 4 and address % 8 == 0 and arm64.moves_doublewords(self.ram.word(pc))

    def _read(self, port: Port, offset: int, width: int, start: int | None) -> int:
        pc, address, half, self._half = self.pc, (start or 0) + offset, self._half, None
        if half and half[0] == address:
            return half[1]
        if not self._is_first_half(pc, address, width):
            return port.read(pc, address, width)
        high, low = divmod(port.read(pc, address, 8), 1 << 32)
        self._half = address + 4, high
        return low

    def _write(self, port: Port, offset: int, width: int, value: int, start: int | None) -> None:
        pc, address, half, self._half = self.pc, (start or 0) + offset, self._half, None
        if half and half[0] == address:
            port.write(pc, address - 4, 8, value << 32 | half[1])
        elif self._is_first_half(pc, address, width):
            self._half = address + 4, value
        else:
            port.write(pc, address, width, value)

    def _on_system_register(self, _: int, operand: Any, __: object) -> bool:
        if SystemRegister(operand.op0, operand.op1, operand.crn, operand.crm, operand.op2) not in INTERCEPTED:
            return False
        self._run_system_instruction(self.pc)
        return True

    def _on_exception(self, number: int, _: object) -> None:
        pc = self.pc
        if number == _SUPERVISOR_CALL or (arm64.exception_call(self.ram.word(pc - 4)) and self.counter.block_end == pc):
            pc -= 4
        word = self.ram.word(pc)
        if arm64.is_system(word):
            self._run_system_instruction(pc)
        elif call := arm64.exception_call(word):
            raise Stop("trap", f"it executed {call}", address=pc)
        elif number == 1:
            raise Stop("undefined-instruction", f"{word:#010x} is no instruction", address=pc)
        else:
            raise Stop("cpu-fault", f"exception {number}, as from a misaligned atomic access", address=pc)

    def _run_system_instruction(self, pc: int) -> None:
        word = self.ram.word(pc)
        register, operand, is_read = SystemRegister.of(word), f"x{word & 31}", word >> 21 & 1
        if not is_read:
            self.system.values[register] = self[operand] if operand in REGISTERS else 0
        elif operand in REGISTERS:
            self[operand] = self.system.read(register)
        self.counter.leave_block(pc)
        self._unicorn.reg_write(_PC, pc + 4)
