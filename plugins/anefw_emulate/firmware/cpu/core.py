"""Unicorn, set up so that all that is not RAM comes to Python, and run in slices."""

from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import Any, Protocol

import unicorn
from unicorn import arm64_const

from anefw.arm64 import Instruction, SystemRegister, without_protection
from anefw.code import ARGUMENT_REGISTERS
from anefw_emulate.firmware.cpu.counter import Counter
from anefw_emulate.firmware.cpu.mmu import Mmu
from anefw_emulate.firmware.cpu.native import Translation
from anefw_emulate.firmware.cpu.ram import Ram
from anefw_emulate.firmware.cpu.system import CONTROL, INTERCEPTED, MMU_ENABLED, SystemRegisters, Timer
from anefw_emulate.firmware.cpu.translating import MAIR, PAR, at_result, is_at
from anefw_emulate.firmware.journal import Stop

_NAMES = (*(f"x{number}" for number in range(31)), "sp", "lr", "sp_el0", "tpidr_el0", "tpidr_el1", "vbar_el1")
REGISTERS: dict[str, int] = {name: getattr(arm64_const, f"UC_ARM64_REG_{name.upper()}") for name in _NAMES}
ARGUMENTS = tuple(f"x{number}" for number in ARGUMENT_REGISTERS)
MASK = (1 << 64) - 1

_PC = arm64_const.UC_ARM64_REG_PC
_TRANSLATION_CACHE = 32 << 20
_UNDEFINED = 1
_RAISED_AFTERWARDS = (2, 11, 13)
"""The exceptions of `svc`, `hvc` and `smc`, which give the next instruction's address."""
_START_UP = {
    SystemRegister(3, 6, 1, 1, 0): 1 | 1 << 10 | 3 << 16,  # SCR_EL3: non-secure, 64-bit, no traps on signed pointers
    SystemRegister(3, 4, 1, 1, 0): 1 << 31 | 3 << 40,  # HCR_EL2: likewise
    SystemRegister(3, 0, 1, 0, 2): 3 << 20,  # CPACR_EL1: floating point
}
_INTERCEPTED = {astuple(register) for register in INTERCEPTED}
_IDENTITIES = (
    SystemRegister(3, 0, 0, 0, 5),  # MPIDR_EL1
    SystemRegister(3, 3, 13, 0, 2),  # TPIDR_EL0
    SystemRegister(3, 3, 13, 0, 3),  # TPIDRRO_EL0
    SystemRegister(3, 0, 13, 0, 4),  # TPIDR_EL1
)
"""Unicorn keeps these itself, and code finds its core and its thread by them."""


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
        self._loaded = 0, 0
        """The address and the value of the load under way."""
        self._echoes = 0
        """Unicorn reports a misaligned store whole, and then byte by byte."""
        self._unicorn.ctl_set_cpu_model(arm64_const.UC_CPU_ARM64_MAX)
        self._unicorn.ctl_set_tcg_buffer_size(_TRANSLATION_CACHE)
        self.mmu = Mmu(ram, self._read_natively)
        self._translation = Translation()
        self._translation.attach(self._unicorn)
        self._watches: dict[int, list[Callable[[], None]]] = {}
        self._hook(unicorn.UC_HOOK_TLB_FILL, self._on_tlb_miss)
        for register, value in _START_UP.items():
            self._unicorn.cpr_write(*astuple(register), value)
        for span, host_address in ram.host_addresses():
            self._unicorn.mem_map_ptr(span.start, span.stop - span.start, unicorn.UC_PROT_ALL, host_address)
        self.counter.attach(self._unicorn)
        self._hook(unicorn.UC_HOOK_INTR, self._on_exception)
        for instruction in (arm64_const.UC_ARM64_INS_MRS, arm64_const.UC_ARM64_INS_MSR):
            self._hook(unicorn.UC_HOOK_INSN, self._on_system_register, aux1=instruction)

    def __getitem__(self, name: str) -> int:
        return int(self._unicorn.reg_read(REGISTERS[name]))

    def __setitem__(self, name: str, value: int) -> None:
        self._unicorn.reg_write(REGISTERS[name], value & MASK)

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
        """Unicorn's MMIO callbacks get neither the true width nor the true pc, and its memory hooks slow every load.

        A hook on forbidden accesses has neither fault. So the gaps are forbidden, and callbacks only hand values over.
        """
        for gap in self.ram.gaps():
            size = gap.stop - gap.start
            self._unicorn.mmio_map(gap.start, size, partial(self._hand_over, gap.start), None, None, None)
            self._unicorn.mem_protect(gap.start, size, unicorn.UC_PROT_NONE)
        self._hook(unicorn.UC_HOOK_MEM_READ_PROT, partial(self._on_load, port))
        self._hook(unicorn.UC_HOOK_MEM_WRITE_PROT, partial(self._on_store, port))

    def watch_translations(self) -> None:
        """Unicorn's own `at` knows nothing of `Mmu`. The hook slows cache operations, so it is not always there."""
        self._hook(unicorn.UC_HOOK_INSN, self._on_system_operation, aux1=arm64_const.UC_ARM64_INS_SYS)

    def instruction(self, address: int) -> Instruction:
        return self.ram.instruction(self.mmu.physical(address))

    def forget_code(self) -> None:
        """After memory that holds code was written from outside."""
        self._unicorn.ctl_flush_tb()

    def system_registers(self) -> dict[SystemRegister, int]:
        return {register: self._read_natively(register) for register in _IDENTITIES} | self.system.values

    def checkpoint(self) -> Callable[[], None]:
        """Call the result to put the registers back as they are now."""
        context, values = self._unicorn.context_save(), dict(self.system.values)

        def restore() -> None:
            self._unicorn.context_restore(context)
            self.system.values = dict(values)
            self._follow_control_register()

        return restore

    def watch_address(self, address: int, reached: Callable[[], None]) -> None:
        """It is also watched wherever the page tables map it, when the MMU is turned on."""
        if address not in self._watches:
            watchers = self._watches[address] = []
            self._hook(unicorn.UC_HOOK_CODE, lambda *_: _call_all(watchers), begin=address, end=address)
        self._watches[address].append(reached)

    def watch_blocks(self, begins: Callable[[int, int], None]) -> Callable[[], None]:
        """Slow. Call the result between slices to end it."""
        hook = self._hook(unicorn.UC_HOOK_BLOCK, lambda address, size, _: begins(address, size))

        def end() -> None:
            self._unicorn.hook_del(hook)
            self._unicorn.ctl_flush_tb()

        return end

    def run(self, pc: int, instructions: int) -> int:
        """Give the next address, after about so many instructions, at a `wfi`, or on leaving RAM. Or raise `Stop`."""
        self._failure, self._echoes = None, 0
        self._follow_control_register()
        self.counter.allow(instructions)
        self._is_running = True
        try:
            self._unicorn.emu_start(pc, MASK)
        except unicorn.UcError as error:
            if not self._failure and self.ram.view(self.mmu.physical(self.pc)) is not None:
                raise Stop("cpu-fault", str(error), address=self.pc) from None
        finally:
            self._is_running = False
        if self._failure:
            raise self._failure
        return int(self.counter.next_block) if self.counter.is_paused else self.pc

    def _follow_control_register(self) -> None:
        """A write to it ends the slice, so the MMU changes only between two."""
        is_on = bool(self.system.values.get(CONTROL, 0) & MMU_ENABLED)
        if is_on == self.mmu.is_on:
            return
        self.mmu.is_on = self._translation.is_on = is_on
        if self._watches:
            for mapping in self.mmu.mappings():
                for address, watchers in list(self._watches.items()):
                    alias = address - mapping.physical + mapping.address
                    if 0 <= address - mapping.physical < mapping.size and alias not in self._watches:
                        self.watch_address(alias, partial(_call_all, watchers))
        self._unicorn.ctl(unicorn.UC_CTL_TLB_FLUSH, unicorn.UC_CTL_IO_WRITE)

    def _read_natively(self, register: SystemRegister) -> int:
        return int(self._unicorn.cpr_read(register.op0, register.op1, register.crn, register.crm, register.op2))

    def _on_tlb_miss(self, page: int, _: int, entry: Any, __: object) -> bool:
        entry.paddr, entry.perms = self.mmu.physical(page), unicorn.UC_PROT_ALL
        return True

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

    def _on_load(self, port: Port, _: int, address: int, width: int, *__: object) -> bool:
        self._loaded = address, port.read(self.mmu.physical(self.pc), address, width)
        return True

    def _hand_over(self, start: int, _: object, offset: int, width: int, __: object) -> int:
        address, value = self._loaded
        shift = 8 * (start + offset - address)  # A misaligned load is made of aligned ones, which may start before it.
        return (value >> shift if shift >= 0 else value << min(-shift, 64)) % (1 << 8 * width)

    def _on_store(self, port: Port, _: int, address: int, width: int, value: int, __: object) -> bool:
        if self._echoes:
            self._echoes -= 1
        elif width:
            port.write(self.mmu.physical(self.pc), address, width, value % (1 << 8 * width))
            self._echoes = width if address % width else 0
        return True

    def _on_system_register(self, _: int, operand: Any, __: object) -> bool:
        if (operand.op0, operand.op1, operand.crn, operand.crm, operand.op2) not in _INTERCEPTED:
            return False
        pc = self.pc
        is_read = self._run_system_instruction(pc)
        # Unicorn ends a block at a read that the exception level forbids, and would then run that block for ever.
        if not is_read or pc == self.last_instruction:
            self._pause_after(pc)
        return True

    def _on_system_operation(self, _: int, operand: Any, __: object) -> bool:
        if not is_at(SystemRegister(operand.op0, operand.op1, operand.crn, operand.crm, operand.op2)):
            return False
        self._run_system_instruction(self.pc)
        self._pause_after(self.pc)
        return True

    def _on_exception(self, number: int, _: object) -> None:
        pc = self.pc - 4 if number in _RAISED_AFTERWARDS else self.pc
        instruction = self.instruction(pc)
        if pc % 4:
            raise Stop("bad-jump", "it jumped between two instructions", address=pc)
        if instruction.is_system:
            self._run_system_instruction(pc)
            self._pause_after(pc)
        elif instruction.mnemonic in ("svc", "hvc", "smc", "brk", "hlt"):
            raise Stop("trap", f"it executed {instruction.mnemonic} #{instruction.immediate:#x}", address=pc)
        elif number == _UNDEFINED and (plain := without_protection(instruction.word)) != instruction.word:
            # Unicorn is older than the instruction. Code that reads itself will see the change.
            self._unicorn.mem_write(self.mmu.physical(pc), plain.to_bytes(4, "little"))
            self._unicorn.ctl_remove_cache(pc, pc + 4)
            self._pause_after(pc - 4)
        elif number == _UNDEFINED:
            raise Stop("undefined-instruction", f"{instruction.word:#010x} is no instruction", address=pc)
        else:
            raise Stop("cpu-fault", f"exception {number}, as from a misaligned atomic access", address=pc)

    def _run_system_instruction(self, pc: int) -> bool:
        """Tell whether it was a read."""
        instruction = self.instruction(pc)
        register, operand = instruction.system_register, f"x{instruction.rd}"
        is_read = instruction.reads_system_register
        given = self[operand] if operand in REGISTERS and not is_read else 0
        if is_at(register):
            self._unicorn.cpr_write(*astuple(PAR), at_result(self.mmu, register, given, self._read_natively(MAIR)))
        elif not is_read:
            self.system.values[register] = given
        elif operand in REGISTERS:
            self[operand] = self.system.read(register)
        return is_read

    def _pause_after(self, pc: int) -> None:
        """Once a hook has set the pc, Unicorn gives a stale one to later hooks. So the next slice sets it."""
        self.counter.leave_block(pc)
        self.counter.is_paused, self.counter.next_block = True, pc + 4
        self._unicorn.emu_stop()


def _call_all(callbacks: list[Callable[[], None]]) -> None:
    for callback in callbacks:
        callback()
