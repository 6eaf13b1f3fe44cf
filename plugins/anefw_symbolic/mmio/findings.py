"""How much of an image's code the analysis covers."""

from dataclasses import dataclass

from anefw import Finding


@dataclass(frozen=True, kw_only=True)
class CodeCoverage(Finding):
    """What the bytes of one executable section are. The four counts add up to its stored size."""

    view = "code_coverage"
    subject = "{section}"
    summary = "{analysed} bytes analysed, {gaps} in gaps"

    section: str
    """The section's name."""
    analysed: int
    """In functions, and in no gap."""
    data: int
    """Literal pools, and words between functions that cannot run."""
    padding: int
    """Zeros, `nop` and traps between functions."""
    gaps: int
    """Those that `analysis_gaps` has for this analyzer."""
