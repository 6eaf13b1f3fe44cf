"""What the survey stores beside accesses: the guesses that it keeps apart, and how much code it covers."""

from dataclasses import dataclass
from typing import Any

from anefw import Address, Finding
from anefw.code import UserNames


@dataclass(frozen=True, kw_only=True)
class MmioCandidate(Finding):
    """A base that may be a device's, on evidence too weak for a finding. It is in no register map, header or diff."""

    view = "mmio_candidates"
    subject = "{device}"
    summary = "may be a device (rank {rank})"

    rank: int
    """Its place among the image's candidates, from 1 for the likeliest."""
    device: str
    """What it would be called in `mmio_accesses`."""
    reasons: tuple[str, ...]
    """What speaks for it, and why that is not enough."""
    offsets: tuple[str, ...]
    """Those at which its bases are accessed, in hex."""
    functions: tuple[str, ...]
    """The names of the functions that use it."""
    address: Address
    """Of its first access."""
    instructions: tuple[str, ...]
    """The addresses of all its accesses, in hex."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        return {"functions": tuple(sorted(names.function(name) or name for name in self.functions))}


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
