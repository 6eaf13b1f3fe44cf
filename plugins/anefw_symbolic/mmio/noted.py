"""Apply the user's verdicts and merged devices to the accesses that were found."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from anefw import Finding, MmioAccess, MmioCall, MmioPoll
from anefw.code import Note, NoteKey, Notes, device_address
from anefw_symbolic.mmio.findings import MmioCandidate

Site = TypeVar("Site", bound=MmioAccess | MmioPoll)


def is_accepted(notes: Notes, device: str) -> bool:
    """Whether the user says that a candidate is a device, or a part of one."""
    note = notes.get(NoteKey("device", device=device))
    return note is not None and (note.verdict == "accept" or note.same_as is not None)


def judged(findings: Iterable[Finding], notes: Notes) -> Iterator[Finding]:
    """The findings that stand, and then what each note did."""
    accesses: Counter[tuple[Note, str]] = Counter()
    for finding in findings:
        if isinstance(finding, MmioCandidate):
            if note := notes.rejecting([NoteKey("device", device=finding.device)]):
                accesses[note, "rejected"] += len(finding.instructions)
                continue
        elif isinstance(finding, MmioAccess | MmioPoll):
            left, effects = _judged_site(finding, notes)
            accesses.update(effects if isinstance(finding, MmioAccess) else ())
            if left is None:
                continue
            finding = left
        yield finding
    for (note, effect), count in accesses.items():
        yield note.had_effect(f"{count} {'access' if count == 1 else 'accesses'} {effect}")


def _judged_site(site: Site, notes: Notes) -> tuple[Site | None, list[tuple[Note, str]]]:
    """What is left of a site, and the notes that bear on it."""
    instruction = NoteKey("instruction", site.address)
    as_found = [instruction, *site.devices]
    effects = [(note, "accepted") for note in filter(None, map(notes.get, as_found)) if note.verdict == "accept"]
    if isinstance(site, MmioCall) and (accessor := notes.get(NoteKey("function", site.instruction))):
        effects += [(accessor, "found")] if accessor.accessor else []
    if merging := next((note for note in filter(None, map(notes.get, site.devices)) if note.same_as), None):
        site = _moved(site, merging)
        effects.append((merging, "merged"))
    register = [] if site.offset is None else [site.register_at(site.offset)]
    if note := notes.rejecting([*as_found, *site.devices, *register]):
        return None, [(note, "rejected")]
    return site, effects


def _moved(site: Site, note: Note) -> Site:
    """Into the device that the note names."""
    # An access that was executed or traced has only a base.
    start, own = (site.base_offset, site.device_address) if site.device else (0, site.base_address)
    noted = device_address(note.device)
    if own is not None and noted is not None and start is not None:
        start += own - noted  # The offset may have led from its base into another page.
    if start is None and note.device != site.device:
        start = 0  # The note is about `DEVICE+?`, and says where that is.
    address = device_address(note.same_as)
    return replace(
        site,
        device=note.same_as,
        device_kind="pointer" if address is None else "address",
        device_address=address,
        base_offset=None if start is None else start + (note.same_as_offset or 0),
        has_added_offset=site.has_added_offset and note.device == site.device,
    )
