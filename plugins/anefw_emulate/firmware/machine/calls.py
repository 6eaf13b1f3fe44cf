"""Record function calls as spans. It takes a hook in Python for each block, so only a run's start is followed."""

from anefw.arm64 import CALLS
from anefw_emulate.firmware.cpu.core import Cpu
from anefw_emulate.firmware.journal import Journal, Span
from anefw_emulate.firmware.machine.knowledge import Knowledge

_MAX_BLOCKS = 200_000


class CallRecorder:
    def __init__(self, cpu: Cpu, knowledge: Knowledge, journal: Journal) -> None:
        self._cpu, self._knowledge, self._journal = cpu, knowledge, journal
        self._open: list[tuple[int, Span]] = []
        self._last_end = 0
        self._blocks = 0
        self._unhook = cpu.watch_blocks(self._on_block)
        self.is_recording = True

    def end_if_spent(self) -> None:
        if self.is_recording and self._blocks > _MAX_BLOCKS:
            self._unhook()
            self.is_recording = False

    def forget(self) -> None:
        """The code will not go on from where it was."""
        self._open, self._last_end = [], 0

    def _on_block(self, address: int, size: int) -> None:
        self._blocks += 1
        last_end, self._last_end = self._last_end, address + size
        if self._blocks > _MAX_BLOCKS:
            return
        now = self._cpu.counter.executed() - size // 4
        if self._blocks == _MAX_BLOCKS:
            self._journal.event(now, "note", "calls-end", "later calls are not recorded")
        elif self._open and self._open[-1][0] == address:
            self._open.pop()[1].end = now
        elif address != last_end and self._cpu.instruction(last_end - 4).flow in CALLS:
            span = self._journal.event(now, "call", self._knowledge.describe(self._cpu.mmu.physical(address)))
            span.end = None
            self._open.append((last_end, span))
