"""Turn a run's journal into findings."""

from collections.abc import Iterator
from typing import Any

from anefw import Event, Finding, MmioAccess
from anefw.code import UserNames
from anefw_emulate.firmware.journal import Access
from anefw_emulate.firmware.machine.emulator import Emulator

_UNIT = "instructions"


def findings(emulator: Emulator, label: str) -> Iterator[Finding]:
    for access in emulator.journal.accesses:
        yield MmioAccess(**access_fields(emulator, access), label=label)
    for span in emulator.journal.events:
        yield Event(
            evidence="inferred",
            label=label,
            seq=span.seq,
            category=span.category,
            name=span.name,
            start_time=span.start,
            end_time=span.end,
            time_unit=_UNIT,
            details=span.details,
        )


def access_fields(emulator: Emulator, access: Access) -> dict[str, Any]:
    transfer = access.transfer
    function, section = emulator.knowledge.function_at(transfer.pc), emulator.image.section_at(transfer.pc)
    fields: dict[str, Any] = {
        "evidence": "inferred",
        "origin": "executed",
        "seq": access.seq,
        "time": access.time,
        "time_unit": _UNIT,
        "function": function[0] if function else None,
        "address": transfer.pc,
        "section": section.name if section else None,
        "section_offset": transfer.pc - section.address if section else None,
        "direction": transfer.direction,
        "width": transfer.width,
        **transfer.target._asdict(),
        "value": transfer.value,
        "made_up": transfer.made_up,
        "repeats": access.repeats,
    }
    if notes := emulator.image.notes:
        given = MmioAccess(**fields).renamed(UserNames(notes))
        fields["register"] = given["register"] or fields["register"]
    return fields
