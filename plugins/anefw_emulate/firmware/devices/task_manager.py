"""The engine's task manager, laid out by a generation's spec. Tasks run at once, when they are started.

The M1's keeps each queue's slots in registers, and starts on a push. The M2's is pushed the address of a record, and
starts when the queue's doorbell is rung.

One event then follows on each line: on the M1, `0x05000000 | network << 16 | tasks - 1`.
"""

import struct
from collections import deque
from dataclasses import dataclass

from anefw import Device, Machine, UnsupportedError, UsageError
from anefw.isa import field_bits
from anefw.spec import Field

_FINISHED = 5
"""The type of the event that ends a request."""
_SLOTS = struct.Struct("<32Q")


class TaskManager(Device):
    name = "task-manager"

    @dataclass(frozen=True)
    class Options:
        generation: str | None = None
        """By default the image's."""
        dma_offset: int = 0
        """Added to an address in a register, it gives the CPU's address."""
        slot_table: int = 0
        """Where an M2's record is assumed to hold the 32 addresses of its slots, 8 bytes each."""

    def __init__(self, machine: Machine, options: Options) -> None:
        super().__init__(machine, options)
        specs = machine.specs
        spec = specs[options.generation] if options.generation else specs.get(machine.image.generation)
        if spec is None or not any(register.name == "task_manager.push" for register in spec.mmio.values()):
            generation = options.generation or machine.image.generation
            raise UsageError(f"no spec lays out the task manager of {generation}; give the device a `generation`")
        self._spec = spec
        self.size = max(spec.mmio) + 4
        self._registers = {register.name: register for register in spec.mmio.values()}
        self._values: dict[str, int] = {}
        lines = (name.partition("_count")[2] for name in self._registers if name.startswith("task_manager.event_count"))
        self._events: dict[str, deque[tuple[int, int]]] = {line: deque() for line in lines}
        """For each interrupt line, by its index in brackets: each event's word and time."""

    def register_name(self, offset: int) -> str | None:
        register = self._spec.mmio.get(offset)
        return register.name if register else None

    def read(self, offset: int, width: int) -> int | None:
        name = self._checked_name(offset, width) or ""
        if name == "task_manager.status":
            return self._field(name, "idle").mask
        for line, events in self._events.items():
            if name == f"task_manager.event_count{line}":
                return len(events)
            if name == f"task_manager.event_info{line}" and events:
                self._values[name], self._values[f"task_manager.event_time{line}"] = events[0]
                if "task_manager.event_pop" not in self._registers:
                    events.popleft()
        return self._values.get(name)

    def write(self, offset: int, width: int, value: int) -> None:
        if not (name := self._checked_name(offset, width)):
            return
        self._values[name] = value
        if name == "task_manager.push" and "task_queue[0].doorbell" not in self._registers:
            self._start_from_registers()
        elif name.endswith(".doorbell") and self._bits(name, "start"):
            self._start_from_record(name)
        elif name == "task_manager.event_pop" and self._events[""]:
            self._events[""].popleft()

    def preset(self, offset: int, value: int) -> None:
        if name := self.register_name(offset):
            self._values[name] = value

    def _checked_name(self, offset: int, width: int) -> str | None:
        name = self.register_name(offset - offset % 4)
        if name and (width != 4 or offset % 4):
            self.machine.stop("bad-register-width", f"{name} is 4 bytes wide, and the access took {width}")
        return name

    def _pushed_queue(self) -> int:
        number = self._bits("task_manager.push", "queue")
        if not self._bits("task_manager.queue_enable", "enable"):
            self.machine.stop("disabled-queue", f"a push to queue {number}, with task_manager.queue_enable clear")
        return number

    def _start_from_registers(self) -> None:
        from anefw_emulate.firmware.devices.requests import Request, run_request

        number = self._pushed_queue()
        queue = f"task_queue[{number}]"
        if f"{queue}.status" not in self._registers or not self._bits(f"{queue}.status", "in_use"):
            self.machine.stop("disabled-queue", f"a push to queue {number}, with {queue}.status not in use")
        slots = {
            int(name.removeprefix(f"{queue}.slot[")[:-1]): address + self.options.dma_offset
            for name, address in self._values.items()
            if name.startswith(f"{queue}.slot[") and address
        }
        request = Request(
            queue=number,
            address=self._values.get("task_manager.address", 0) + self.options.dma_offset,
            size=4 * (self._bits("task_manager.info", "first_size") + 1),
            task_count=self._bits("task_manager.info", "task_count"),
            slots=slots,
        )
        run_request(self.machine, self._spec, request)
        self._finish(network_id=self._bits(f"{queue}.network", "network_id"), last_task=request.task_count - 1)

    def _start_from_record(self, doorbell: str) -> None:
        from anefw_emulate.firmware.devices.requests import Request, run_request

        number = self._pushed_queue()
        if "task_manager.push" not in self._values or doorbell != f"task_queue[{number}].doorbell":
            self.machine.stop("disabled-queue", f"{doorbell} is rung, and nothing was pushed to that queue")
        table = self._address("record") + self.options.slot_table
        if len(record := self.machine.ram(table) or b"") < _SLOTS.size:
            self.machine.stop("bad-slot-address", f"the table of slots at {table:#x} is not in RAM")
        self.machine.event("note", "assumed", f"the layout of the record is not known: slots are read from {table:#x}")
        request = Request(
            queue=number,
            address=self._address("address"),
            size=4 * self._values.get("task_manager.size", 0),
            task_count=self._bits(doorbell, "task_count"),
            slots={slot: at + self.options.dma_offset for slot, at in enumerate(_SLOTS.unpack_from(record)) if at},
        )
        run_request(self.machine, self._spec, request)
        self._finish(sequence=self._bits(doorbell, "sequence"))

    def _finish(self, **values: int) -> None:
        """The event comes on every line. A spec of the user's may lack some of its fields."""
        values["type"] = _FINISHED
        for line, events in self._events.items():
            fields = self._registers[f"task_manager.event_info{line}"].fields
            word = sum(values.get(field.name, 0) << field.lsb & field.mask for field in fields)
            events.append((word, self.machine.instructions))

    def _address(self, name: str) -> int:
        low, high = (self._values.get(f"task_manager.{name}_{half}", 0) for half in ("low", "high"))
        return int((high << 32 | low) + self.options.dma_offset)

    def _field(self, register: str, name: str) -> Field:
        if register in self._registers:
            for field in self._registers[register].fields:
                if field.name == name:
                    return field
        raise UnsupportedError(f"the spec of {self._spec.generation} has no {register}.{name}")

    def _bits(self, register: str, name: str) -> int:
        return field_bits(self._field(register, name), self._values.get(register, 0))
