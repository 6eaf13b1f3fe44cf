"""The energy that a power log gives to a span of time."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from anefw_trace.timeline.clocks import Placed

_ROUNDING = 0.01
"""In microseconds."""


class _Interval(NamedTuple):
    start: float
    end: float
    milliwatts: float


class Meter:
    def __init__(self, log: Placed) -> None:
        self.log = log
        self._rails: dict[str, list[_Interval]] = defaultdict(list)
        at = log.clock("s", 0).microseconds
        for sample in log.source.power:
            if sample.start_seconds is not None and sample.seconds:
                end = sample.start_seconds + sample.seconds
                self._rails[sample.rail].append(_Interval(at(sample.start_seconds), at(end), sample.milliwatts))

    def millijoules(self, start: float, end: float) -> dict[str, float]:
        """For each rail whose samples cover all of a span, given in microseconds."""
        energies = {}
        for rail, intervals in self._rails.items():
            reached, energy = start, 0.0
            for index in range(bisect_right(intervals, start, key=lambda interval: interval.end), len(intervals)):
                interval = intervals[index]
                if reached >= end or interval.start > reached + _ROUNDING:
                    break
                energy += interval.milliwatts * (min(interval.end, end) - reached) / 1e6
                reached = interval.end
            if reached + _ROUNDING >= end and reached > start:
                energies[rail] = energy
        return energies
