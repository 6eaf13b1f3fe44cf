"""Start firmware and stop it where it is ready for a command, so that its objects exist."""

from functools import partial
from typing import NamedTuple

from anefw import CodeImage
from anefw.code import Vtables
from anefw_emulate.firmware.cpu.core import ARGUMENTS
from anefw_emulate.firmware.cpu.ram import PAGE
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import Emulator

_INSTRUCTIONS = 50_000_000
"""How long firmware may take to start, before it is sent commands."""
_WORK = 100_000
"""Likewise, as `Emulator.max_work`. U-Boot needs about 5,000 for its whole start."""
_KEPT = (*ARGUMENTS, "x18", "sp", "sp_el0")


class Booted(NamedTuple):
    stop: Stop
    registers: dict[str, int]
    """What is known of how the firmware calls its dispatcher."""
    instructions: int = 0
    called: frozenset[int] = frozenset()
    """The dispatchers that it called."""


def boot(emulator: Emulator, dispatcher: int) -> Booted:
    """Run from the entry point until the dispatcher is called. Made-up reads stand in for a first message."""
    entry = entry_of(emulator.image)
    if entry is None:
        return Booted(Stop("no-entry", "it has no entry point", failed=False), {})
    is_booting = True
    called = set()

    def arrive(address: int) -> None:
        called.add(address)
        if is_booting and address == dispatcher:
            raise Stop("dispatcher", "it called the dispatcher", failed=False)

    for address in sorted({dispatcher, *(command.dispatcher for command in emulator.knowledge.commands)}):
        emulator.cpu.watch_address(address, partial(arrive, address))
    with emulator.limited(_INSTRUCTIONS, _WORK), emulator.console.muted():
        stop = emulator.start(entry, with_arguments=False)
    is_booting = False
    emulator.journal.clear()
    if stop.reason == "dispatcher":
        return Booted(stop, {name: emulator.cpu[name] for name in _KEPT}, emulator.instructions, frozenset(called))
    if stop.reason == "bad-jump" and emulator.cpu.instruction(stop.address or 0).mnemonic == "eret":
        stop = Stop("handed-over", "it left for code that the image does not hold", failed=False)
    if stop.failed:
        _restore_constants(emulator)
    return Booted(stop, _guessed_registers(emulator, dispatcher), emulator.instructions, frozenset(called))


def same_boot(emulator: Emulator, booted: Booted, dispatcher: int) -> Booted | None:
    """A boot that was not stopped, and never called this other dispatcher, would go the same way for it."""
    if booted.stop.reason == "dispatcher" or dispatcher in booted.called:
        return None
    if booted.stop.reason == "no-entry":
        return booted
    return booted._replace(registers=_guessed_registers(emulator, dispatcher))


def _guessed_registers(emulator: Emulator, dispatcher: int) -> dict[str, int]:
    instance = _instance_with_method(emulator, dispatcher)
    return {} if instance is None else {"x0": instance}


def _restore_constants(emulator: Emulator) -> None:
    """A made-up pointer is 0, so firmware that is linked there may have written over itself before it crashed."""
    for section in emulator.image.sections:
        if not section.writable and section.data and emulator.ram(section.address) is not None:
            emulator.write(section.address, bytes(section.data))
    emulator.cpu.forget_code()


def entry_of(image: CodeImage) -> int | None:
    return image.base if image.entry is None and image.format == "raw-arm64" else image.entry


def _instance_with_method(emulator: Emulator, method: int) -> int | None:
    """The one object whose vtable holds the dispatcher. Firmware that waits for an interrupt never calls it here."""
    import numpy as np

    image = emulator.image
    tables = np.array([*Vtables(image, emulator.knowledge.function_starts).starts_holding(method)], "<u8")
    if not tables.size:
        return None
    found = []
    for page in emulator.layout.ram.used_pages():
        words = np.frombuffer(emulator.read(page, PAGE), "<u8")
        found += [page + 8 * int(index) for index in np.flatnonzero(np.isin(words, tables))]
    made = [at for at in found if at not in emulator.layout.stack and at not in image.pointers]
    return made[0] if len(made) == 1 else None
