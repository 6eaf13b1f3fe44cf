"""Say why a run stopped, where, and after which accesses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from anefw.cli import note, print_json, print_lines, print_rows
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.rows import access_fields
from anefw_emulate.firmware.sending import Reply

Replies = Sequence[tuple[str, Reply]]
CallResult = tuple[str, Stop, int | None]
"""The function, why it ended, and x0 if it returned."""

_COLUMNS = ("time", "at", "direction", "width", "base", "offset", "register", "value", "repeats", "made_up")
_SHOWN_BYTES = 64
_SHOWN_HAZARDS = 10


def print_as_text(emulator: Emulator, stop: Stop, replies: Replies, calls: Sequence[CallResult], last: int) -> None:
    journal, describe = emulator.journal, emulator.knowledge.describe
    hazards = dict.fromkeys(f"{event.name}: {event.details}" for event in journal.events if event.category == "hazard")
    for hazard in list(hazards)[:_SHOWN_HAZARDS]:
        note(f"warning: {hazard}")
    counts = Counter(event.category for event in journal.events)
    made_up = sum(access.repeats for access in journal.accesses if access.transfer.made_up)
    totals = f"instructions: {emulator.instructions}, accesses: {journal.access_count}, made-up reads: {made_up}"
    where = f"{stop.address or 0:#x}"
    named = describe(stop.address or 0)
    print_lines(
        [
            *([""] if emulator.console.text else []),
            *(f"reply to {name}: {_shortened(reply.message)}" for name, reply in replies),
            *(f"{name} returned: {ended.details}" for name, ended, _ in calls[:-1]),
            f"stopped ({stop.reason}) at {where if named == where else f'{named} ({where})'}: {stop.details}",
            totals + (f", tasks: {counts['task']}" if counts["task"] else ""),
        ]
    )
    if shown := journal.accesses[max(len(journal.accesses) - last, 0) :]:
        print_lines(["", *(["the last accesses:"] if len(shown) < len(journal.accesses) else [])])
        rows = [
            access_fields(emulator, access)
            | {"at": describe(access.transfer.pc), "made_up": "yes" if access.transfer.made_up else None}
            for access in shown
        ]
        print_rows(_COLUMNS, ([row[column] for column in _COLUMNS] for row in rows), hex_columns=("offset", "value"))


def print_as_json(emulator: Emulator, stop: Stop, replies: Replies, calls: Sequence[CallResult]) -> None:
    print_json(
        {
            "stop": {
                "reason": stop.reason,
                "details": stop.details,
                "failed": stop.failed,
                "address": stop.address,
                "at": emulator.knowledge.describe(stop.address or 0),
            },
            "instructions": emulator.instructions,
            "result": emulator.cpu["x0"] if stop.reason == "returned" else None,
            "console": emulator.console.text,
            "replies": [{"command": name, "message": reply.message.hex()} for name, reply in replies],
            "calls": [{"function": name, "result": result} for name, _, result in calls],
            "buffers": {name: block.address for name, block in emulator.layout.blocks.items()},
            "accesses": [access_fields(emulator, access) for access in emulator.journal.accesses],
            "events": [asdict(event) for event in emulator.journal.events],
        }
    )


def _shortened(message: bytes) -> str:
    shown = message[:_SHOWN_BYTES].hex(" ", -4)
    return f"{shown} ..." if len(message) > _SHOWN_BYTES else shown
