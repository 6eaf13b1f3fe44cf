"""Turn the sites that may reach a device, on evidence too weak for a finding, into ranked candidates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from anefw_symbolic.mmio.devices import Reach
from anefw_symbolic.mmio.findings import MmioCandidate
from anefw_symbolic.mmio.identity import Identities
from anefw_symbolic.mmio.naming import Names

_REASONS = {
    "barrier": "barriers guard its accesses, but threads of a process need those too",
    "volatile": "it is volatile, but so is what the threads of a process share",
    "mapped": "it is mapped, but a process maps files and buffers too",
    "absolute": "it is a constant address, but those of a process are not physical",
    "shape": "it is used as registers are: mostly 32-bit words, at several offsets, and some written",
}
"""By basis, the strongest first."""


def by_candidate(reached: Sequence[Reach], identities: Identities, names: Names) -> dict[str, list[Reach]]:
    """By the name that each would have as a device."""
    by_device: dict[str, list[Reach]] = defaultdict(list)
    for reach in reached:
        function = reach.survey.function.address
        positions = (position for target in reach.targets for position in identities.locate(function, target.pointer))
        by_device[names.devices(position.device for position in positions)].append(reach)
    return by_device


def candidates(by_device: Mapping[str, Sequence[Reach]]) -> Iterator[MmioCandidate]:
    """Those with the strongest reason come first, then those with a poll, then those with most registers."""

    def merit(device: str) -> tuple[int, bool, int, str]:
        own = by_device[device]
        strength = min(list(_REASONS).index(reach.verdict.basis) for reach in own)
        return strength, not _is_polled(own), -len(_offsets(own)), device

    for rank, device in enumerate(sorted(by_device, key=merit), 1):
        own = by_device[device]
        bases = {reach.verdict.basis for reach in own}
        reasons = [reason for basis, reason in _REASONS.items() if basis in bases]
        if _is_polled(own):
            reasons.append("a loop waits on it")
        yield MmioCandidate(
            evidence="inferred",
            rank=rank,
            device=device,
            reasons=tuple(reasons),
            offsets=tuple(map(hex, _offsets(own))),
            functions=tuple(sorted({reach.survey.function.name for reach in own})),
            address=own[0].site.address,
            instructions=tuple(map(hex, sorted({reach.site.address for reach in own}))),
        )


def _offsets(reached: Sequence[Reach]) -> list[int]:
    return sorted({target.offset for reach in reached for target in reach.targets if target.offset is not None})


def _is_polled(reached: Sequence[Reach]) -> bool:
    return any(reach.site.polls for reach in reached)
