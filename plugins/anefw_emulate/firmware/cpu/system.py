"""The system registers that Unicorn lacks, or that must not behave as its own do.

The timer runs at 24 MHz on the instruction count, and faster while code keeps reading it. Apple's registers hold what
was written.
"""

from collections.abc import Callable

from anefw.arm64 import SystemRegister

_TICKS_PER_SECOND = 24_000_000
_INSTRUCTIONS_PER_TICK = 64
_SHORTEST_STEP, _LONGEST_STEP = _TICKS_PER_SECOND // 1_000_000, _TICKS_PER_SECOND // 1000
_WAITING_GAP = 10_000


CONTROL = SystemRegister(3, 0, 1, 0, 0)
"""SCTLR_EL1. Keeping writes from Unicorn leaves its checks of signed pointers off. `Mmu` does the translating."""
MMU_ENABLED = 1
_FREQUENCY = SystemRegister(3, 3, 14, 0, 0)
_COUNTS = {SystemRegister(3, 3, 14, 0, op2) for op2 in (1, 2)}
_NEWER_COUNTS = {SystemRegister(3, 3, 14, 0, 5), SystemRegister(3, 3, 14, 0, 6), SystemRegister(3, 4, 15, 10, 6)}
"""The self-synchronised forms of CNTPCT and CNTVCT, and Apple's own."""
_TIMER_CONTROLS = {SystemRegister(3, 3, 14, crm, 1) for crm in (2, 3)}
_TIMER_ENABLED, _TIMER_EXPIRED = 1, 4
INTERCEPTED = {CONTROL, _FREQUENCY, *_COUNTS, *_TIMER_CONTROLS}
"""Unicorn has these. Those that it lacks raise an exception, and need no list."""


class Timer:
    """Follows the instruction count, and runs ever faster for code that keeps looking at it."""

    def __init__(self, instructions: Callable[[], int]) -> None:
        self._instructions = instructions
        self._skipped = 0
        self._step = _SHORTEST_STEP
        self._last_look = 0

    def ticks(self) -> int:
        now = self._instructions()
        is_waiting = now - self._last_look < _WAITING_GAP
        self._step = min(self._step + self._step // 8, _LONGEST_STEP) if is_waiting else _SHORTEST_STEP
        self._skipped += self._step
        self._last_look = now
        return now // _INSTRUCTIONS_PER_TICK + self._skipped

    def nanoseconds(self, wait: int = 0) -> int:
        self._skipped += wait * _TICKS_PER_SECOND // 10**9
        return self.ticks() * 10**9 // _TICKS_PER_SECOND


class SystemRegisters:
    """Each holds what was last written, and at first zero."""

    def __init__(self, timer: Timer) -> None:
        self._timer = timer
        self.values = {_FREQUENCY: _TICKS_PER_SECOND}

    def read(self, register: SystemRegister) -> int:
        if register in _COUNTS or register in _NEWER_COUNTS:
            return self._timer.ticks()
        value = self.values.get(register, 0)
        return value | _TIMER_EXPIRED if register in _TIMER_CONTROLS and value & _TIMER_ENABLED else value
