"""Send every command of an image, and sum up what each did."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from anefw import CodeImage, Command, Context, Finding
from anefw_emulate.firmware.delivery import header_size
from anefw_emulate.firmware.findings import CommandAccess, CommandRun
from anefw_emulate.firmware.journal import Access
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.rows import access_fields
from anefw_emulate.firmware.sending import Reply, Sender
from anefw_emulate.firmware.trials import MESSAGE, Trials

_LOST = "the registers that it reaches"
_LONGEST_CONSOLE = 1 << 16


def survey(image: CodeImage, context: Context, max_instructions: int) -> Iterator[Finding]:
    """Each command goes to a machine of its own. Then all go to one machine, twice, so that each follows the others."""
    trials = Trials(image, context, max_instructions)
    commands = sorted(trials.commands, key=lambda command: (command.dispatcher, command.id))
    reached: dict[Command, set[int | None]] = {}
    for command in commands:
        with trials.for_command(command, _LOST):
            emulator = trials.new_emulator()
            reply, run, accesses = _send(emulator, Sender(emulator, [command]), command, after_others=False)
            trials.note_limit(reply.stop, command, command.arm, f"command {command.id:#x}: its run with zeros")
            reached[command] = {access.address for access in accesses}
            yield from (run, *accesses)
    if reached:
        # The highest id goes first: a command that undoes another tends to have the higher id of the two.
        yield from _after_others(trials, list(reversed(reached)), reached)
    yield from trials.gaps


def _after_others(
    trials: Trials, commands: Sequence[Command], reached: dict[Command, set[int | None]]
) -> Iterator[Finding]:
    emulator = trials.new_emulator()
    sender = Sender(emulator, commands)
    for is_kept in (False, True):
        for command in commands:
            with trials.for_command(command, f"{_LOST} after the others"):
                _, run, accesses = _send(emulator, sender, command, after_others=True)
                if is_kept and {access.address for access in accesses} - reached[command]:
                    yield from (run, *accesses)


def _send(
    emulator: Emulator, sender: Sender, command: Command, *, after_others: bool
) -> tuple[Reply, CommandRun, list[CommandAccess]]:
    message, journal = emulator.layout.blocks[MESSAGE], emulator.journal
    emulator.write(message.address, bytes(message.size))
    journal.clear()
    emulator.console.clear()
    started = emulator.instructions
    reply = sender.send(command, message, header_size(command))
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
        console=emulator.console.text[:_LONGEST_CONSOLE],
    )
    return reply, run, accesses


def _merged(emulator: Emulator, group: list[Access], started: int) -> dict[str, Any]:
    values = {access.transfer.value for access in group}
    return access_fields(emulator, group[0]) | {
        "time": group[0].time - started,
        "repeats": sum(access.repeats for access in group),
        "value": values.pop() if len(values) == 1 else None,
    }
