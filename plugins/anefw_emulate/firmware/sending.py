"""Send a recovered command: call its dispatcher with a message that holds its id."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from anefw import AnefwError, Command, UsageError
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.layout import Block
from anefw_emulate.firmware.machine.names import number

MESSAGE_SIZE = 0x1000


class Reply(NamedTuple):
    stop: Stop
    message: bytes
    """As the handler left it, without its closing zeros."""
    changed: tuple[int, ...]
    """The offsets of the bytes that the handler changed."""
    result: int | None


def label_of(command: Command) -> str:
    return command.name or f"{command.id:#x}"


def find_command(commands: Sequence[Command], wanted: str) -> Command:
    """By id, or by name with or without the words that begin all names. `DISPATCHER:` may come first."""
    dispatcher, _, text = wanted.rpartition(":")
    known = [c for c in commands if dispatcher in ("", c.dispatcher_name) or number(dispatcher) == c.dispatcher]
    columns = zip(*(command.name.split("_") for command in commands if command.name), strict=False)
    prefix = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]
    spellings = (text.lower(), "_".join((*prefix, text)).lower())
    found = [c for c in known if c.id == number(text) or (c.name and c.name.lower() in spellings)]
    if not found:
        raise UsageError(f"no command {wanted!r} is among the {len(commands)} found; the view `commands` lists them")
    if len(found) > 1:
        raise UsageError(f"{wanted!r} could be {' or '.join(f'{c.dispatcher_name}:{label_of(c)}' for c in found)}")
    return found[0]


def check_registers(emulator: Emulator, command: Command) -> None:
    """Raise if the user set the register that the message's address goes in."""
    if (register := (command.message or "").replace("arg", "x")) in emulator.given_registers:
        raise UsageError(
            f"{register} takes the message of {label_of(command)}; write --send {label_of(command)}=BUFFER"
        )


def send(emulator: Emulator, command: Command, message: Block) -> Reply:
    try:
        registers, address = _arrange(emulator, command, message)
    except (AnefwError, Stop) as error:
        stop = Stop("unsendable", f"its message cannot be set up: {error}", address=command.dispatcher)
        return Reply(stop, b"", (), None)
    before = emulator.read(address, message.size)
    with emulator.span("command", label_of(command), f"id {command.id:#x}"):
        stop = emulator.call(command.dispatcher, registers)
    after = emulator.read(address, message.size)
    changed = tuple(offset for offset, (old, new) in enumerate(zip(before, after, strict=True)) if old != new)
    return Reply(stop, after.rstrip(b"\0"), changed, emulator.cpu["x0"] if stop.reason == "returned" else None)


def _arrange(emulator: Emulator, command: Command, message: Block) -> tuple[dict[str, int], int]:
    """Put the message and the object where the dispatcher looks. Give its registers, and the message's address."""
    memory, address = emulator.memory, message.address
    registers: dict[str, int] = {}

    def point(path: str, target: int) -> None:
        if re.fullmatch(r"arg[0-7]", path):
            registers[f"x{path[3:]}"] = target
        elif number(path) is None:
            memory.store(emulator.names.place(path), 8, target)

    if command.message is None:  # The id is an argument, and which one is not recorded.
        free = (f"x{n}" for n in range(8) if not (command.object or "").startswith(f"arg{n}"))
        registers |= {name: command.id for name in free if name not in emulator.given_registers}
    else:
        if (fixed := number(command.message)) is not None:
            memory.write(fixed, memory.read(address, message.size).rstrip(b"\0"))
            address = fixed
        point(command.message, address)
        _write_id(emulator, command, address)
    is_object_given = (command.object or "").replace("arg", "x") in emulator.given_registers
    if command.object and command.object_address is not None and not is_object_given:
        point(command.object, command.object_address)
    if command.object and command.vtable is not None:
        instance = command.object_address or emulator.value(command.object)
        if not any(memory.read(instance, 8)):
            memory.store(instance, 8, command.vtable)
    return registers, address


def _write_id(emulator: Emulator, command: Command, message: int) -> None:
    address, size = message + (command.id_offset or 0), command.id_size or 4
    mask = command.id_mask or (1 << 8 * size) - 1
    others = int.from_bytes(emulator.read(address, size), "little") & ~mask
    emulator.bus.give(address, size, others | command.id * (mask & -mask) & mask)
