"""Boot the firmware for the solver, and try the messages that it proposes."""

import math
from collections.abc import Iterator
from dataclasses import asdict

from anefw import CodeImage, Command, CommandExample, CommandPlan, Context, Environment, Finding
from anefw.code import command_label
from anefw_emulate.firmware.booting import boot_findings
from anefw_emulate.firmware.host import Host
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.file import BufferEntry, MachineFile, StopEntry
from anefw_emulate.firmware.machine.knowledge import Knowledge
from anefw_emulate.firmware.sending import MESSAGE_SIZE, Reply, arrange


def boots(image: CodeImage, context: Context, boot_instructions: int) -> Iterator[Finding]:
    knowledge = Knowledge(image, context)
    for command in {command.dispatcher: command for command in knowledge.commands if is_sent(command)}.values():
        emulator = _emulator(image, context, knowledge, boot_instructions)
        booted = Host(emulator).boot(command.dispatcher, boot_instructions)
        registers, message = arrange(emulator, command, emulator.layout.blocks["message"], booted.registers)
        yield from boot_findings(emulator, command, booted, emulator.registers_for_call() | registers, message)


def is_sent(command: Command) -> bool:
    """A table of ioctls is the kernel's to dispatch on, and no code."""
    return command.basis != "drm"


def examples(image: CodeImage, context: Context, boot_instructions: int, instructions: int) -> Iterator[CommandExample]:
    knowledge, plans = Knowledge(image, context), context.findings(CommandPlan)
    for dispatcher in dict.fromkeys(plan.dispatcher for plan in plans):
        emulator = _emulator(image, context, knowledge, instructions)
        host = Host(emulator)
        host.boot(dispatcher, boot_instructions)
        restore = emulator.checkpoint()
        commands = [command for command in knowledge.commands if command.dispatcher == dispatcher]
        by_id, by_label = {c.id: c for c in commands}, {command_label(c): c for c in commands}
        for plan in (plan for plan in plans if plan.dispatcher == dispatcher):
            restore()
            for command in (*(by_label[label] for label in plan.after), by_id[plan.id]):
                reply = host.send_example(command, emulator.layout.blocks["message"])
                if reply.stop.failed or reply.stop.reason != "returned":
                    break
            details = reply.stop.details if command.id == plan.id else f"{command_label(command)}: {reply.stop.details}"
            yield CommandExample(**asdict(plan), outcome=_outcome(reply), details=details)


def _outcome(reply: Reply) -> str:
    if reply.is_rejected:
        return "rejected"
    return "completed" if reply.stop.reason == "returned" else reply.stop.reason


def _emulator(image: CodeImage, context: Context, knowledge: Knowledge, instructions: int) -> Emulator:
    limits = StopEntry(instructions=instructions, seconds=math.inf)
    machine = MachineFile(buffers={"message": BufferEntry(size=MESSAGE_SIZE)}, stop=limits)
    return Emulator(image, machine, context.environment or Environment(), knowledge)
