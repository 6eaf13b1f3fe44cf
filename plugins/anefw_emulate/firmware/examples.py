"""Boot the firmware for the solver, and try the messages that it proposes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from anefw import Boot, BootMemory, CodeImage, Command, CommandExample, CommandPlan, Context, Finding, RegisterValue
from anefw.code import command_label
from anefw_emulate.firmware.findings import CommandAccess
from anefw_emulate.firmware.journal import Access
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.rows import access_fields
from anefw_emulate.firmware.sending import Reply, arrange
from anefw_emulate.firmware.snapshots import memory_findings
from anefw_emulate.firmware.trials import MESSAGE, Trials

_INSTRUCTIONS_TO_MESSAGE = 1_000_000
"""How long a dispatcher may take to read its message."""
_LONGEST_CONSOLE = 1 << 16


def boots(image: CodeImage, context: Context) -> Iterator[Finding]:
    trials = Trials(image, context, _INSTRUCTIONS_TO_MESSAGE)
    for commands in trials.dispatchers():
        with trials.for_dispatcher(commands[-1], "its commands' fields, conditions and examples"):
            yield from _boot(trials, commands[-1])
    yield from trials.gaps


def _boot(trials: Trials, command: Command) -> list[Boot | BootMemory]:
    """The machine as it is about to call the dispatcher. One command is then sent, to see where its message goes."""
    emulator, host, booted, _ = trials.ready_for(command.dispatcher)
    buffer = emulator.layout.blocks[MESSAGE]
    trials.note_limit(booted.stop, command, command.dispatcher, "the firmware's start")
    pointers = arrange(emulator, command, buffer, booted.registers)
    system = {str(register): value for register, value in emulator.cpu.system_registers().items()}
    registers = emulator.registers_for_call() | pointers.registers | system
    values = tuple(RegisterValue(name, value) for name, value in registers.items())
    memory = list(memory_findings(emulator, command.dispatcher))
    is_pointed = command.message_path is None or pointers.address(command.message_path) == buffer.address
    place = buffer if is_pointed else host.send_example(command, buffer).place or buffer
    boot = Boot(
        evidence="inferred",
        dispatcher=command.dispatcher,
        stop=booted.stop.reason,
        details=booted.stop.details,
        instructions=booted.instructions,
        message=place.address,
        registers=tuple(map(str, values)),
        register_values=values,
    )
    return [boot, *memory]


def examples(image: CodeImage, context: Context, instructions: int) -> Iterator[Finding]:
    trials = Trials(image, context, instructions)
    for commands in trials.dispatchers():
        plans = [plan for plan in trials.knowledge.plans if plan.dispatcher == commands[0].dispatcher]
        if plans:
            with trials.for_dispatcher(commands[0], "its commands' examples"):
                yield from _examples(trials, commands, plans)
    yield from trials.gaps


def _examples(trials: Trials, commands: Sequence[Command], plans: Sequence[CommandPlan]) -> Iterator[Finding]:
    """Of one dispatcher. Each finds the machine as it was after the boot."""
    emulator, host, _, restore = trials.ready_for(commands[0].dispatcher)
    by_id = {command.id: command for command in commands}
    by_label = {command_label(command): command for command in commands}
    for plan in plans:
        wanted = by_id[plan.id]
        with trials.for_command(wanted, "its example"):
            restore()
            for command in (*(by_label[label] for label in plan.after), wanted):
                # What the earlier commands did is recorded with their own examples.
                emulator.journal.clear()
                emulator.console.clear()
                started = emulator.instructions
                reply = host.send_example(command, emulator.layout.blocks[MESSAGE])
                if reply.stop.failed or reply.stop.reason != "returned":
                    break
            if not reply.is_rejected:
                trials.note_limit(reply.stop, wanted, wanted.arm, f"command {wanted.id:#x}: its example")
            if command is not wanted:
                details = f"{command_label(command)}: {reply.stop.details}"
                yield CommandExample(**vars(plan), outcome=_outcome(reply), details=details)
                continue
            yield CommandExample(
                **vars(plan),
                outcome=_outcome(reply),
                details=reply.stop.details,
                instructions=emulator.instructions - started,
                result=reply.result,
                reply=reply.message,
                console=emulator.console.text[:_LONGEST_CONSOLE],
            )
            yield from _accesses(emulator, wanted, started, after_others=bool(plan.after))


def _accesses(emulator: Emulator, command: Command, started: int, *, after_others: bool) -> Iterator[CommandAccess]:
    """The journal, with one row for each instruction, direction and register. Time counts from `started`."""
    groups: dict[object, list[Access]] = defaultdict(list)
    for access in emulator.journal.accesses:
        groups[access.transfer.pc, access.transfer.direction, access.transfer.target].append(access)
    for group in groups.values():
        values = {access.transfer.value for access in group}
        fields: dict[str, Any] = access_fields(emulator, group[0]) | {
            "time": group[0].time - started,
            "repeats": sum(access.repeats for access in group),
            "value": values.pop() if len(values) == 1 else None,
        }
        yield CommandAccess(
            dispatcher=command.dispatcher, id=command.id, command=command.name, after_others=after_others, **fields
        )


def _outcome(reply: Reply) -> str:
    if reply.is_rejected:
        return "rejected"
    return "completed" if reply.stop.reason == "returned" else reply.stop.reason
