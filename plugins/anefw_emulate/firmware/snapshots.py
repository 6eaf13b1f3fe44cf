"""A booted machine's memory, as findings from which the solver rebuilds it."""

from collections.abc import Iterator
from functools import partial

from anefw import BootMemory, CodeImage
from anefw_emulate.firmware.cpu.ram import PAGE
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.memory import FRESH


def memory_findings(emulator: Emulator, dispatcher: int) -> Iterator[BootMemory]:
    row = partial(BootMemory, evidence="inferred", dispatcher=dispatcher)
    yield row(kind="fresh", address=FRESH.start, size=FRESH.stop - FRESH.start)
    for span in emulator.layout.ram.ranges:
        yield row(kind="ram", address=span.start, size=len(span))
    for mapping in emulator.cpu.mmu.mappings():
        yield row(kind="mapped", address=mapping.address, size=mapping.size, physical=mapping.physical)
    for address, data in (*_changed_pages(emulator), *emulator.memory.outside_ram()):
        yield row(kind="changed", address=address, size=len(data), data=data)


def _changed_pages(emulator: Emulator) -> Iterator[tuple[int, bytes]]:
    """The pages of RAM that differ from the file."""
    loaded = _loaded_pages(emulator.image)
    for page in sorted({*loaded, *emulator.layout.ram.used_pages()}):
        now = emulator.read(page, PAGE)
        if now != bytes(loaded.get(page, b"")):
            yield page, now


def _loaded_pages(image: CodeImage) -> dict[int, bytearray]:
    pages: dict[int, bytearray] = {}
    for section in image.sections:
        end = section.address + len(section.data)
        if section.data:
            for page in range(section.address - section.address % PAGE, end, PAGE):
                start = max(page, section.address)
                piece = section.data[start - section.address : page + PAGE - section.address]
                pages.setdefault(page, bytearray(PAGE))[start - page : start - page + len(piece)] = piece
    return pages
