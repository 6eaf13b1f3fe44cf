"""Send a recovered command: call its dispatcher with a message that holds its id."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from anefw import AnefwError, Command, Setting, UsageError
from anefw.code import command_label, commands_to_search, find_command
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.layout import Block
from anefw_emulate.firmware.machine.names import number

MESSAGE_SIZE = 0x1000
_IDS = range(1 << 32)
_ARGUMENTS = [f"x{number}" for number in range(8)]


class Reply(NamedTuple):
    stop: Stop
    message: bytes
    """As the handler left it, without its closing zeros."""
    changed: tuple[int, ...]
    """The offsets of the bytes that the handler changed."""
    result: int | None
    is_rejected: bool = False


def command_to_send(commands: Sequence[Command], wanted: str) -> Command:
    """An id that is no known command goes to the dispatcher all the same, if there is only one."""
    known, text = commands_to_search(commands, wanted)
    given = number(text)
    is_new = given is not None and given in _IDS and all(command.id != given for command in known)
    if is_new and len({command.dispatcher for command in known}) == 1:
        return replace(known[0], id=given or 0, name=None, handler=None, handler_name=None)
    return find_command(commands, wanted)


def check_registers(emulator: Emulator, command: Command) -> None:
    """Raise if the user set the register that the message's address goes in."""
    if (register := (command.message or "").replace("arg", "x")) in emulator.given_registers:
        raise UsageError(
            f"{register} takes the message of {command_label(command)}; write --send {command_label(command)}=BUFFER"
        )


def send(
    emulator: Emulator,
    command: Command,
    message: Block,
    known: Mapping[str, int] | None = None,
    settings: Sequence[Setting] = (),
) -> Reply:
    """`known` has registers from the boot, and `settings` are an example's. What the user gave wins over both."""
    try:
        registers, address = arrange(emulator, command, message, known or {})
        _apply(emulator, settings, registers)
    except (AnefwError, Stop) as error:
        stop = Stop("unsendable", f"its message cannot be set up: {error}", address=command.dispatcher)
        return Reply(stop, b"", (), None)
    before = emulator.read(address, message.size)
    with emulator.span("command", command_label(command), f"id {command.id:#x}"):
        stop = emulator.call(command.dispatcher, registers)
    after = emulator.read(address, message.size)
    changed = tuple(offset for offset, (old, new) in enumerate(zip(before, after, strict=True)) if old != new)
    return Reply(stop, after.rstrip(b"\0"), changed, emulator.cpu["x0"] if stop.reason == "returned" else None)


def arrange(
    emulator: Emulator, command: Command, message: Block, known: Mapping[str, int]
) -> tuple[dict[str, int], int]:
    """Put the message and the object where the dispatcher looks. Give its registers, and the message's address."""
    memory, address = emulator.memory, message.address
    registers = {name: value for name, value in known.items() if name not in emulator.given_registers}
    emulator.names.known |= {f"arg{name[1:]}": (value,) for name, value in registers.items() if name in _ARGUMENTS}

    def point(path: str, target: int) -> None:
        if re.fullmatch(r"arg[0-7]", path):
            registers[f"x{path[3:]}"] = target
        elif number(path) is None:
            memory.store(emulator.names.place(path), 8, target)

    if command.id_argument is not None:
        registers[f"x{command.id_argument}"] = command.id
    elif command.message is None:  # The id comes from a call, or from a register that is no argument.
        free = (name for n, name in enumerate(_ARGUMENTS) if not (command.object or "").startswith(f"arg{n}"))
        registers |= {name: command.id for name in free if name not in emulator.given_registers}
    else:
        if (fixed := number(command.message)) is not None:
            memory.write(fixed, memory.read(address, message.size).rstrip(b"\0"))
            address = fixed
        point(command.message, address)
        _write_id(emulator, command, address)
    if "x0" in known:  # The firmware has made its objects itself.
        return registers, address
    is_object_given = (command.object or "").replace("arg", "x") in emulator.given_registers
    if command.object and command.object_address is not None and not is_object_given:
        point(command.object, command.object_address)
    if command.object and command.vtable is not None:
        instance = command.object_address or emulator.value(command.object)
        if not any(memory.read(instance, 8)):
            memory.store(instance, 8, command.vtable)
    return registers, address


def _apply(emulator: Emulator, settings: Sequence[Setting], registers: dict[str, int]) -> None:
    """A setting is an argument, or lies behind an argument or a plain address."""
    for place, width, value in settings:
        if place.argument is None:
            base = place.holder.constant
            if base is None:
                base = (emulator.registers_for_call() | registers)[f"x{place.number}"]
            emulator.memory.store(emulator.cpu.mmu.physical(base + place.steps[-1].offset), width, value)
        elif f"x{place.argument}" not in emulator.given_registers:
            registers[f"x{place.argument}"] = value


def _write_id(emulator: Emulator, command: Command, message: int) -> None:
    address, size = message + (command.id_offset or 0), command.id_size or 4
    mask = command.id_mask or (1 << 8 * size) - 1
    others = int.from_bytes(emulator.read(address, size), "little") & ~mask
    emulator.bus.give(address, size, others | command.id * (mask & -mask) & mask)
