"""What a run leaves behind: its accesses and events in one sequence, and why it stopped."""

from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

_MAX_ENTRIES = 500_000


class Stop(Exception):
    """Ends a run from anywhere within it."""

    def __init__(self, reason: str, details: str, *, failed: bool = True, address: int | None = None) -> None:
        super().__init__(details)
        self.reason, self.details, self.failed, self.address = reason, details, failed, address

    @property
    def is_limit(self) -> bool:
        """Whether the run was cut short, and the code would have gone on."""
        return self.reason.endswith("-limit")


class Target(NamedTuple):
    """A register, named as the symbolic analysis would."""

    base: str
    base_address: int | None
    offset: int | None
    device: str | None = None
    base_offset: int | None = None
    register: str | None = None


class Transfer(NamedTuple):
    pc: int
    direction: Literal["read", "write"]
    width: int
    target: Target
    value: int
    made_up: bool | None


@dataclass(slots=True)
class Access:
    seq: int
    time: int
    transfer: Transfer
    repeats: int = 1


@dataclass(slots=True)
class Span:
    seq: int
    category: str
    name: str
    details: str
    start: int
    end: int | None


class Journal:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.accesses: list[Access] = []
        self.events: list[Span] = []
        self.access_count = 0
        self._sequence = count()

    def access(self, time: int, transfer: Transfer) -> None:
        self.access_count += 1
        if self.accesses and self.accesses[-1].transfer == transfer:
            self.accesses[-1].repeats += 1
        else:
            self.accesses.append(Access(self._next(), time, transfer))

    def event(self, time: int, category: str, name: str, details: str = "") -> Span:
        self.events.append(Span(self._next(), category, name, details, time, time))
        return self.events[-1]

    def close(self, time: int, stop: Stop) -> None:
        self.events.append(Span(next(self._sequence), "stop", stop.reason, stop.details, time, time))

    def _next(self) -> int:
        if len(self.accesses) + len(self.events) >= _MAX_ENTRIES:
            raise Stop("log-limit", f"the log holds {_MAX_ENTRIES} accesses and events")
        return next(self._sequence)
