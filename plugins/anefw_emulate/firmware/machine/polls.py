"""Make up the values of registers that no device models, so that loops which wait on them end."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle

from anefw import MmioPoll
from anefw_emulate.firmware.cpu.core import Cpu
from anefw_emulate.firmware.journal import Journal, Span, Stop
from anefw_emulate.firmware.machine.knowledge import Knowledge

_PATIENCE = 8
"""Reads at one place, with no write to any register between them, before values are tried."""
_PATIENCE_WITH_WRITES = 256
_HOPELESS = 20_000
_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass
class _Wait:
    """The reads of one register by one instruction, for one caller."""

    writes_seen: int
    in_a_row: int = 0
    since_change: int = 0
    trials: Iterator[int] | None = None
    events: dict[str, Span] = field(default_factory=dict)


class Polls:
    def __init__(self, cpu: Cpu, knowledge: Knowledge, journal: Journal) -> None:
        self._cpu, self._knowledge, self._journal = cpu, knowledge, journal
        self._waits: dict[int, dict[tuple[int, int], _Wait]] = {}
        self._writes = 0

    def forget(self) -> None:
        """A new run begins."""
        self._waits.clear()

    def note_write(self, address: int) -> None:
        self._writes += 1
        self._waits.pop(address, None)

    def answer(self, pc: int, address: int, width: int, held: int) -> int:
        """What a read gives: the value that the register holds, until the code seems to wait for another."""
        caller = self._cpu.mmu.physical(self._cpu["lr"]) - 4
        wait = self._waits.setdefault(address, {}).setdefault((pc, caller), _Wait(self._writes))
        wait.in_a_row = wait.in_a_row + 1 if wait.writes_seen == self._writes else 1
        wait.writes_seen = self._writes
        wait.since_change += 1
        exits = [poll for poll in self._knowledge.polls.get(pc, ()) if poll.address in (pc, caller)]
        answers = [answer for poll in exits if (answer := _leaving(poll, held, width)) is not None]
        if wait.in_a_row > _HOPELESS:
            raise Stop("endless-poll", f"no value that was tried ends its wait on {address:#x}")
        if wait.in_a_row > _PATIENCE or (wait.since_change > _PATIENCE_WITH_WRITES and not answers):
            wait.trials = wait.trials or cycle(self._trials(pc, width))
            return self._changed(wait, "trial", pc, next(wait.trials))
        if answers and held not in answers and wait.since_change > 1:
            return self._changed(wait, "symbolic", pc, answers[0])
        return held

    def _changed(self, wait: _Wait, method: str, pc: int, value: int) -> int:
        now, wait.since_change = self._cpu.instructions, 1
        if method not in wait.events:
            wait.events[method] = self._journal.event(now, "poll", method)
        wait.events[method].end = now
        wait.events[method].details = f"made up {value:#x} for the read at {self._knowledge.describe(pc)}"
        return value

    def _trials(self, pc: int, width: int) -> list[int]:
        """All ones, zero, what the loop may compare with, each bit alone set or clear, then each value of each byte."""
        ones, bits = (1 << 8 * width) - 1, [1 << bit for bit in range(8 * width)]
        nearby = (self._cpu.ram.instruction(pc + 4 * step) for step in range(-8, 9))
        compared = (one.immediate for one in nearby if one.form.startswith(("cmp w, #", "cmp x, #")))
        held = (self._cpu[f"x{number}"] & ones for number in range(29))
        lanes = (byte << shift & ones for shift in range(0, 8 * width, 4) for byte in range(256))
        return list(
            dict.fromkeys((ones, 0, *(c & ones for c in compared), *held, *bits, *(ones ^ b for b in bits), *lanes))
        )


def _leaving(poll: MmioPoll, held: int, width: int) -> int | None:
    """A value that ends the loop: `held` if that does, or else one that differs from it only under the mask."""
    if poll.mask is None or poll.value is None:
        return None
    lowest = poll.mask & -poll.mask
    for bits in (held, poll.value, poll.value + lowest, 0, poll.mask):
        if _COMPARE[poll.comparison](bits & poll.mask, poll.value):
            return (held & ~poll.mask | bits & poll.mask) % (1 << 8 * width)
    return None
