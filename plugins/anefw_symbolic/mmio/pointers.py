"""Gather, within one function, the signs that a pointer is to a device or to memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from anefw import CodeImage
from anefw.arm64 import Instruction
from anefw.code import NoteKey, PointerPath
from anefw_symbolic.engine.places import Place, Places
from anefw_symbolic.engine.terms import STACK, Term, Value, options, walk
from anefw_symbolic.engine.trace import Access, Call, Trace
from anefw_symbolic.instructions import PAGE, instruction_at
from anefw_symbolic.mmio.addresses import could_be_mapped, page_of
from anefw_symbolic.mmio.barriers import guarded
from anefw_symbolic.mmio.imports import ALLOCATES, LINUX_MAPS_DEVICE, TAKES_MEMORY, XNU_MAPS_DEVICE, is_regmap
from anefw_symbolic.mmio.survey import DECLARED, Member, Pointer, Site, members


@dataclass(frozen=True)
class LinuxHints:
    device_reads: set[int]
    """If there are any, they are all there are."""


def _could_be_base(place: Place) -> bool:
    """Most constants that are stored or passed are no addresses. Devices start on a page."""
    if not isinstance(place.base, int):
        return True
    strides = (stride for group in place.strides.values() for stride in group)
    return all(number % PAGE == 0 for number in (place.base, *strides))


class Pointers:
    def __init__(self, image: CodeImage, places: Places, trace: Trace, hints: LinuxHints | None) -> None:
        self._image, self._places, self._hints = image, places, hints
        self._own = {access.site: access for access in trace.accesses if access.site == access.instruction}
        self.by_path: dict[PointerPath, Pointer] = {}
        self.written_fields: set[tuple[Member, int]] = set()
        self.tables: set[tuple[Member, int]] = set()
        for access in trace.accesses:
            self._note_access(access)
        for call in trace.calls:
            self._note_call(call)

    def may_be_device(self, place: Place, access: Access) -> bool:
        pointer = self._pointer(place)
        return (pointer.mark in DECLARED or not pointer.is_memory) and self._is_device_access(access)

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
            likeliest = max(pointers, key=lambda pointer: (pointer.mark is not None, len(pointer.members)))
            likeliest.mark = likeliest.mark or "barrier"
            likeliest.barriers += 1

    def note_volatile(self, trace: Trace, sites: Mapping[Access, Site]) -> None:
        """Look for a store that the next one overwrites, and for a poll in a loop that can change nothing."""
        calls = {call.block for call in trace.calls}
        for before, after in pairwise(trace.accesses):
            is_repeated = (before.block, before.address) == (after.block, after.address)
            if is_repeated and before.is_write and after.is_write and before in sites and before.block not in calls:
                self._set_volatile(sites[before])
        # The call of an accessor is the poll itself.
        polling = {site.address for site in sites.values() if site.polls}
        busy = {call.block for call in trace.calls if call.site not in polling}
        busy |= {access.block for access in trace.accesses if access.is_write}
        loops = [condition.leaves for condition in trace.conditions if busy.isdisjoint(condition.leaves)]
        for site in sites.values():
            if site.polls and any(site.block in loop for loop in loops):
                self._set_volatile(site)

    def _set_volatile(self, site: Site) -> None:
        for target in site.targets:
            self.by_path[target.pointer].is_volatile = True

    def _is_device_access(self, access: Access) -> bool:
        if access.instruction in self._image.imports or self._is_noted(access):
            return True
        if self._hints and self._hints.device_reads and not access.is_write:
            return access.instruction in self._hints.device_reads
        return instruction_at(self._image, access.instruction).is_plain_access

    def _is_noted(self, access: Access) -> bool:
        """Whether it stands for a call to the user's accessor, or is an instruction that the user accepts."""
        notes = self._image.notes
        if not notes:
            return False
        if access.site != access.instruction and access.instruction in notes.accessors:
            return True
        note = notes.get(NoteKey("instruction", access.instruction))
        return note is not None and note.verdict == "accept"

    def _note_access(self, access: Access) -> None:
        for place in self._places.of(access.address):
            pointer = self._pointer(place)
            if self._is_noted(access) or pointer.mark == "notes":
                pointer.mark = "notes"
            elif access.instruction in self._image.imports:
                pointer.mark = "regmap" if is_regmap(self._image.imports[access.instruction]) else "accessor"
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
        if pointer.members:
            self.written_fields.add((pointer.members[-1], place.offset))
        fields = members(self._places.path_through(place)) if access.width == 8 else ()
        if not fields:
            return
        self._note_cursor(access)
        for stored in self._places.pointed_at(access.value):
            if isinstance(stored.base, int) and self._image.section_at(stored.base):
                self.tables.add((fields[-1], stored.base))
            elif _could_be_base(stored):
                self._pointer(stored).stored_in.add(fields)

    def _note_cursor(self, store: Access) -> None:
        """A pointer that is moved on and put back, as a heap's or a buffer's is, is no device's base."""
        if isinstance(store.value, Term) and store.value.op not in ("load", "choice", "select"):
            for old in walk(store.value, into_loads=False):
                if old.op == "load" and old.args[0] == store.address and old.info[1] == store.width:
                    self._pointer(Place(old, 0)).is_memory = True

    def _note_call(self, call: Call) -> None:
        for target in options(call.target):
            self._note_holder(target)
        if not isinstance(call.target, int):
            return
        if call.target in self._image.imports:
            if TAKES_MEMORY.match(self._image.imports[call.target]):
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
        path = self._places.path(page_of(place.base) if isinstance(place.base, int) else place.base)
        if path not in self.by_path:
            pointer = self.by_path[path] = Pointer(path, members(path))
            callee = "" if path.steps else path.name
            if isinstance(place.base, int):
                pointer.is_memory = not could_be_mapped(self._image, place.base)
                pointer.mark = None if pointer.is_memory else "absolute"
            elif XNU_MAPS_DEVICE.search(callee) or (self._hints and LINUX_MAPS_DEVICE.search(callee)):
                pointer.mark = "ioremap"
            else:
                pointer.is_memory = place.base is STACK or bool(ALLOCATES.search(callee))
        return self.by_path[path]
