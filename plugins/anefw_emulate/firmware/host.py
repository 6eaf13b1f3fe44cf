"""Send commands as a host would: to booted firmware, with their length, and with an eye on the answer."""

from collections import defaultdict
from functools import partial

from anefw import Command, CommandCondition, CommandPlan
from anefw.code import is_error_result
from anefw_emulate.firmware.booting import Booted, boot, same_boot
from anefw_emulate.firmware.delivery import header_size
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.layout import Block
from anefw_emulate.firmware.sending import Reply, Sender, unsendable


class Host:
    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._sender = Sender(emulator, emulator.knowledge.commands)
        self._plans = {(plan.dispatcher, plan.id): plan for plan in emulator.knowledge.plans}
        self._booted: dict[int, Booted] = {}
        self._command: Command | None = None
        self._failed: list[CommandCondition] = []
        """The conditions whose failure leads to the last such place that the run has reached."""
        by_address = defaultdict(list)
        for condition in emulator.knowledge.conditions:
            by_address[condition.address].append(condition)
        for address, group in by_address.items():
            if address is not None:
                emulator.cpu.watch_address(address, partial(self._note_failure, group))

    def boot(self, dispatcher: int) -> Booted:
        """Only the first dispatcher of a run has the firmware started for it."""
        if not self._booted:
            self._booted[dispatcher] = boot(self._emulator, dispatcher)
        return next(iter(self._booted.values()))

    def reuse_boot(self, dispatcher: int) -> Booted | None:
        """With the machine as its boot left it. None if this dispatcher needs a boot of its own."""
        booted = same_boot(self._emulator, next(iter(self._booted.values())), dispatcher)
        if booted:
            self._booted[dispatcher] = booted
        return booted

    def send_example(self, command: Command, buffer: Block) -> Reply:
        plan = self._plans.get((command.dispatcher, command.id))
        try:
            self._emulator.write(buffer.address, (plan.message if plan else b"").ljust(buffer.size, b"\0"))
        except Stop as stop:
            return unsendable(command, stop)
        header = header_size(command)
        return self.send(command, buffer, plan.length if plan else header + -header % 4)

    def send(self, command: Command, message: Block, length: int) -> Reply:
        """An id that has no plan of its own is sent in the manner of its dispatcher's others."""
        own = self._plans.get((command.dispatcher, command.id))
        plans = [own] if own else [plan for plan in self._plans.values() if plan.dispatcher == command.dispatcher]
        plan = plans[0] if plans else None
        settings = plan.setting_values if plan else ()
        shared = [setting for setting in settings if all(setting in other.setting_values for other in plans)]
        booted = self._booted.get(command.dispatcher)
        registers = dict(booted.registers) if booted else {}
        if plan and plan.length_register:
            registers[plan.length_register] = length
        self._command, self._failed = command, []
        reply = self._sender.send(command, message, length, registers, shared)
        self._command = None
        return self._judged(reply, plan, must_be_served=own is not None and bool(command.own_entries))

    def _note_failure(self, conditions: list[CommandCondition]) -> None:
        sent = (self._command.dispatcher, self._command.id) if self._command else None
        if own := [condition for condition in conditions if (condition.dispatcher, condition.id) == sent]:
            self._failed = own
            if any(condition.on_failure != "error" for condition in own):
                self._emulator.expect_hang()

    def _judged(self, reply: Reply, plan: CommandPlan | None, *, must_be_served: bool) -> Reply:
        stop = reply.stop
        failed = self._failed[-1] if self._failed else None
        if stop.reason != "returned":
            if failed is None or failed.on_failure == "error":
                return reply
            what = f"the assertion `{failed.message}` failed" if failed.message else "it panicked"
        elif plan and (error := _error(reply, plan)):
            what = f"it answered with the error {error:#x}"
        elif must_be_served and not reply.is_served:
            what = "it returned without reaching the command's own code"
        else:
            return reply
        if failed and len(self._failed) == 1:
            what += f": it needs {failed.condition}"
        elif failed:
            what += f": it fails one of the {len(self._failed)} conditions whose address is {failed.address:#x}"
        if plan and plan.after:
            what += f"; its example comes after {', '.join(plan.after)}"
        return reply._replace(stop=Stop(stop.reason, what, failed=stop.failed, address=stop.address), is_rejected=True)


def _error(reply: Reply, plan: CommandPlan) -> int:
    """0 if the reply tells of none."""
    if plan.status_offset is not None:
        return int.from_bytes(reply.message[plan.status_offset :][: plan.status_width], "little")
    result = (reply.result or 0) % (1 << 32)
    return result if is_error_result(result) else 0
