"""Decide which pointers are to devices, from the surveys of a whole image."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from anefw_symbolic.engine.places import parameter
from anefw_symbolic.mmio.origins import Origin, Origins
from anefw_symbolic.mmio.shape import has_device_shape
from anefw_symbolic.mmio.survey import Site, Spot, Survey, Target, Use

# A field's offset names it only within one source file, whose functions a linker keeps together.
NEIGHBOURHOOD = 0x4000
_NEAR = 0x400
_CALL_DEPTH = 2
_CERTAIN = ("erratum", "barrier")


class Reach(NamedTuple):
    survey: Survey
    site: Site
    targets: list[Target]
    """Those of the site's targets that are devices."""
    basis: str


class Devices:
    def __init__(self, surveys: Sequence[Survey], origins: Origins) -> None:
        self._surveys, self._origins = surveys, origins
        self._uses = {
            (survey.function.address, path): Use(survey.function.address, pointer)
            for survey in surveys
            for path, pointer in survey.pointers.items()
        }
        for survey in surveys:
            for site in survey.sites:
                for path in dict.fromkeys(target.pointer for target in site.targets):
                    self._uses[survey.function.address, path].sites.append(site)
        self._by_field: dict[tuple[str, int], list[tuple[tuple[str, ...], Use]]] = defaultdict(list)
        self._callees: dict[Use, list[Use]] = defaultdict(list)
        self._callers: dict[Use, list[Use]] = defaultdict(list)
        for use in self._uses.values():
            self._index(use)
        self._decide()

    def reached(self) -> Iterator[Reach]:
        """The sites that reach a device. An accessor and the calls to it vouch for each other."""
        pairs = [(survey, site) for survey in self._surveys for site in survey.sites]
        found = [self._targets(survey, site) for survey, site in pairs]
        verdicts = [(site, basis) for (_, site), (_, basis) in zip(pairs, found, strict=True) if basis]
        called = {site.instruction: basis for site, basis in verdicts if site.is_call and basis != "regmap"}
        marked = {site.address: basis for site, basis in verdicts if basis in _CERTAIN and not site.is_call}
        for (survey, site), (targets, basis) in zip(pairs, found, strict=True):
            if basis := basis or (marked if site.is_call else called).get(site.instruction):
                yield Reach(survey, site, targets or list(site.targets), basis)

    def undecided(self) -> Iterator[Use]:
        """The pointers that nothing shows to be either to a device or to memory."""
        return (use for use in self._uses.values() if use.is_open and use.sites)

    def _targets(self, survey: Survey, site: Site) -> tuple[list[Target], str | None]:
        bases = {target: self._uses[survey.function.address, target.pointer].basis for target in site.targets}
        return [target for target, basis in bases.items() if basis], next(filter(None, bases.values()), None)

    def _index(self, use: Use) -> None:
        for fields in (use.pointer.fields, *sorted(use.pointer.stored_in)):
            if fields:
                self._by_field[_bucket(fields[-1], use.function)].append((fields, use))
        for callee, number in sorted(use.pointer.passed_to):
            received = self._uses.get((callee, parameter(number)))
            # Only a register that the callee accesses through is known to be an argument.
            if received is not None and (received.sites or received.pointer.is_memory):
                self._callees[use].append(received)
                self._callers[received].append(use)

    def _decide(self) -> None:
        for use in self._uses.values():
            pointer = use.pointer
            use.is_memory = pointer.is_memory or any(callee.pointer.is_memory for callee in self._callees[use])
            if pointer.mark == "erratum" or not pointer.is_memory:
                use.basis = pointer.mark
            if use.basis is None and not pointer.is_memory and use.sites:
                kinds = self._origins.kinds(Origin(use.function, Spot(pointer.path)))
                if "device" in kinds and "memory" not in kinds:
                    use.basis = "absolute"
                elif kinds == {"memory"}:
                    use.is_memory = True
        if any(use.basis == "erratum" for use in self._uses.values()):
            for use in [use for use in self._uses.values() if self._is_descriptor(use)]:
                use.basis, use.is_memory = None, True
        self._spread()
        self._assign(lambda use: "shape" if has_device_shape(use, self._namesakes(use)) else None)
        self._spread()

    def _is_descriptor(self, use: Use) -> bool:
        """`dma_wmb` looks like `writel`, but comes among plain writes to what others read plainly."""
        if use.basis != "barrier" or use.pointer.barriers >= len(use.sites):
            return False
        alike = next(self._namesakes(use), [])
        return any(other.is_memory for other in alike) and all(other.basis in (None, "barrier") for other in alike)

    def _spread(self) -> None:
        """Extend verdicts to other functions, by a few steps only, so that one error cannot flood all."""
        self._assign(lambda use: _verdict(use, self._callees[use]))
        self._assign(self._from_namesakes)
        for _ in range(_CALL_DEPTH):
            self._assign(lambda use: _verdict(use, self._callers[use]))

    def _assign(self, basis_of: Callable[[Use], str | None]) -> None:
        for use, basis in [(use, basis_of(use)) for use in self._uses.values() if use.is_open]:
            use.basis = basis

    def _from_namesakes(self, use: Use) -> str | None:
        decided = (others for others in self._namesakes(use) if not all(other.is_open for other in others))
        return _verdict(use, next(decided, []))

    def _namesakes(self, use: Use) -> Iterator[list[Use]]:
        """Nearby uses of what may be the same field: first those reached alike, then all at its offset."""
        fields = use.pointer.fields
        if not fields:
            return
        buckets = dict.fromkeys(_bucket(fields[-1], use.function + n * NEIGHBOURHOOD) for n in (-1, 0, 1))
        is_global = fields[-1].startswith("*")
        near = [
            (theirs, other)
            for bucket in buckets
            for theirs, other in self._by_field.get(bucket, ())
            if is_global or abs(other.function - use.function) <= NEIGHBOURHOOD
        ]
        yield [other for theirs, other in near if theirs[-2:] == fields[-2:]]
        yield [other for _, other in near]


def _verdict(use: Use, others: Sequence[Use]) -> str | None:
    """Let other uses of what may be the same pointer vote, the nearest loudest."""
    # A regmap is a structure in memory, and vouches for no pointer that is read through.
    devices = [other for other in others if other.basis not in (None, "regmap")]
    if not devices or not _widths_agree(use, devices):
        return None
    memory = [other for other in others if other.is_memory and not other.basis]
    votes = [sum(1 / (abs(o.function - use.function) + _NEAR) for o in side) for side in (devices, memory)]
    if votes[0] <= 2 * votes[1]:
        return None
    return "shape" if all(device.basis == "shape" for device in devices) else "same-pointer"


def _bucket(field: str, function: int) -> tuple[str, int]:
    return field, 0 if field.startswith("*") else function // NEIGHBOURHOOD


def _widths_agree(use: Use, devices: Sequence[Use]) -> bool:
    known = {site.width for device in devices for site in device.sites}
    return not known or {site.width for site in use.sites} <= known | {4}
