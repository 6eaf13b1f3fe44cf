"""Hand a message to a dispatcher where and when it first reads it.

    bl   receive            this fills the variable, and would overwrite a message that was put there before
    ldr  w8, [sp, #0x10]    so the message is written now, at the address that this load is about to use

That serves the stack, a ring's slot, a global and a call's result alike.

The message has room up to the dispatcher's saved registers, the ring's next slot, or the end of the global's symbol. An
argument or a stored pointer is set to the buffer itself. The reply is copied back to the buffer.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from anefw import Command, MessageLoad
from anefw.arm64 import Flow
from anefw.code import CALLEE_SAVED
from anefw_emulate.firmware.cpu.operands import load_address
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import RETURN_ADDRESS, Emulator
from anefw_emulate.firmware.machine.layout import Block
from anefw_emulate.firmware.pointers import Pointers, register_of

_SMALLEST_SLOT = 16
"""A ring with a smaller stride is one of bytes or words, and a message takes several."""


@dataclass
class Delivery:
    command: Command
    buffer: Block
    """The sender's copy of the message."""
    length: int
    place: Block | None = None
    """Where the dispatcher has the message, with all the room that it has there."""
    frame_top: int | None = None
    """For a message on the stack, where the dispatcher's frame ends."""
    prelude: set[int] = field(default_factory=set)
    """The watched instructions that ran on the way to the message."""
    is_read: bool = False
    has_dispatched: bool = False
    is_served: bool = False
    """Whether the command's arm or handler has run."""
    has_come_back: bool = False
    """Whether the dispatcher, being a loop, asked for another message in place of returning."""


class Courier:
    """Make it before any code runs, since Unicorn does not watch code that it has translated already."""

    def __init__(self, emulator: Emulator, commands: Iterable[Command]) -> None:
        self._emulator = emulator
        self._delivery: Delivery | None = None
        commands = list(commands)
        for entry in sorted({entry for command in commands for entry in command.own_entries}):
            emulator.cpu.watch_address(entry, partial(self._on_entry, entry))
        commands = [command for command in commands if command.message_loads]
        watched = {load.address for command in commands for load in command.message_loads}
        watched.update(command.arm for command in commands)
        for dispatcher in {command.dispatcher for command in commands}:
            watched.update(self._branch_targets(dispatcher))
        for address in sorted(watched):
            emulator.cpu.watch_address(address, partial(self._on_reaching, address))

    def _branch_targets(self, function: int) -> Iterator[int]:
        """One of them is where a dispatcher that is a loop starts over."""
        body = self._emulator.knowledge.body_of(function)
        for address in body[::4]:
            instruction = self._emulator.layout.ram.instruction(address)
            if instruction.flow in (Flow.BRANCH, Flow.JUMP) and address + instruction.distance in body:
                yield address + instruction.distance

    @contextmanager
    def delivering(self, command: Command, buffer: Block, length: int, pointers: Pointers) -> Iterator[Delivery]:
        """For one call of the dispatcher, with the registers of `pointers`."""
        delivery = Delivery(command, buffer, length)
        location = command.message_path
        address = pointers.address(location) if location else buffer.address
        if location and address is not None and register_of(location.pointer) == "sp" and location.offset < 0:
            self._mark_frame(delivery, pointers, range(address, address - location.offset))
        # With no load to wait for, the message goes in beforehand.
        if address is not None and (address == buffer.address or not command.message_loads):
            self._deliver(delivery, address)
        self._delivery = delivery
        try:
            yield delivery
        finally:
            self._delivery = None

    def _mark_frame(self, delivery: Delivery, pointers: Pointers, rest_of_frame: range) -> None:
        """Saved registers end a variable on the stack. They are given a value by which they can be found."""
        delivery.frame_top = rest_of_frame.stop
        self._emulator.write(rest_of_frame.start, bytes(min(len(rest_of_frame), delivery.buffer.size)))
        pointers.registers |= {f"x{number}": RETURN_ADDRESS for number in CALLEE_SAVED}

    def _on_entry(self, address: int) -> None:
        if self._delivery and address in self._delivery.command.own_entries:
            self._delivery.is_served = True

    def _on_reaching(self, address: int) -> None:
        delivery = self._delivery
        if delivery is None:
            return
        if delivery.has_dispatched and address in delivery.prelude:
            delivery.has_come_back = True
            raise Stop("returned", "it came back for the next message", failed=False)
        if not delivery.is_read:
            delivery.prelude.add(address)
            for load in delivery.command.message_loads:
                if load.address == address:
                    self._on_first_load(delivery, load)
        elif address == delivery.command.arm:
            delivery.has_dispatched = True

    def _on_first_load(self, delivery: Delivery, load: MessageLoad) -> None:
        cpu = self._emulator.cpu
        start = cpu.mmu.physical(load_address(cpu, cpu.pc) - load.offset)
        delivery.is_read = True
        if delivery.place is None or delivery.place.address != start:
            self._deliver(delivery, start)

    def _deliver(self, delivery: Delivery, address: int) -> None:
        emulator, buffer = self._emulator, delivery.buffer
        place = buffer
        if address != buffer.address:
            section = emulator.image.section_at(address)
            if section and not section.writable:
                raise Stop("unsendable", f"it looks for its message at {address:#x}, among its code or constants")
            place = Block(address, self._room(delivery, address))
            data = emulator.read(buffer.address, buffer.size).rstrip(b"\0")
            if len(data) > place.size:
                emulator.event("hazard", "long-message", f"only {place.size} of its {len(data)} bytes have room")
            emulator.write(address, data.ljust(min(delivery.length, place.size), b"\0")[: place.size])
        if delivery.command.message_path:
            write_id(emulator, delivery.command, address)
        delivery.place = place

    def _room(self, delivery: Delivery, address: int) -> int:
        """The bytes before the next saved register, slot or variable."""
        command = delivery.command
        header = header_size(command)
        limits = [delivery.buffer.size]
        if delivery.frame_top is not None:
            limits.append(self._first_saved(address + header, delivery.frame_top) - address)
        if command.message_path:
            limits += [abs(stride) for stride in command.message_path.strides if abs(stride) >= _SMALLEST_SLOT]
        for symbol in self._emulator.image.symbols:
            if symbol.kind == "data" and symbol.address <= address:
                limits.append(symbol.address + symbol.size - address)
        return min((limit for limit in limits if limit >= header), default=header)

    def _first_saved(self, start: int, frame_top: int) -> int:
        slots = range(start + -start % 8, frame_top, 8)
        marker = RETURN_ADDRESS.to_bytes(8, "little")
        return next((slot for slot in slots if self._emulator.read(slot, 8) == marker), frame_top)


def header_size(command: Command) -> int:
    """The bytes up to the end of the id."""
    return (command.id_offset or 0) + (command.id_size or 0)


def write_id(emulator: Emulator, command: Command, message: int) -> None:
    address = message + (command.id_offset or 0)
    size = command.id_size or 4
    mask = command.id_mask or (1 << 8 * size) - 1
    others = int.from_bytes(emulator.read(address, size), "little") & ~mask
    emulator.bus.give(address, size, others | command.id * (mask & -mask) & mask)
