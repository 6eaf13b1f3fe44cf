"""Findings about what happened during a run, in order."""

from dataclasses import dataclass

from anefw.model.findings import Finding


@dataclass(frozen=True, kw_only=True)
class Event(Finding):
    """A span or a moment of one run, on that run's own clock."""

    view = "events"
    subject = "{label} #{seq}"
    summary = "{category} {name}: {details}"
    index = ("label", "seq")

    label: str
    """Which run. Its accesses in `mmio_accesses` have the same label."""
    seq: int
    """The order in which the run's events began. Its accesses are counted in the same sequence."""
    category: str
    """`command`, `call`, `task`, `dma`, `message`, `fault`, `stop`, or whatever a device of a plugin says."""
    name: str
    start_time: float | None = None
    end_time: float | None = None
    """Equal to `start_time` for a moment. Either is None where it is not known."""
    time_unit: str | None = None
    """`instructions` for emulated code: how many had been executed."""
    details: str = ""
