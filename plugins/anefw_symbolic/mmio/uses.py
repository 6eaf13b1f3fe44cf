"""Each function's use of each pointer, and which other uses may be of the same pointer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from anefw.code import Location, PointerPath
from anefw_symbolic.mmio.survey import Mark, Member, Pointer, Site, Survey
from anefw_symbolic.mmio.trails import Origin

# A member's offset names it only within one source file, whose functions a linker keeps together.
NEIGHBOURHOOD = 0x4000

Basis = Mark | Literal["mapped", "volatile", "shape"]


class Verdict(NamedTuple):
    """Why a pointer is taken for a device."""

    basis: Basis
    is_shared: bool = False
    """Whether the evidence is that of another use of the same pointer."""


@dataclass(eq=False)
class Use:
    function: int
    pointer: Pointer
    sites: list[Site] = field(default_factory=list)
    callees: "list[Use]" = field(default_factory=list)
    """The parameters that it is passed as."""
    callers: "list[Use]" = field(default_factory=list)
    verdict: Verdict | None = None
    is_memory: bool = False
    may_be_memory: bool = False
    """Whether some of its sources are, as a stack variable or an allocation is. Weak evidence then does not count."""
    is_never_device: bool = False
    """Whether it stays memory even where a call that leads to its accesses seems to reach a device."""

    @property
    def is_open(self) -> bool:
        return self.verdict is None and not self.is_memory

    @property
    def scans_bytes(self) -> bool:
        """Whether it reads byte after byte, as text and packed formats are read."""
        reads = (target for site in self.sites if site.width == 1 and not site.is_write for target in site.targets)
        return any(1 in target.strides or target.added or target.offset is None for target in reads)

    @property
    def origin(self) -> Origin:
        return Origin.of(self.function, Location(self.pointer.path))


class Uses:
    def __init__(self, surveys: Sequence[Survey]) -> None:
        self._uses = {
            (survey.function.address, path): Use(survey.function.address, pointer)
            for survey in surveys
            for path, pointer in survey.pointers.items()
        }
        for survey in surveys:
            for site in survey.sites:
                for path in dict.fromkeys(target.pointer for target in site.targets):
                    self._uses[survey.function.address, path].sites.append(site)
        self._by_member: dict[tuple[Member, int], list[tuple[tuple[Member, ...], Use]]] = defaultdict(list)
        for use in self:
            self._index(use)

    def __iter__(self) -> Iterator[Use]:
        return iter(self._uses.values())

    def of(self, function: int, path: PointerPath) -> Use:
        return self._uses[function, path]

    def namesakes(self, use: Use) -> Iterator[list[Use]]:
        """Nearby uses of what may be the same member: first those reached alike, then all at its offset."""
        path = use.pointer.members
        if not path:
            return
        member = path[-1]
        buckets = dict.fromkeys(_bucket(member, use.function + n * NEIGHBOURHOOD) for n in (-1, 0, 1))
        near = [
            (theirs, other)
            for bucket in buckets
            for theirs, other in self._by_member.get(bucket, ())
            if member.is_global or abs(other.function - use.function) <= NEIGHBOURHOOD
        ]
        yield [other for theirs, other in near if theirs[-2:] == path[-2:]]
        yield [other for _, other in near]

    def _index(self, use: Use) -> None:
        for path in (use.pointer.members, *sorted(use.pointer.stored_in)):
            if path:
                self._by_member[_bucket(path[-1], use.function)].append((path, use))
        for callee, number in sorted(use.pointer.passed_to):
            received = self._uses.get((callee, PointerPath.register(number)))
            # Only a register that the callee accesses through is known to be an argument.
            if received is not None and (received.sites or received.pointer.is_memory):
                use.callees.append(received)
                received.callers.append(use)


def _bucket(member: Member, function: int) -> tuple[Member, int]:
    return member, 0 if member.is_global else function // NEIGHBOURHOOD
