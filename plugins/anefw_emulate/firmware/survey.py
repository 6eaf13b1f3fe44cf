"""Send every command of an image, and sum up what each did."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from anefw import CodeImage, Command, Context, Environment, Finding
from anefw_emulate.firmware.findings import CommandAccess, CommandRun
from anefw_emulate.firmware.journal import Access
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.file import BufferEntry, MachineFile, StopEntry
from anefw_emulate.firmware.machine.knowledge import Knowledge
from anefw_emulate.firmware.rows import access_fields
from anefw_emulate.firmware.sending import MESSAGE_SIZE, send


def survey(image: CodeImage, context: Context, max_instructions: int) -> Iterator[Finding]:
    """Each command goes to a machine of its own. Then all go to one machine, twice, so that each follows the others.

    There the highest id goes first: a command that undoes another tends to have the higher id of the two.
    """
    knowledge, environment = Knowledge(image, context), context.environment or Environment()
    limits = StopEntry(instructions=max_instructions, seconds=math.inf)
    machine = MachineFile(buffers={"message": BufferEntry(size=MESSAGE_SIZE)}, stop=limits)
    commands = sorted(knowledge.commands, key=lambda command: (command.dispatcher, command.id))
    reached: dict[Command, set[int | None]] = {}
    for command in commands:
        run, accesses = _send(Emulator(image, machine, environment, knowledge), command, after_others=False)
        reached[command] = {access.address for access in accesses}
        yield from (run, *accesses)
    shared = Emulator(image, machine, environment, knowledge)
    for command in commands[::-1]:
        _send(shared, command, after_others=True)
    for command in commands[::-1]:
        run, accesses = _send(shared, command, after_others=True)
        if {access.address for access in accesses} - reached[command]:
            yield from (run, *accesses)


def _send(emulator: Emulator, command: Command, *, after_others: bool) -> tuple[CommandRun, list[CommandAccess]]:
    message, journal = emulator.layout.blocks["message"], emulator.journal
    emulator.write(message.address, bytes(message.size))
    journal.clear()
    started, printed = emulator.instructions, len(emulator.console.text)
    reply = send(emulator, command, message)
    groups: dict[object, list[Access]] = defaultdict(list)
    for access in journal.accesses:
        groups[access.transfer.pc, access.transfer.direction, access.transfer.target].append(access)
    sent: dict[str, Any] = {
        "dispatcher": command.dispatcher,
        "id": command.id,
        "name": command.name,
        "after_others": after_others,
    }
    accesses = [CommandAccess(**sent, **_merged(emulator, group, started)) for group in groups.values()]
    run = CommandRun(
        evidence="inferred",
        **sent,
        stop=reply.stop.reason,
        details=reply.stop.details,
        instructions=emulator.instructions - started,
        accesses=journal.access_count,
        result=reply.result,
        reply=reply.message,
        reply_offsets=reply.changed,
        console=emulator.console.text[printed:],
    )
    return run, accesses


def _merged(emulator: Emulator, group: list[Access], started: int) -> dict[str, Any]:
    values = {access.transfer.value for access in group}
    return access_fields(emulator, group[0]) | {
        "time": group[0].time - started,
        "repeats": sum(access.repeats for access in group),
        "value": values.pop() if len(values) == 1 else None,
    }
