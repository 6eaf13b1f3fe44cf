"""What the analyzers that run firmware share: a machine with limits on its work, and gaps for what goes wrong."""

import gc
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

import psutil

from anefw import AnalysisGap, CodeImage, Command, Context
from anefw.code import contained
from anefw_emulate.firmware.booting import Booted
from anefw_emulate.firmware.host import Host
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.file import BufferEntry, MachineFile, StopEntry
from anefw_emulate.firmware.machine.knowledge import Knowledge
from anefw_emulate.firmware.sending import MESSAGE_SIZE

MESSAGE = "message"
"""The name of each machine's one buffer."""
_WORK_FOR_A_COMMAND = 25_000
"""A little more than it takes to call a wait endless. See `Emulator.max_work`."""
_WORK_FOR_ALL_COMMANDS = 1_000_000
_LEAST_WORK = 2000
_MOST_GARBAGE = 64 << 20
"""Bytes. A collection takes longer than most commands do."""


class Ready(NamedTuple):
    """A machine that has booted for a dispatcher."""

    emulator: Emulator
    host: Host
    booted: Booted
    restore: Callable[[], None]
    """Puts it back as the boot left it."""


class Trials:
    def __init__(self, image: CodeImage, context: Context, instructions: int) -> None:
        """`instructions` is the limit for one command."""
        self.knowledge = Knowledge(image, context)
        self.commands = [command for command in self.knowledge.commands if _is_sent(command)]
        self.gaps: list[AnalysisGap] = []
        self._image = image
        self._shared: Ready | None = None
        self._resident = _resident_bytes()
        self._environment = context.environment
        limits = StopEntry(instructions=instructions, seconds=math.inf)
        self._machine = MachineFile(buffers={MESSAGE: BufferEntry(size=MESSAGE_SIZE)}, stop=limits)
        share = _WORK_FOR_ALL_COMMANDS // max(len(self.commands), 1)
        self._work = min(max(share, _LEAST_WORK), _WORK_FOR_A_COMMAND)

    def dispatchers(self) -> Iterator[list[Command]]:
        """The commands of each."""
        for dispatcher in dict.fromkeys(command.dispatcher for command in self.commands):
            yield [command for command in self.commands if command.dispatcher == dispatcher]

    def ready_for(self, dispatcher: int) -> Ready:
        """Most dispatchers are never called during the boot, so one machine serves them all."""
        if shared := self._shared:
            shared.restore()
            if booted := shared.host.reuse_boot(dispatcher):
                return shared._replace(booted=booted)
        self._free_old_machines()
        emulator = Emulator(self._image, self._machine, self._environment, self.knowledge)
        emulator.max_work = self._work
        host = Host(emulator)
        ready = Ready(emulator, host, host.boot(dispatcher), emulator.checkpoint())
        if ready.booted.stop.reason != "dispatcher":
            self._shared = ready
        return ready

    def _free_old_machines(self) -> None:
        """Hooks tie each in a cycle, and Python's collector does not know how much memory Unicorn holds."""
        if _resident_bytes() > self._resident + _MOST_GARBAGE:
            gc.collect()
            self._resident = _resident_bytes()

    def for_dispatcher(self, command: Command, lost: str) -> AbstractContextManager[None]:
        """An error within is a gap at the command's dispatcher."""
        name = command.dispatcher_name
        return contained(self.gaps.append, function=name, address=command.dispatcher, size=0, lost=lost)

    def for_command(self, command: Command, lost: str) -> AbstractContextManager[None]:
        """An error within is a gap at the command."""
        lost = f"command {command.id:#x}: {lost}"
        return contained(self.gaps.append, function=command.dispatcher_name, address=command.arm, size=0, lost=lost)

    def note_limit(self, stop: Stop, command: Command, address: int, what: str) -> None:
        """A run that was cut short is a gap. One that crashed has shown all that it would."""
        if stop.is_limit:
            detail = f"{what} was cut short ({stop.reason}: {stop.details})"
            gap = AnalysisGap(
                function=command.dispatcher_name,
                address=address,
                size=0,
                cause="budget",
                detail=detail,
            )
            self.gaps.append(gap)


def _resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


def _is_sent(command: Command) -> bool:
    """A table of ioctls is the kernel's to dispatch on, and no code."""
    return command.basis != "drm"
