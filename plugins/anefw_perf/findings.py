"""What a program costs. Times are None for a chip that has no figures."""

from dataclasses import dataclass

from anefw import Evidence, Finding


@dataclass(frozen=True, kw_only=True)
class TaskCost(Finding):
    """A task that is not understood has only its number and kind."""

    view = "task_costs"
    subject = "task {task}"
    summary = "{macs} multiply-adds and {bytes_moved} bytes: {time_us:.3g} us on {chip}, bound by {bound}"
    index = ("task",)

    task: int
    kind: str
    chip: str
    macs: int | None = None
    """The multiply-adds of a convolution."""
    flops: int | None = None
    """Two for each multiply-add, and one for each element of any other operation."""
    bytes_moved: int | None = None
    """To and from main memory, with weights and padding."""
    weight_bytes: int | None = None
    padding_bytes: int | None = None
    cores: int | None = None
    lanes: int | None = None
    compute_us: float | None = None
    memory_us: float | None = None
    time_us: float | None = None
    bound: str | None = None
    """`compute`, `memory` or `weights`."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class ProgramCost(Finding):
    view = "program_costs"
    subject = "{chip}"
    summary = "{macs} multiply-adds and {bytes_moved} bytes: {time_us:.3g} us, bound by {bound}"

    chip: str
    tasks: int
    unknown_tasks: int
    """They are left out of the counts, and leave the program with no time."""
    macs: int
    bytes_moved: int
    padding_bytes: int
    launch_us: float | None
    time_us: float | None
    """With the launch."""
    bound: str | None
    """What takes the most time: `launch`, or what bounds a task."""
    peak_tflops: float | None = None
    """The chip's rate of computing that the estimate takes."""
    bandwidth_gb_s: float | None = None
    """Its rate of moving tensors."""
    weight_bandwidth_gb_s: float | None = None
    """Its rate of fetching weights."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class Advice(Finding):
    view = "cost_advice"
    subject = "{rule}"
    summary = "{message}"

    rule: str
    task: int | None
    """The first of those that it applies to. None if it is about the whole program."""
    tasks: int
    message: str
    evidence: Evidence = "inferred"
