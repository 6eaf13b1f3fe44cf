"""Start firmware and stop it where it is ready for a command, so that its objects exist."""

from collections.abc import Iterator
from typing import NamedTuple

from anefw import Boot, BootMemory, CodeImage, Command, RegisterValue
from anefw_emulate.firmware.cpu.core import ARGUMENT_REGISTERS
from anefw_emulate.firmware.cpu.ram import PAGE
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.memory import FRESH

_LONGEST_VTABLE = 256
"""In methods."""
_KEPT = (*(f"x{number}" for number in range(ARGUMENT_REGISTERS)), "x18", "sp", "sp_el0")


class Booted(NamedTuple):
    stop: Stop
    registers: dict[str, int]
    """What is known of how the firmware calls its dispatcher."""


def boot(emulator: Emulator, dispatcher: int, instructions: int) -> Booted:
    """Run from the entry point until the dispatcher is called. Made-up reads stand in for a first message."""
    entry = entry_of(emulator.image)
    if entry is None:
        return Booted(Stop("no-entry", "it has no entry point", failed=False), {})
    is_booting = True

    def arrive() -> None:
        if is_booting:
            raise Stop("dispatcher", "it called the dispatcher", failed=False)

    emulator.cpu.watch_address(dispatcher, arrive)
    with emulator.limited(instructions), emulator.console.muted():
        stop = emulator.start(entry, with_arguments=False)
    is_booting = False
    emulator.journal.clear()
    if stop.reason == "dispatcher":
        return Booted(stop, {name: emulator.cpu[name] for name in _KEPT})
    if stop.reason == "bad-jump" and emulator.cpu.instruction(stop.address or 0).mnemonic == "eret":
        stop = Stop("handed-over", "it left for code that the image does not hold", failed=False)
    if stop.failed:
        _restore_constants(emulator)
    instance = _instance_with_method(emulator, dispatcher)
    return Booted(stop, {} if instance is None else {"x0": instance})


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

    image, tables = emulator.image, set()
    for slot in (slot for slot, target in image.pointers.items() if target == method):
        for _ in range(_LONGEST_VTABLE):
            tables.add(slot)
            before = image.section_at(image.pointers.get(slot - 8, -1))
            if before is None or not before.executable:
                break
            slot -= 8
    found = []
    for span in emulator.layout.ram.ranges if tables else ():
        words = np.frombuffer(emulator.ram(span.start) or b"", "<u8")
        found += [span.start + 8 * int(at) for at in np.nonzero(np.isin(words, np.array([*tables], "<u8")))[0]]
    made = [at for at in found if at not in emulator.layout.stack and at not in image.pointers]
    return made[0] if len(made) == 1 else None


def boot_findings(
    emulator: Emulator, command: Command, booted: Booted, registers: dict[str, int], message: int
) -> Iterator[Boot | BootMemory]:
    """The machine as it is about to call the dispatcher."""
    named = registers | {str(register): value for register, value in emulator.cpu.system_registers().items()}
    values = tuple(RegisterValue(name, value) for name, value in named.items())
    yield Boot(
        evidence="inferred",
        dispatcher=command.dispatcher,
        stop=booted.stop.reason,
        details=booted.stop.details,
        instructions=emulator.instructions,
        message=message,
        registers=tuple(map(str, values)),
        register_values=values,
    )
    ranges = [{"kind": "fresh", "address": FRESH.start, "size": FRESH.stop - FRESH.start}]
    ranges += [{"kind": "ram", "address": span.start, "size": len(span)} for span in emulator.layout.ram.ranges]
    ranges += [{"kind": "mapped", **mapping._asdict()} for mapping in emulator.cpu.mmu.mappings()]
    ranges += [{"kind": "changed", "address": at, "size": len(data), "data": data} for at, data in _changes(emulator)]
    for fields in ranges:
        yield BootMemory(evidence="inferred", dispatcher=command.dispatcher, **fields)  # type: ignore[arg-type]


def _changes(emulator: Emulator) -> Iterator[tuple[int, bytes]]:
    """The pages of RAM that differ from the file, and what was written outside RAM."""
    for span in emulator.layout.ram.ranges:
        loaded = bytearray(len(span))
        for section in (section for section in emulator.image.sections if section.address in span):
            loaded[section.address - span.start : section.address - span.start + len(section.data)] = section.data
        now = emulator.read(span.start, len(span))
        for start in range(0, len(span), PAGE):
            if now[start : start + PAGE] != loaded[start : start + PAGE]:
                yield span.start + start, now[start : start + PAGE]
    yield from emulator.memory.outside_ram()
