"""What running a program, and reading its constants, stores."""

from dataclasses import dataclass
from typing import Literal

from anefw import Evidence, Finding


@dataclass(frozen=True, kw_only=True)
class Emulation(Finding):
    """A run of a program on random inputs, in the hardware's arithmetic."""

    view = "emulations"
    subject = "program"
    summary = "{outcome}: {detail}"

    ran: bool
    """Whether it ran to its end."""
    outcome: Literal["ran", "refused", "over_budget"]
    """How it ended."""
    detail: str
    """The outputs' names, or why there are none."""
    task: int | None = None
    """The task that was refused."""
    seed: int
    """The seed of the inputs."""
    steps: int | None
    """The work that it takes: a step is a value read or written, or 32 multiply-adds."""
    output_sha256: str | None = None
    """The hash of its outputs, in the order of their names."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class EmulationHazard(Finding):
    """A warning from a run in `emulations`, as `anefw run` gives."""

    view = "emulation_hazards"
    subject = "{kind}"
    summary = "{message}"

    task: int | None
    kind: str
    """`overflow`, `near_zero`, `small_products`, `unwritten`, `outside` or `assumed`."""
    count: int
    """How many values it concerns."""
    message: str
    """The warning."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class LookupTable(Finding):
    """A task's activation table, and the function that is nearest to it."""

    view = "lookup_tables"
    subject = "task {task}"
    summary = "a table of {function}"

    task: int
    kind: str
    """How the table is indexed, such as `from_zero` or `reciprocal`."""
    function: str
    """The nearest function, or `unknown` if nothing is near."""
    input_scale: float
    """What the task multiplies the table's input by."""
    worst_error: float | None = None
    """The largest error from `low` to `high`: absolute where the function is within ±1, and relative beyond."""
    worst_input: float | None = None
    """The input that has that error."""
    low: float | None = None
    """The lowest input that was compared."""
    high: float | None = None
    """The highest."""
    table_sha256: str
    """The hash of the table's bytes."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class TableCurve(Finding):
    """What one of a program's distinct lookup tables gives, at evenly spaced inputs."""

    view = "table_curves"
    subject = "table {table_sha256}"
    summary = "its results from {first_input:.4g} to {last_input:.4g}"

    table_sha256: str
    """As in `lookup_tables`."""
    first_input: float
    """The input of the first result."""
    last_input: float
    """The input of the last."""
    results: tuple[float | None, ...]
    """A JSON list, with null for an infinite result."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class WeightStatistics(Finding):
    """The weights of a task."""

    view = "weight_statistics"
    subject = "task {task}"
    summary = "{count} weights, of sparsity {sparsity:.3g}"

    task: int
    count: int
    """How many there are."""
    sparsity: float
    """The share of zeros, from 0 to 1."""
    subnormal: int
    """How many are subnormal."""
    not_finite: int
    """How many are infinite or NaN."""
    minimum: float | None
    """The least finite weight."""
    maximum: float | None
    """The greatest finite weight."""
    mean: float | None
    """The mean of the finite weights."""
    deviation: float | None
    """Their standard deviation."""
    compressed: bool
    """Whether they are stored without their zeros."""
    has_bias: bool
    """Whether a bias goes with them."""
    evidence: Evidence = "observed"
