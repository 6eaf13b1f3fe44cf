"""Compare two logs.

Repeated reads of up to four registers with no write between them are a poll, of which only the last values count. A
loop that also writes is compared round by round.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from anefw import Change, Context, Differ, Image, Lint
from anefw.spec import Spec
from anefw_trace import mmio_log, power_log
from anefw_trace.images import MmioLog, PowerLog
from anefw_trace.mmio_log import Access

_REGISTERS_IN_A_POLL = 4


@dataclass
class _Step:
    """A write, or all the reads of one register in one polling loop."""

    first: Access
    values: list[int]
    """Without immediate repeats."""
    count: int = 1

    def __str__(self) -> str:
        values = ", ".join(map(hex, self.values[-8:]))
        reads = f" ({self.count} reads)" if self.count > 1 else ""
        return f"{self.first.direction} {self.first.width} {self.first.register} = {values}{reads}"

    def matches(self, other: "_Step") -> bool:
        a, b = self.first, other.first
        same_register = a.register == b.register or (a.physical is not None and a.physical == b.physical)
        # As many reads in each, and a new value every time: that is a queue being emptied, not a wait.
        is_queue = self.count == other.count == len(self.values) == len(other.values)
        same_values = self.values == other.values if is_queue else self.values[-1] == other.values[-1]
        return same_register and same_values and (a.direction, a.width) == (b.direction, b.width)


def _steps(accesses: Iterable[Access]) -> Iterator[_Step]:
    polled: dict[tuple[str, int], _Step] = {}
    for access in accesses:
        key = access.register, access.width
        if access.direction == "write":
            yield from (*polled.values(), _Step(access, [access.value]))
            polled.clear()
        elif step := polled.get(key):
            step.count += 1
            if access.value != step.values[-1]:
                step.values.append(access.value)
        else:
            if len(polled) == _REGISTERS_IN_A_POLL:
                yield polled.pop(next(iter(polled)))
            polled[key] = _Step(access, [access.value])
    yield from polled.values()


def _kind_of_change(is_in_old: bool, is_in_new: bool) -> str:
    if is_in_old and is_in_new:
        return "changed"
    return "removed" if is_in_old else "added"


class TraceDiffer(Differ):
    def accepts(self, old: Image | Spec, new: Image | Spec) -> bool:
        return isinstance(old, MmioLog) and isinstance(new, MmioLog)

    def diff(self, old: MmioLog, new: MmioLog, old_context: Context, new_context: Context) -> Iterator[Change]:
        damaged: list[Change] = []

        def accesses(log: MmioLog, side: str) -> Iterator[Access]:
            for access in mmio_log.read(log.source.data):
                if isinstance(access, Lint):
                    text = {side: access.message}
                    damaged.append(
                        Change(change="unreadable", what="line", subject=access.location, evidence="observed", **text)
                    )
                else:
                    yield access

        for before, after in zip_longest(_steps(accesses(old, "old")), _steps(accesses(new, "new"))):
            if not (before and after and before.matches(after)):
                yield Change(
                    change=_kind_of_change(bool(before), bool(after)),
                    what="access",
                    subject=" / ".join(f"line {step.first.line}" if step else "end" for step in (before, after)),
                    old=str(before) if before else None,
                    new=str(after) if after else None,
                    evidence="hardware",
                )
                break
        yield from damaged


class PowerDiffer(Differ):
    def accepts(self, old: Image | Spec, new: Image | Spec) -> bool:
        return isinstance(old, PowerLog) and isinstance(new, PowerLog)

    def diff(self, old: PowerLog, new: PowerLog, old_context: Context, new_context: Context) -> Iterator[Change]:
        before, after = (
            {rail: f"{totals.mean_milliwatts:.1f} mW" for rail, totals in power_log.totals(log.source.data).items()}
            for log in (old, new)
        )
        for rail in before | after:
            if before.get(rail) != after.get(rail):
                yield Change(
                    change=_kind_of_change(rail in before, rail in after),
                    what="mean power",
                    subject=rail,
                    old=before.get(rail),
                    new=after.get(rail),
                    evidence="hardware",
                )
