"""What running a program, and reading its constants, stores."""

from dataclasses import dataclass
from typing import Literal

from anefw import Evidence, Finding


@dataclass(frozen=True, kw_only=True)
class Emulation(Finding):
    view = "emulations"
    subject = "program"
    summary = "{outcome}: {detail}"

    ran: bool
    outcome: Literal["ran", "refused", "over_budget"]
    detail: str
    """The outputs' names, or why there are none."""
    task: int | None = None
    """The task that was refused."""
    seed: int
    steps: int | None
    output_sha256: str | None = None
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class EmulationHazard(Finding):
    view = "emulation_hazards"
    subject = "{kind}"
    summary = "{message}"

    task: int | None
    kind: str
    count: int
    message: str
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class LookupTable(Finding):
    view = "lookup_tables"
    subject = "task {task}"
    summary = "a table of {function}"

    task: int
    kind: str
    function: str
    """`unknown` if nothing is near."""
    input_scale: float
    worst_error: float | None = None
    worst_input: float | None = None
    low: float | None = None
    high: float | None = None
    table_sha256: str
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
    """The minimum, maximum, mean and deviation are those of the finite weights."""

    view = "weight_statistics"
    subject = "task {task}"
    summary = "{count} weights, of sparsity {sparsity:.3g}"

    task: int
    count: int
    sparsity: float
    subnormal: int
    not_finite: int
    minimum: float | None
    maximum: float | None
    mean: float | None
    deviation: float | None
    compressed: bool
    has_bias: bool
    evidence: Evidence = "observed"
