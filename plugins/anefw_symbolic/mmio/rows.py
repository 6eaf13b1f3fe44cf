"""Turn the sites that reach devices into findings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from anefw import CodeImage, Finding, Function, MmioAccess, MmioCall, MmioPoll
from anefw_symbolic.mmio.devices import Devices
from anefw_symbolic.mmio.gaps import open_questions
from anefw_symbolic.mmio.identity import Identities
from anefw_symbolic.mmio.origins import Origins
from anefw_symbolic.mmio.survey import Site, Survey, Target
from anefw_symbolic.mmio.tables import Tables

_CALLEE = re.compile(r"\bsub_([0-9a-f]+)(?=\()")


def findings(image: CodeImage, surveys: Sequence[Survey]) -> Iterator[Finding]:
    origins = Origins(image, surveys)
    devices = Devices(surveys, origins)
    reached = sorted(devices.reached(), key=lambda reach: reach.site.address)
    yield from open_questions(surveys, origins, devices, reached)
    tables = Tables(
        image, surveys, ((t.table, site.width) for _, site, targets, _ in reached for t in targets if t.table)
    )
    from_callers: dict[int, list[Target]] = defaultdict(list)
    for _, site, targets, _ in reached:
        targets[:] = [_with_table(target, tables) for target in targets]
        if site.is_call:
            from_callers[site.instruction] += targets
    if not reached:
        return
    identities = Identities(origins, surveys, reached)
    names: dict[int | None, str] = {survey.function.address: survey.function.name for survey in surveys}
    for survey, site, targets, basis in reached:
        where = _where(survey, site, targets) | _device(identities, survey, targets)
        for column in ("base", "device"):
            where[column] = _CALLEE.sub(lambda callee: names.get(int(callee[1], 16), callee[0]), where[column])
        what = _what(site, targets, from_callers.get(site.address, []), where["offset"])
        if site.element and len(where["strides"]) == 1 and None not in (where["base_address"], where["offset"]):
            what["array_offset"] = where["offset"]
            where["offset"] += site.element * where["strides"][0]
        if not site.is_call:
            yield MmioAccess(**where, **what, basis=basis)
        else:
            yield MmioCall(
                **where,
                **what,
                basis=basis,
                instruction=site.instruction,
                callee=names.get(site.callee) or image.imports.get(site.instruction),
            )
        for poll in site.polls:
            yield MmioPoll(**where, **poll._asdict(), instruction=site.instruction)


def _with_table(target: Target, tables: Tables) -> Target:
    offsets = tables.offsets(target.table) if target.table else target.table_offsets
    return target._replace(base=target.pointer, offset=None, table_offsets=offsets) if offsets else target


def _where(survey: Survey, site: Site, targets: list[Target]) -> dict[str, Any]:
    function: Function = survey.function
    bases = _distinct(target.base for target in targets)
    offsets = {target.offset for target in targets if not _is_element(target, targets)}
    return {
        "evidence": "inferred",
        "origin": "symbolic",
        "function": function.name,
        "address": site.address,
        "section": function.section,
        "section_offset": function.section_offset + site.address - function.address,
        "width": site.width,
        "base": " | ".join(bases),
        "base_address": survey.pointers[targets[0].pointer].address if bases == (targets[0].pointer,) else None,
        "offset": offsets.pop() if len(offsets) == 1 else None,
        "strides": _distinct(stride for target in targets for stride in target.strides),
    }


def _device(identities: Identities, survey: Survey, targets: list[Target]) -> dict[str, Any]:
    spots = {spot for target in targets for spot in identities.locate(survey.function.address, target.pointer)}
    only = next(iter(spots)) if len(spots) == 1 else None
    return {
        "device": " | ".join(_distinct(spot.path for spot in spots)),
        "base_offset": only and only.offset,
        "base_strides": only.strides if only else (),
    }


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
