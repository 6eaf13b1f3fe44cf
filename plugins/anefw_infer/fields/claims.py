"""What field inference finds, and how evidence is counted."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from math import lgamma, log
from typing import Any, Literal, NamedTuple

from anefw_infer.bits import ones
from anefw_infer.probes import Location, Probe

Encoding = Literal["unsigned", "signed", "fp16", "fp32"]
Column = dict[Probe, int]
"""What the probes that write a register, in the task at one position, write there."""

LEAST_GAIN = 3.0
FIRM_GAIN = 8.0
COINCIDENCE = "coincidence"


class Array(NamedTuple):
    start: int
    length: int
    stride: int

    @property
    def locations(self) -> list[Location]:
        return [Location(self.start + index * self.stride) for index in range(self.length)]


@dataclass(frozen=True, kw_only=True)
class Claim:
    """In the task at one position, some bits of one register follow a formula."""

    task: int = 0
    location: Location = field(default=Location(0))
    lsb: int
    width: int
    formula: str
    parameter: str | None
    """Set if the bits are that parameter itself, or that less `bias`."""
    probes: tuple[Probe, ...]
    """Those that agree."""
    instructions: int = 0
    """How many agree, in a stream of fixed-width instructions."""
    held_out: int
    """How many of them played no part in fixing the formula's constants."""
    chance: float
    """Bits: how unlikely it is that shuffled labels would fit."""
    gain: float
    """Bits that the claim saves, less those that it takes to state it."""
    condition: str = ""
    rivals: tuple[str, ...] = ()
    next_probes: tuple[Mapping[str, Any], ...] = ()
    encoding: Encoding = "unsigned"
    bias: int = 0
    enum: Mapping[int, str] = field(default_factory=dict)
    reset: int | None = None
    """The bits' value in the probes that leave the register out, if the formula gives them all the same."""
    array: Array | None = None
    roles: tuple[str, ...] = ()
    """The roles that the bits may have, by the tensors of the probes."""
    by_tensors: bool = False
    """The formula is over the tensors' sizes and strides, and not over the parameters."""

    @property
    def support(self) -> int:
        return self.instructions or len(self.probes)

    @property
    def mask(self) -> int:
        return ones(self.lsb, self.width)


def arrangements(values: Iterable[Hashable]) -> float:
    """The logarithm, in bits, of the number of distinct orders of some values."""
    counts = Counter(values)
    return (lgamma(counts.total() + 1) - sum(lgamma(count + 1) for count in counts.values())) / log(2)
