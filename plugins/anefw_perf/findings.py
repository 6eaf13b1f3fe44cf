"""What a program costs."""

from dataclasses import dataclass

from anefw import Evidence, Finding
from anefw_perf.systems import System


@dataclass(frozen=True, kw_only=True)
class TaskCost(Finding):
    """A task's estimated cost. Figures are None if it is not understood, and times if the chip has no rates."""

    view = "task_costs"
    subject = "task {task}"
    summary = "{macs} multiply-adds and {bytes_moved} bytes: {time_us:.3g} us on {chip}, bound by {bound}"
    index = ("task",)

    task: int
    kind: str
    """As in `operations`."""
    chip: str
    """The chip that the estimate is for."""
    macs: int | None = None
    """The multiply-adds of a convolution."""
    flops: int | None = None
    """Two for each multiply-add, and one for each element of any other operation."""
    bytes_moved: int | None = None
    """To and from main memory, with weights and padding."""
    weight_bytes: int | None = None
    """The part of that which is weights."""
    padding_bytes: int | None = None
    """The part of that which is padding."""
    cores: int | None = None
    """The cores that fetch weights."""
    lanes: int | None = None
    """The most output channels that each core works on at once."""
    compute_us: float | None = None
    """Microseconds of computing."""
    memory_us: float | None = None
    """Microseconds of moving tensors and weights."""
    time_us: float | None = None
    """The longer of the two or their sum, as the chip's `overlap` says, and `setup_us`."""
    bound: str | None = None
    """What takes the most time: `compute`, `memory`, `weights` or `setup`."""
    not_modelled: str | None = None
    """Settings of the task that may change its work, and that the estimate leaves out."""
    evidence: Evidence = "inferred"
    setup_us: float | None = None
    """Microseconds that any task takes, however small."""
    system: System | None = None
    """The system that the estimate is for, if the chip's figures name one."""


@dataclass(frozen=True, kw_only=True)
class ProgramCost(Finding):
    """What a program is estimated to cost. Times are None for a chip that has no figures."""

    view = "program_costs"
    subject = "{chip}"
    summary = "{macs} multiply-adds and {bytes_moved} bytes: {time_us:.3g} us, bound by {bound}"

    chip: str
    """The chip that the estimate is for."""
    tasks: int
    """How many tasks it has."""
    unknown_tasks: int
    """How many are not understood. They are left out of the counts, and leave the program with no time."""
    macs: int
    """The multiply-adds of its convolutions."""
    bytes_moved: int
    """To and from main memory, with weights and padding."""
    padding_bytes: int
    """The part of that which is padding."""
    launch_us: float | None
    """Microseconds to launch it."""
    time_us: float | None
    """Microseconds in all, with the launch."""
    bound: str | None
    """What takes the most time: `launch`, or what bounds a task."""
    peak_tflops: float | None = None
    """The chip's rate of computing that the estimate takes."""
    bandwidth_gb_s: float | None = None
    """Its rate of moving tensors."""
    weight_bandwidth_gb_s: float | None = None
    """Its rate of fetching weights."""
    evidence: Evidence = "inferred"
    system: System | None = None
    """The system that the estimate is for, if the chip's figures name one."""


@dataclass(frozen=True, kw_only=True)
class Advice(Finding):
    """Something that would make a program cheaper."""

    view = "cost_advice"
    subject = "{rule}"
    summary = "{message}"

    rule: str
    """A short name for this kind of advice, such as `padding`."""
    task: int | None
    """The first task that it applies to. None if it is about the whole program."""
    tasks: int
    """How many tasks it applies to."""
    message: str
    """The advice."""
    evidence: Evidence = "inferred"
    saving_us: float | None = None
    """What the cost model says that following it would save. For the launch, that is with two programs as one."""
