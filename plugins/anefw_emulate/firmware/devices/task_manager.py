"""The engine's task manager, laid out by a generation's spec. Tasks run at once, when they are pushed."""

from collections import deque
from dataclasses import dataclass

from anefw import Device, Machine, UnsupportedError, UsageError
from anefw.isa import field_bits
from anefw.spec import Field


class TaskManager(Device):
    name = "task-manager"

    @dataclass(frozen=True)
    class Options:
        generation: str | None = None
        """By default the image's."""
        dma_offset: int = 0
        """Added to an address in a register, it gives the CPU's address."""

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
        self._event_times: deque[int] = deque()
        self._event_time = 0

    def register_name(self, offset: int) -> str | None:
        register = self._spec.mmio.get(offset)
        return register.name if register else None

    def read(self, offset: int, width: int) -> int | None:
        match name := self._checked_name(offset, width):
            case "task_manager.status":
                return self._field(name, "idle").mask
            case "task_manager.event_count[0]":
                return len(self._event_times)
            case "task_manager.event_count[1]":
                return 0
            case "task_manager.event_info[0]" if self._event_times:
                self._event_time = self._event_times.popleft()
            case "task_manager.event_time[0]":
                return self._event_time
        return self._values.get(name or "")

    def write(self, offset: int, width: int, value: int) -> None:
        if name := self._checked_name(offset, width):
            self._values[name] = value
        if name == "task_manager.push":
            self._push()

    def preset(self, offset: int, value: int) -> None:
        if name := self.register_name(offset):
            self._values[name] = value

    def _checked_name(self, offset: int, width: int) -> str | None:
        name = self.register_name(offset - offset % 4)
        if name and (width != 4 or offset % 4):
            self.machine.stop("bad-register-width", f"{name} is 4 bytes wide, and the access took {width}")
        return name

    def _push(self) -> None:
        from anefw_emulate.firmware.devices.requests import Request, run_request

        number = self._bits("task_manager.push", "queue")
        queue = f"task_queue[{number}]"
        if not self._bits("task_manager.queue_enable", "enable"):
            self.machine.stop("disabled-queue", f"a push to queue {number}, with task_manager.queue_enable clear")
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
            first_size=4 * (self._bits("task_manager.info", "first_size") + 1),
            task_count=self._bits("task_manager.info", "task_count"),
            slots=slots,
        )
        run_request(self.machine, self._spec, request)
        self._event_times.append(self.machine.instructions)

    def _field(self, register: str, name: str) -> Field:
        for field in self._registers[register].fields if register in self._registers else ():
            if field.name == name:
                return field
        raise UnsupportedError(f"the spec of {self._spec.generation} has no {register}.{name}")

    def _bits(self, register: str, name: str) -> int:
        return field_bits(self._field(register, name), self._values.get(register, 0))
