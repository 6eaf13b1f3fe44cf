"""The calls of an image, with the targets that are certain.

ldr x8, [x0]            a virtual call takes its target from the table
ldr x8, [x8, #24]       that the object in its first argument starts with
blr x8
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anefw import CodeImage, Function
from anefw.arm64 import Flow
from anefw_symbolic.index.classes import Classes
from anefw_symbolic.index.findings import CallKind, CallRow, Resolution
from anefw_symbolic.index.labels import Labels
from anefw_symbolic.index.values import IMAGE, POINTER_SIZE, Load, Transfer, Value, Walk, Way, fixed_pointer
from anefw_symbolic.index.vtables import HEADER_SIZE, class_of_symbol
from anefw_symbolic.instructions import read_code

_MOST_SLOTS = 4096
_KINDS: dict[Way, CallKind] = {"call": "direct", "jump": "tail"}


class _Resolved(NamedTuple):
    """Where a call through a register goes."""

    address: int | None = None
    resolved_by: Resolution | None = None
    slot: int | None = None
    pointer: int | None = None
    name: str | None = None
    """For a method that has no address here."""


class Calls:
    def __init__(self, image: CodeImage, labels: Labels, classes: Classes) -> None:
        self._image = image
        self._labels = labels
        self._classes = classes

    def of(self, walk: Walk) -> list[CallRow]:
        """An instruction has several rows if its paths bring different targets."""
        if walk.function.address in self._labels.stubs:
            return []
        found = []
        for transfer in sorted(walk.seen.transfers, key=lambda transfer: transfer.instruction):
            # The cold part of a function jumps back into the rest.
            if transfer.way == "onward" or (transfer.way == "jump" and self._is_inside_function(transfer.callee)):
                continue
            target = _Resolved(transfer.callee) if transfer.is_direct else self._target(walk, transfer)
            found.append((transfer.instruction, transfer.way, target))
        return [self._row(walk.function, *call) for call in dict.fromkeys(found)]

    def outside_functions(self) -> Iterator[CallRow]:
        """Each `bl` to a known function or import. Data seldom looks like one."""
        labels = self._labels
        callees = labels.functions.keys() | labels.stubs.keys() | self._image.imports.keys()
        for gap in _between_functions(self._image, list(labels.functions.values())):
            for address, instruction in zip(gap[::4], read_code(self._image, gap.start, len(gap)), strict=False):
                if instruction.flow is Flow.CALL and address + instruction.distance in callees:
                    yield self._row(None, address, "call", _Resolved(address + instruction.distance))

    def _row(self, caller: Function | None, address: int, way: Way, target: _Resolved) -> CallRow:
        labels = self._labels
        callee = None if target.address is None else labels.destination(target.address) % 2**64
        return CallRow(
            evidence="observed" if caller and way in ("call", "jump") else "inferred",
            address=address,
            caller=caller.address if caller else None,
            callee=callee,
            kind=self._kind(way, target, callee),
            caller_name=caller.name if caller else None,
            callee_name=target.name if callee is None else labels.code_name(callee),
            is_tail=way in ("jump", "indirect jump"),
            slot=target.slot,
            pointer=target.pointer,
            stub=target.address if target.address in labels.stubs else None,
            resolved_by=target.resolved_by,
        )

    def _is_inside_function(self, address: int | None) -> bool:
        if address is None or address in self._labels.stubs:
            return False
        label = self._labels.holding(address)
        return label is not None and label.start != address and label.start in self._labels.functions

    def _kind(self, way: Way, target: _Resolved, callee: int | None) -> CallKind:
        if target.slot is not None:
            return "virtual"
        if callee is not None and self._labels.is_import(callee):
            return "import"
        return _KINDS.get(way, "indirect")

    def _target(self, walk: Walk, transfer: Transfer) -> _Resolved:
        if transfer.callee is not None:
            return _Resolved(transfer.callee, "constant")
        load = walk.load_of(transfer.target)
        if load is None:
            return _Resolved()
        place = walk.constant(load.source)
        if load.is_indexed:
            return _Resolved(pointer=place if place is None else place % 2**64)
        if place is not None:
            return self._from_table(place % 2**64)
        return self._from_object(walk, load, transfer.arguments[0])

    def _from_table(self, place: int) -> _Resolved:
        """A kext calls a method of its superclass through that class's vtable, which another image may hold."""
        label = self._labels.holding(place)
        if label and self._labels.is_import(label.start) and (owner := class_of_symbol(label.name)):
            slot = (place - label.start - HEADER_SIZE) // POINTER_SIZE
            address, name = self._classes.inherited(owner, slot)
            return _Resolved(address, "superclass", slot, place, name)
        if (vtable := self._classes.vtable_holding(place)) is not None:
            slot = (place - vtable.address) // POINTER_SIZE
            return _Resolved(vtable.slots[slot], "vtable", slot, place)
        address = fixed_pointer(self._image, place)
        return _Resolved(address, "table" if address else None, pointer=place)

    def _from_object(self, walk: Walk, load: Load, first_argument: Value | None) -> _Resolved:
        table = walk.loads.get(load.source.base)
        slot, misaligned = divmod(load.source.offset, POINTER_SIZE)
        if table is None or table.is_indexed or not 0 <= slot < _MOST_SLOTS or misaligned:
            return _Resolved()
        if not _is_same(walk, table.source, first_argument):
            return _Resolved()
        vtable = self._classes.of_global(table.source.offset) if table.source.base == IMAGE else None
        if vtable is None or slot >= len(vtable.slots):
            return _Resolved(slot=slot)
        return _Resolved(vtable.slots[slot], "global object", slot)


def _is_same(walk: Walk, first: Value, second: Value | None) -> bool:
    """Code may load the pointer to an object twice: once for its vtable, and once for the argument."""
    if second is None or first.offset != second.offset:
        return False
    load = walk.loads.get(first.base)
    return first.base == second.base or (load is not None and load == walk.loads.get(second.base))


def _between_functions(image: CodeImage, functions: Sequence[Function]) -> Iterator[range]:
    """The stored bytes of code sections that no function holds. `functions` are in address order."""
    starts = [function.address for function in functions]
    for section in image.sections:
        if section.executable:
            start, end = section.address, section.address + len(section.data)
            for function in functions[bisect_left(starts, start) : bisect_left(starts, end)]:
                yield range(start, function.address)
                start = max(start, function.address + function.size)
            yield range(start, end)
