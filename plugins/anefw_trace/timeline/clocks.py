"""Put each source's own counts on the timeline's one axis, and say when they are not times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from anefw_trace.timeline.sources import Source, called

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_FREE_RUNNING = ("ticks",)


class Clock(NamedTuple):
    unit: str | None
    """None where only the order is known."""
    rate: float | None
    """Counts a second. Without one, each count is drawn as a microsecond."""
    zero: float
    offset: float

    def microseconds(self, count: float) -> float:
        return round(1e6 * self.offset + (count - self.zero) * (1e6 / self.rate if self.rate else 1), 3)

    @property
    def caveat(self) -> str:
        if self.rate:
            return ""
        return f" (not time: {self.unit}, each drawn as 1 us)" if self.unit else " (not time: order only)"


@dataclass
class Placed:
    source: Source
    offset: float = 0.0
    rate: float | None = None
    is_aligned: bool = False
    """Whether the user said how its clock stands to the others."""
    _clocks: dict[str | None, Clock] = field(default_factory=dict)

    def clock(self, unit: str | None, count: float) -> Clock:
        """The clock of a unit. One that ran before the source began starts from the first count asked for."""
        if unit not in self._clocks:
            rate = _PER_SECOND.get(unit, self.rate) if unit else None
            self._clocks[unit] = Clock(unit, rate, count if unit in _FREE_RUNNING else 0, self.offset)
        return self._clocks[unit]


def place(sources: Sequence[Source], offsets: Mapping[str, float], rates: Mapping[str, float]) -> list[Placed]:
    placed = {id(source): Placed(source) for source in sources}
    for pattern, offset in offsets.items():
        for source in called(sources, pattern):
            placed[id(source)].offset, placed[id(source)].is_aligned = offset, True
    for pattern, rate in rates.items():
        for source in called(sources, pattern):
            placed[id(source)].rate = rate
    # Viewers drop what lies before zero.
    earliest = min(0.0, *(one.offset for one in placed.values()))
    for one in placed.values():
        one.offset -= earliest
    return list(placed.values())
