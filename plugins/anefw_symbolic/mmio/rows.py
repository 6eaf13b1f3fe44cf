"""Turn the sites that reach devices into findings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from anefw import CodeImage, Finding, MmioAccess, MmioCall, MmioPoll
from anefw_symbolic.mmio.candidates import by_candidate, candidates
from anefw_symbolic.mmio.devices import Devices, Reach
from anefw_symbolic.mmio.gaps import open_questions
from anefw_symbolic.mmio.identity import Device, Identities
from anefw_symbolic.mmio.naming import Names
from anefw_symbolic.mmio.noted import is_accepted
from anefw_symbolic.mmio.origins import Origins
from anefw_symbolic.mmio.survey import Site, Survey, Target
from anefw_symbolic.mmio.tables import Tables
from anefw_symbolic.mmio.uses import Verdict


def findings(image: CodeImage, surveys: Sequence[Survey], *, linux_hints: bool) -> Iterator[Finding]:
    origins = Origins(image, surveys, linux_hints=linux_hints)
    devices = Devices(image, surveys, origins)
    names = Names(surveys)
    reached = sorted(devices.reached(), key=lambda reach: reach.site.address)
    yield from open_questions(surveys, origins, devices, reached)
    if found := [reach for reach in reached if not devices.is_candidate(reach.verdict)]:
        identities = Identities(origins, devices, surveys, found)
        yield from _accesses(image, _with_tables(image, surveys, found), identities, names)
    if guessed := [reach for reach in reached if devices.is_candidate(reach.verdict)]:
        identities = Identities(origins, devices, surveys, guessed)
        by_device = by_candidate(guessed, identities, names)
        for device in [device for device in by_device if is_accepted(image.notes, device)]:
            accepted = [reach._replace(verdict=Verdict("notes")) for reach in by_device.pop(device)]
            yield from _accesses(image, _with_tables(image, surveys, accepted), identities, names)
        yield from candidates(by_device)


def _with_tables(image: CodeImage, surveys: Sequence[Survey], reached: Sequence[Reach]) -> list[Reach]:
    uses = ((target.table, reach.site.width) for reach in reached for target in reach.targets if target.table)
    tables = Tables(image, surveys, uses)

    def with_table(target: Target) -> Target:
        offsets = tables.offsets(target.table) if target.table else target.table_offsets
        return target._replace(added=(), offset=None, table_offsets=offsets) if offsets else target

    return [reach._replace(targets=list(map(with_table, reach.targets))) for reach in reached]


def _accesses(image: CodeImage, reached: Sequence[Reach], identities: Identities, names: Names) -> Iterator[Finding]:
    from_callers: dict[int, list[Target]] = defaultdict(list)
    for reach in reached:
        if reach.site.is_call:
            from_callers[reach.site.instruction] += reach.targets
    for reach in reached:
        site = reach.site
        where = _where(reach, names) | _device(reach, identities, names)
        what = _what(site, reach.targets, from_callers.get(site.address, []), where["offset"])
        what["basis"] = "same-pointer" if reach.verdict.is_shared else reach.verdict.basis
        if site.element and len(where["strides"]) == 1 and None not in (where["base_address"], where["offset"]):
            what["array_offset"] = where["offset"]
            where["offset"] += site.element * where["strides"][0]
        if site.is_call:
            callee = image.imports.get(site.instruction) or names.functions.get(site.callee)
            yield MmioCall(**where, **what, instruction=site.instruction, callee=callee)
        else:
            yield MmioAccess(**where, **what)
        for poll in site.polls:
            yield MmioPoll(**where, **poll._asdict(), instruction=site.instruction)


def _where(reach: Reach, names: Names) -> dict[str, Any]:
    function = reach.survey.function
    targets = reach.targets
    is_one_pointer = {target.base for target in targets} == {(targets[0].pointer,)}
    offsets = {target.offset for target in targets if not _is_element(target, targets)}
    return {
        "evidence": "inferred",
        "origin": "symbolic",
        "function": function.name,
        "address": reach.site.address,
        "section": function.section,
        "section_offset": function.section_offset + reach.site.address - function.address,
        "width": reach.site.width,
        "base": names.bases(targets),
        "base_address": targets[0].pointer.constant if is_one_pointer else None,
        "offset": offsets.pop() if len(offsets) == 1 else None,
        "strides": _distinct(stride for target in targets for stride in target.strides),
        "has_added_offset": any(target.added for target in targets),
    }


def _device(reach: Reach, identities: Identities, names: Names) -> dict[str, Any]:
    function = reach.survey.function.address
    positions = {position for target in reach.targets for position in identities.locate(function, target.pointer)}
    devices = {position.device for position in positions}
    only = next(iter(positions)) if len(positions) == 1 else None
    return {
        "device": names.devices(devices),
        "device_kind": _kind(devices),
        "device_address": next(iter(devices)).path.constant if len(devices) == 1 else None,
        "base_offset": only and only.offset,
        "base_strides": only.strides if only else (),
    }


def _kind(devices: set[Device]) -> str:
    if len(devices) != 1:
        return "several"
    [(path, _)] = devices
    if path.constant is not None:
        return "address"
    return "parameter" if path.root == "register" and not path.steps else "pointer"


def _what(site: Site, targets: list[Target], from_callers: list[Target], offset: int | None) -> dict[str, Any]:
    seen = [*targets, *from_callers] if offset is None else []
    return {
        "direction": "write" if site.is_write else "read",
        "table_offsets": _distinct(entry for target in seen for entry in target.table_offsets),
        "candidate_offsets": _distinct(target.offset for target in seen if target.offset is not None),
        "element": site.element,
        "counts": tuple(site.counts.get(stride) for stride in _distinct(s for t in targets for s in t.strides)),
        "value": site.value,
        "bits_set": site.change and site.change.set,
        "bits_cleared": site.change and site.change.cleared,
        "bits_replaced": site.change and site.change.replaced,
        "bits_tested": site.tested,
        # The bits that a read-modify-write leaves as they were are no fields.
        "packed_masks": tuple(mask for mask in site.packed if not site.change or mask & site.change.replaced),
    }


def _is_element(target: Target, others: list[Target]) -> bool:
    """Whether it is what one of the others becomes when a path fixes its index."""
    return any(
        target.offset is not None
        and other.offset is not None
        and target.offset > other.offset
        and set(target.strides) <= set(other.strides)
        and any((target.offset - other.offset) % stride == 0 for stride in set(other.strides) - set(target.strides))
        for other in others
    )


def _distinct(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(sorted(set(items)))
