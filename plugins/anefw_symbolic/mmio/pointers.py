"""Gather, within one function, the signs that a pointer is to a device or to memory."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from anefw import CodeImage
from anefw.arm64 import Instruction
from anefw_symbolic.engine.places import Place, Places
from anefw_symbolic.engine.terms import STACK, Term, Value, options
from anefw_symbolic.engine.trace import Access, Call, Trace
from anefw_symbolic.instructions import PAGE, instruction_at
from anefw_symbolic.mmio.barriers import guarded
from anefw_symbolic.mmio.survey import Pointer, Site
from anefw_symbolic.mmio.targets import steps

# A smaller constant is more likely a size, or a field of a null pointer.
_LOWEST_DEVICE, _HIGHEST_DEVICE = 1 << 16, 1 << 48
_UNSTORED_DATA = 16 << 20
_MAPS_DEVICE = re.compile(r"ioremap|(of|pci|pcim)_iomap(_range|_region)?$|of_io_request_and_map")
ALLOCATES = re.compile(r"alloc|memdup|^_+Zn[wa]m")
_TAKES_MEMORY = re.compile(r"^_*(mem(cpy|set|move|cmp)|str[a-z]+|bzero|k?v?free|Zd[la]Pv.*)$")


@dataclass(frozen=True)
class LinuxHints:
    device_reads: set[int]
    """If there are any, they are all there are."""


def could_be_mapped(image: CodeImage, address: int) -> bool:
    """Whether it is physical, and clear of the image's own memory."""
    return _LOWEST_DEVICE <= address < _HIGHEST_DEVICE and not is_own_memory(image, address)


def is_own_memory(image: CodeImage, address: int) -> bool:
    """Sections and imports take whole pages. A raw image does not say how much zeroed data follows it."""
    if image.format == "raw-arm64":
        return 0 <= address - image.base < image.sections[0].size + _UNSTORED_DATA
    page = address - address % PAGE
    if page in image.imports or image.section_at(address):
        return True
    # The base of a table that is indexed from 1 lies just before its section.
    return any(section.address < page + PAGE and page < section.end for section in image.sections)


def _could_be_base(place: Place) -> bool:
    """Most constants that are stored or passed are no addresses. Devices start on a page."""
    return not isinstance(place.base, int) or (place.base % PAGE == 0 and not place.indices)


class Pointers:
    def __init__(self, image: CodeImage, places: Places, trace: Trace, hints: LinuxHints | None) -> None:
        self._image, self._places, self._hints = image, places, hints
        self._own = {access.site: access for access in trace.accesses if access.site == access.instruction}
        self.by_path: dict[str, Pointer] = {}
        self.written_fields: set[tuple[str, int]] = set()
        self.tables: set[tuple[str, int]] = set()
        for access in trace.accesses:
            self._note_access(access)
        for call in trace.calls:
            self._note_call(call)

    def may_be_device(self, place: Place, access: Access) -> bool:
        pointer = self._pointer(place)
        return (pointer.mark == "erratum" or not pointer.is_memory) and self._is_device_access(access)

    def mark_guarded(self, start: int, code: tuple[Instruction, ...]) -> None:
        """Where a barrier stands between a read and a write, it goes to the likelier device."""
        # In Linux the full barriers are `mb` and `wmb`, which mostly order memory.
        is_linux = self._hints is not None and bool(self._hints.device_reads)
        choices = [
            [
                self._pointer(place)
                for access in candidates
                for place in self._places.of(access.address)
                if self.may_be_device(place, access)
            ]
            for candidates in guarded(start, code, self._own, linux=self._hints is not None, full=not is_linux)
        ]
        for pointers in sorted(filter(None, choices), key=len):
            likeliest = max(pointers, key=lambda pointer: (pointer.mark is not None, len(pointer.fields)))
            likeliest.mark = likeliest.mark or "barrier"
            likeliest.barriers += 1

    def note_volatile(self, trace: Trace, sites: Mapping[Access, Site]) -> None:
        """Look for a store that the next one overwrites, and for a poll in a loop that can change nothing."""
        calls = {call.block for call in trace.calls}
        for before, after in zip(trace.accesses, trace.accesses[1:], strict=False):
            is_repeated = (before.block, before.address) == (after.block, after.address)
            if is_repeated and before.is_write and before in sites and before.block not in calls:
                self._set_volatile(sites[before])
        busy = calls | {access.block for access in trace.accesses if access.is_write}
        loops = [condition.leaves for condition in trace.conditions if busy.isdisjoint(condition.leaves)]
        for site in sites.values():
            if site.polls and any(site.block in loop for loop in loops):
                self._set_volatile(site)

    def _set_volatile(self, site: Site) -> None:
        for target in site.targets:
            self.by_path[target.pointer].is_volatile = True

    def _is_device_access(self, access: Access) -> bool:
        if access.instruction in self._image.imports:
            return True
        if self._hints and self._hints.device_reads and not access.is_write:
            return access.instruction in self._hints.device_reads
        return instruction_at(self._image, access.instruction).is_plain_access

    def _note_access(self, access: Access) -> None:
        for place in self._places.of(access.address):
            pointer = self._pointer(place)
            if access.instruction in self._image.imports:
                pointer.mark = "regmap"
            elif not self._is_device_access(access) or (access.is_write and self._is_address(access.value)):
                pointer.is_memory = True
            elif self._hints and access.instruction in self._hints.device_reads:
                pointer.mark = "erratum"
            self._note_holder(place.base)
            if access.is_write:
                self._note_store(pointer, place, access)

    def _note_holder(self, base: Value) -> None:
        """A device holds no pointers."""
        if isinstance(base, Term) and base.op == "load":
            for place in self._places.of(base.args[0]):
                self._pointer(place).is_memory = True
                self._note_holder(place.base)

    def _note_store(self, pointer: Pointer, place: Place, access: Access) -> None:
        if pointer.fields:
            self.written_fields.add((pointer.fields[-1], place.offset))
        fields = steps(self._places.path_through(place)) if access.width == 8 else ()
        if not fields:
            return
        for stored in self._places.pointed_at(access.value):
            if isinstance(stored.base, int) and self._image.section_at(stored.base):
                self.tables.add((fields[-1], stored.base))
            elif _could_be_base(stored):
                self._pointer(stored).stored_in.add(fields)

    def _note_call(self, call: Call) -> None:
        for target in options(call.target):
            self._note_holder(target)
        if not isinstance(call.target, int):
            return
        if call.target in self._image.imports:
            if _TAKES_MEMORY.match(self._image.imports[call.target]):
                for place in self._places.of(call.arguments[0]):
                    self._pointer(place).is_memory = True
            return
        for number, argument in enumerate(call.arguments + call.others):
            for place in self._places.pointed_at(argument):
                if _could_be_base(place):
                    self._pointer(place).passed_to.add((call.target, number))

    def _is_address(self, value: Value) -> bool:
        """Whether it points into the image or the stack, neither of which a device can reach so."""
        if isinstance(value, int):
            return value > 1 << 32 and self._image.section_at(value) is not None
        return value is STACK or (value.op == "sum" and STACK in value.args)

    def _pointer(self, place: Place) -> Pointer:
        base = place.base - place.base % PAGE if isinstance(place.base, int) else place.base
        path = self._places.path(base)
        if path not in self.by_path:
            pointer = self.by_path[path] = Pointer(path, steps(path))
            callee = self._places.callee(base) or ""
            if isinstance(place.base, int):
                pointer.address = place.base - place.base % PAGE
                pointer.is_memory = not could_be_mapped(self._image, place.base)
                pointer.mark = None if pointer.is_memory else "absolute"
            elif self._hints and _MAPS_DEVICE.search(callee):
                pointer.mark = "ioremap"
            else:
                pointer.is_memory = base is STACK or bool(ALLOCATES.search(callee))
        return self.by_path[path]
