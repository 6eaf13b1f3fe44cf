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
    """`command`, `call`, `import`, `message`, `task`, `dma`, `poll`, `hazard`, `note`, `stop`, or a plugin's word."""
    name: str
    """The command, function or other thing that it is about."""
    start_time: float | None = None
    """When it began. None where that is not known."""
    end_time: float | None = None
    """When it ended, which for a moment is `start_time`. None where that is not known."""
    time_unit: str | None = None
    """`instructions` for emulated code: how many had been executed."""
    details: str = ""
    """The rest, in words."""
