"""Decide which pointers are to devices, from the surveys of a whole image.

The rules run from the strongest evidence to the weakest. Each says which input needs it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from anefw import CodeImage
from anefw_symbolic.mmio.origins import Origins
from anefw_symbolic.mmio.shape import REGISTER_WIDTH, has_device_shape, is_volatile_device, looks_like_registers
from anefw_symbolic.mmio.sources import Sources
from anefw_symbolic.mmio.survey import DECLARED, Member, Site, Survey, Target
from anefw_symbolic.mmio.trails import MEMORY, Origin
from anefw_symbolic.mmio.uses import Use, Uses, Verdict

# These mark the very instruction, so they hold for an accessor whoever calls it.
_OF_THE_INSTRUCTION = ("erratum", "barrier")
# In a process, constants are not physical addresses, and barriers, `volatile` and mappings serve threads and files.
_ORDINARY_IN_A_PROCESS = ("absolute", "barrier", "mapped", "volatile")
# A kernel's module has no physical addresses either. Those that nfsd seems to have, as 0x34270000, are error codes.
_ORDINARY_IN_A_MODULE = ("absolute",)
# How many calls deep a parameter inherits a verdict. More would let one error flood the image.
_CALL_DEPTH = 2
# In armmmci, the next function uses another structure's member at the same offset, and must not decide alone.
_NEAREST_NAMESAKES = 5
# Where a mapping is only stored, its registers may have any width but a pointer's.
_NARROW_WIDTHS = (1, 2)


class Reach(NamedTuple):
    survey: Survey
    site: Site
    targets: list[Target]
    """Those of the site's targets that are devices."""
    verdict: Verdict


class Devices:
    def __init__(self, image: CodeImage, surveys: Sequence[Survey], origins: Origins) -> None:
        self._surveys = surveys
        self._origins = origins
        self._weak: tuple[str, ...] = ("shape",)
        if image.is_hosted:
            self._weak += _ORDINARY_IN_A_PROCESS
        if image.is_module:
            self._weak += _ORDINARY_IN_A_MODULE
        self._uses = Uses(surveys)
        self._sources = Sources(self._uses, origins)
        self._device_members: set[Member] = set()
        """Those that some device is kept in. Most pointers come from none, and need no search for namesakes."""
        self._is_linux = any(use.pointer.mark == "erratum" for use in self._uses)
        for use in self._uses:
            self._by_own_signs(use)
        if self._is_linux:
            self._withdraw(self._is_dma_descriptor)
        self._spread()
        for rule in (self._by_volatility, self._by_shape):
            self._assign(rule)
            self._spread()

    def is_candidate(self, verdict: Verdict) -> bool:
        """Whether the evidence is too weak for a finding."""
        return verdict.basis in self._weak

    def is_ram(self, origin: Origin) -> bool:
        """Whether it is a constant address that the whole image uses as memory."""
        return origin.address is not None and any(map(self._sources.is_ram, self._origins.sources(origin)))

    def reached(self) -> Iterator[Reach]:
        """The sites that reach a device. An accessor and the calls to it vouch for each other."""
        own = [self._reach(survey, site) for survey in self._surveys for site in survey.sites]
        by_calls: dict[int, Verdict] = {}
        by_accessor: dict[int, Verdict] = {}
        for _, site, _, verdict in sorted(filter(None, own), key=lambda reach: self.is_candidate(reach.verdict)):
            if site.is_call and verdict.basis not in ("regmap", "accessor", "notes"):
                by_calls.setdefault(site.instruction, verdict)
            elif not site.is_call and verdict.basis in _OF_THE_INSTRUCTION and not verdict.is_shared:
                by_accessor.setdefault(site.address, verdict)
        sites = ((survey, site) for survey in self._surveys for site in survey.sites)
        for (survey, site), reach in zip(sites, own, strict=True):
            vouched = (by_accessor if site.is_call else by_calls).get(site.instruction)
            if any(self._uses.of(survey.function.address, target.pointer).is_never_device for target in site.targets):
                continue
            if vouched and (reach is None or self.is_candidate(reach.verdict) > self.is_candidate(vouched)):
                yield Reach(survey, site, list(site.targets), vouched)
            elif reach:
                yield reach

    def undecided(self) -> Iterator[Use]:
        """The pointers that nothing shows to be either to a device or to memory."""
        return (use for use in self._uses if use.is_open and use.sites)

    def _reach(self, survey: Survey, site: Site) -> Reach | None:
        verdicts = {
            target: verdict
            for target in site.targets
            if (verdict := self._uses.of(survey.function.address, target.pointer).verdict)
        }
        if not verdicts:
            return None
        best = min(verdicts.values(), key=self.is_candidate)
        targets = [one for one, verdict in verdicts.items() if self.is_candidate(verdict) == self.is_candidate(best)]
        return Reach(survey, site, targets, best)

    def _by_own_signs(self, use: Use) -> None:
        """How the function uses the pointer, and where the pointer comes from."""
        pointer = use.pointer
        if pointer.mark in DECLARED:
            use.verdict = Verdict(pointer.mark)
            return
        sources = self._origins.sources(use.origin) if use.sites or pointer.stored_in else frozenset()
        use.may_be_memory = MEMORY in sources
        is_sole = all(source.is_device for source in sources)
        devices = [source for source in sources if self._sources.is_device(source, is_sole=is_sole)]
        in_ram = bool(sources) and all(source == MEMORY or self._sources.is_ram(source) for source in sources)
        # A mailbox in SRAM is copied from like RAM, and yet written word by word at its constant address.
        is_sure = pointer.mark in ("regmap", "ioremap") or (pointer.mark == "absolute" and _acts_on_registers(use))
        # TF-A's SCMI messages lie on the stack, and are written after a barrier.
        if pointer.is_memory or (in_ram and not is_sure):
            use.is_memory = True
            use.is_never_device = in_ram
        elif pointer.mark and not self._is_stray_barrier(use):
            use.verdict = Verdict(pointer.mark)
        elif devices and not use.may_be_memory:
            use.verdict = Verdict("absolute" if all(source.kind == "absolute" for source in devices) else "mapped")
        else:
            use.is_never_device = use.may_be_memory and _only_scans(use)
            use.is_memory = use.is_never_device or any(callee.pointer.is_memory for callee in use.callees)

    def _is_stray_barrier(self, use: Use) -> bool:
        """Circle publishes a handler in its timer object with one `dsb`, where U-Boot's `writel` has one each time."""
        is_guarded = 2 * use.pointer.barriers >= len(use.sites)
        return use.pointer.mark == "barrier" and not (self._is_linux or is_guarded or looks_like_registers([use]))

    def _is_dma_descriptor(self, use: Use) -> bool:
        """Linux's `dma_wmb` looks like `writel`, but comes among plain writes to what others read plainly."""
        if use.verdict != Verdict("barrier") or use.pointer.barriers >= len(use.sites):
            return False
        alike = next(self._uses.namesakes(use), [])
        has_better_sign = any(other.verdict not in (None, Verdict("barrier")) for other in alike)
        return any(other.is_memory for other in alike) and not has_better_sign

    def _by_volatility(self, use: Use) -> Verdict | None:
        """A kext that is handed its mapping has no other sign: it spins on a status, or writes one word twice."""
        return Verdict("volatile") if is_volatile_device(use, self._uses.namesakes(use)) else None

    def _by_shape(self, use: Use) -> Verdict | None:
        return Verdict("shape") if has_device_shape(use, self._uses.namesakes(use)) else None

    def _by_callees(self, use: Use) -> Verdict | None:
        """`init(dev->base)`, where only `init` has the barriers."""
        return _unanimous(use, use.callees)

    def _by_callers(self, use: Use) -> Verdict | None:
        """A helper with `writel_relaxed` alone, which is given a known base."""
        return _unanimous(use, use.callers)

    def _by_namesakes(self, use: Use) -> Verdict | None:
        """A callback that takes the base from the same member as its neighbours."""
        if not use.pointer.members or use.pointer.members[-1] not in self._device_members:
            return None
        reached_alike, same_offset = self._uses.namesakes(use)
        voters = _voters(reached_alike)
        # Every structure has a member at 0 or 8, so the offset alone counts only for what writes or waits.
        if not voters and _acts_on_registers(use):
            voters = _voters(same_offset)
        nearest = sorted(voters, key=lambda other: abs(other.function - use.function))[:_NEAREST_NAMESAKES]
        devices = [other for other in nearest if other.verdict]
        is_device = bool(devices) and (nearest[0] is devices[0] or 2 * len(devices) > len(nearest))
        return _unanimous(use, devices, voters) if is_device else None

    def _spread(self) -> None:
        self._assign(self._by_callees)
        paths = (path for use in self._uses if use.verdict for path in (use.pointer.members, *use.pointer.stored_in))
        self._device_members = {path[-1] for path in paths if path}
        self._assign(self._by_namesakes)
        for _ in range(_CALL_DEPTH):
            self._assign(self._by_callers)

    def _assign(self, rule: Callable[[Use], Verdict | None]) -> None:
        """All at once, so that a rule does not build on its own verdicts."""
        # Circle's objects on the stack have volatile spin locks, so what may be memory gets no verdict this way.
        for use, verdict in [(use, rule(use)) for use in self._uses if use.is_open and not use.may_be_memory]:
            use.verdict = verdict

    def _withdraw(self, rule: Callable[[Use], bool]) -> None:
        for use in [use for use in self._uses if rule(use)]:
            use.verdict = None
            use.is_memory = True


def _acts_on_registers(use: Use) -> bool:
    return any(site.is_write or site.polls for site in use.sites)


def _voters(namesakes: list[Use]) -> list[Use]:
    """Those with a verdict. U-Boot stores the top of RAM as a driver stores a base, so a constant that is only stored
    votes only if the others look like registers."""
    is_shaped = looks_like_registers([use for use in namesakes if use.is_open])
    unproven = [] if is_shaped else [use for use in namesakes if not use.sites and use.verdict == Verdict("absolute")]
    return [use for use in namesakes if not use.is_open and use not in unproven]


def _only_scans(use: Use) -> bool:
    """TF-A's `memcpy` is given memory, and is no driver just because one caller copies from a mailbox."""
    return all(target.strides or target.offset is None for site in use.sites for target in site.targets)


def _unanimous(use: Use, others: Sequence[Use], alike: Sequence[Use] = ()) -> Verdict | None:
    """The verdict on other uses of the same pointer, if none is memory and this use has widths that they have."""
    # A regmap is a structure in memory, and vouches for no pointer that is read through.
    verdicts = [other.verdict for other in others if other.verdict and other.verdict.basis != "regmap"]
    if not verdicts or any(other.is_memory for other in others):
        return None
    widths = {site.width for other in alike or others if other.verdict for site in other.sites}
    if not {site.width for site in use.sites} <= {*(widths or _NARROW_WIDTHS), REGISTER_WIDTH}:
        return None
    strongest = min(verdicts, key=lambda verdict: (verdict.basis == "shape", verdict.basis in _ORDINARY_IN_A_PROCESS))
    return Verdict(strongest.basis, is_shared=True)
