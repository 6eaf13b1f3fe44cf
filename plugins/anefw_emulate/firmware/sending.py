"""Send a recovered command: call its dispatcher with a message that holds its id."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from anefw import AnefwError, Command, Setting, UsageError
from anefw.code import ARGUMENT_REGISTERS, PointerPath, command_label, commands_to_search, find_command
from anefw_emulate.firmware.delivery import Courier, Delivery, write_id
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.layout import Block
from anefw_emulate.firmware.machine.names import number
from anefw_emulate.firmware.pointers import Pointers, register_of

MESSAGE_SIZE = 0x1000
_IDS = range(1 << 32)


class Reply(NamedTuple):
    stop: Stop
    message: bytes = b""
    """As the handler left it, without its closing zeros."""
    result: int | None = None
    place: Block | None = None
    """Where the dispatcher had the message."""
    is_served: bool = False
    """Whether the command's arm or handler ran."""
    is_rejected: bool = False


def unsendable(command: Command, error: Exception) -> Reply:
    return Reply(Stop("unsendable", f"its message cannot be set up: {error}", address=command.dispatcher))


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
    location = command.message_path
    if location is None or location.strides or location.pointer.starts_on_stack:
        return
    if (register := register_of(location.pointer)) in emulator.given_registers:
        label = command_label(command)
        raise UsageError(f"{register} takes the message of {label}; write --send {label}=BUFFER")


class Sender:
    """Make it before any code runs, with the commands that it may have to send."""

    def __init__(self, emulator: Emulator, commands: Iterable[Command]) -> None:
        self._emulator = emulator
        self._courier = Courier(emulator, commands)

    def send(
        self,
        command: Command,
        buffer: Block,
        length: int,
        known: Mapping[str, int] | None = None,
        settings: Sequence[Setting] = (),
    ) -> Reply:
        """`known` has registers from the boot, and `settings` are an example's. What the user gave wins over both."""
        emulator = self._emulator
        try:
            pointers = arrange(emulator, command, buffer, known or {})
            for setting in settings:
                self._apply(setting, pointers)
            with (
                self._courier.delivering(command, buffer, length, pointers) as delivery,
                emulator.span("command", command_label(command), f"id {command.id:#x}"),
            ):
                stop = emulator.call(command.dispatcher, pointers.registers)
            return self._reply(delivery, stop)
        except (AnefwError, Stop) as error:
            return unsendable(command, error)

    def _apply(self, setting: Setting, pointers: Pointers) -> None:
        if register := register_of(setting.place):
            if register not in self._emulator.given_registers:
                pointers.registers[register] = setting.value
        elif (slot := pointers.slot(setting.place)) is not None and slot not in self._emulator.given_addresses:
            self._emulator.memory.store(slot, setting.width, setting.value)

    def _waits_for_next(self, delivery: Delivery, stop: Stop) -> bool:
        """Whether the dispatcher sleeps after its handler. A compiler may have copied the wait before the message."""
        command = delivery.command
        is_in_dispatcher = (stop.address or 0) in self._emulator.knowledge.body_of(command.dispatcher)
        return stop.reason == "idle" and is_in_dispatcher and delivery.has_dispatched and command.dispatch != "inline"

    def _reply(self, delivery: Delivery, stop: Stop) -> Reply:
        emulator, place = self._emulator, delivery.place
        if self._waits_for_next(delivery, stop):
            delivery.has_come_back = True
            stop = Stop("returned", "it waits for the next message", failed=False, address=stop.address)
        has_returned = stop.reason == "returned"
        if place is None and has_returned:
            return Reply(Stop("unsendable", "it returned without reading a message", address=stop.address))
        if place is None:
            return Reply(stop)
        after = emulator.read(place.address, place.size)
        emulator.write(delivery.buffer.address, after)
        result = emulator.cpu["x0"] if has_returned and not delivery.has_come_back else None
        if result is not None and self._is_saved_registers(delivery.command, result):
            result = int.from_bytes(emulator.read(result, 8), "little")
            stop = Stop("returned", f"its caller's x0 is {result:#x}", failed=False, address=stop.address)
        return Reply(stop, message=after.rstrip(b"\0"), result=result, place=place, is_served=delivery.is_served)

    def _is_saved_registers(self, command: Command, result: int) -> bool:
        """A secure monitor answers in its caller's saved registers, and returns the argument that points to them."""
        arguments = (self._emulator.memory.pointer(PointerPath.register(number)) for number in ARGUMENT_REGISTERS)
        return command.message_path is None and result in arguments


def arrange(emulator: Emulator, command: Command, buffer: Block, known: Mapping[str, int]) -> Pointers:
    """Give the dispatcher its id, and point it at the message and the object where a caller can."""
    pointers = Pointers(
        emulator, {name: value for name, value in known.items() if name not in emulator.given_registers}
    )
    if command.id_argument is not None:
        pointers.registers[f"x{command.id_argument}"] = command.id
    elif command.message_path is None:  # The id comes from a call, or from a register that is no argument.
        taken = {*emulator.given_registers, _root_register(command)}
        arguments = (f"x{argument}" for argument in ARGUMENT_REGISTERS)
        pointers.registers |= {name: command.id for name in arguments if name not in taken}
    else:
        write_id(emulator, command, buffer.address)
        pointers.point(command.message_path, buffer.address)
    if "x0" not in known:  # Otherwise the firmware has made its objects itself.
        _make_object(emulator, command, pointers)
    return pointers


def _root_register(command: Command) -> str | None:
    """The one by which the dispatcher reaches its object."""
    return register_of(command.object_path.pointer._replace(steps=())) if command.object_path else None


def _make_object(emulator: Emulator, command: Command, pointers: Pointers) -> None:
    location = command.object_path
    if location is None:
        return
    if command.object_address is not None and register_of(location.pointer) not in emulator.given_registers:
        pointers.point(location, command.object_address)
    if command.vtable is None:
        return
    instance = command.object_address or pointers.address(location)
    if instance is not None and not any(emulator.read(instance, 8)):
        emulator.memory.store(instance, 8, command.vtable)
