"""The calls of an image, with the targets that are certain.

ldr x8, [x0]            a virtual call takes its target from the table
ldr x8, [x8, #24]       that the object in its first argument starts with
blr x8
"""

from collections.abc import Iterator
from typing import NamedTuple

from anefw import CodeImage
from anefw_symbolic.index.classes import Classes
from anefw_symbolic.index.findings import CallKind, CallRow, Resolution
from anefw_symbolic.index.labels import Labels
from anefw_symbolic.index.values import IMAGE, POINTER_SIZE, Load, Transfer, Value
from anefw_symbolic.index.vtables import HEADER_SIZE, class_of_symbol
from anefw_symbolic.index.walk import Walk, fixed_pointer


class _Target(NamedTuple):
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

    def of(self, walk: Walk) -> Iterator[CallRow]:
        labels, caller = self._labels, walk.function
        if caller.address in labels.stubs:
            return
        for transfer in sorted(walk.seen.transfers, key=lambda transfer: transfer.instruction):
            target = _Target(transfer.callee) if transfer.is_direct else self._target(walk, transfer)
            if transfer.is_direct and transfer.is_tail and self._is_inside_function(target.address):
                continue  # The cold part of a function jumps back into the rest.
            callee = None if target.address is None else labels.destination(target.address) % 2**64
            yield CallRow(
                evidence="observed" if transfer.is_direct else "inferred",
                address=transfer.instruction,
                caller=caller.address,
                callee=callee,
                kind=self._kind(transfer, target, callee),
                caller_name=caller.name,
                callee_name=target.name if callee is None else labels.name(callee) or f"sub_{callee:x}",
                is_tail=transfer.is_tail,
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

    def _kind(self, transfer: Transfer, target: _Target, callee: int | None) -> CallKind:
        if target.slot is not None:
            return "virtual"
        if callee is not None and self._labels.is_import(callee):
            return "import"
        if not transfer.is_direct:
            return "indirect"
        return "tail" if transfer.is_tail else "direct"

    def _target(self, walk: Walk, transfer: Transfer) -> _Target:
        if transfer.callee is not None:
            return _Target(transfer.callee, "constant")
        load = walk.load_of(transfer.target)
        if load is None:
            return _Target()
        place = walk.constant(load.source)
        if load.is_indexed:
            return _Target(pointer=place if place is None else place % 2**64)
        if place is not None:
            return self._from_table(place % 2**64)
        return self._from_object(walk, load, transfer.arguments[0])

    def _from_table(self, place: int) -> _Target:
        """A kext calls a method of its superclass through that class's vtable, which another image may hold."""
        label = self._labels.holding(place)
        if label and self._labels.is_import(label.start) and (owner := class_of_symbol(label.name)):
            slot = (place - label.start - HEADER_SIZE) // POINTER_SIZE
            address, name = self._classes.inherited(owner, slot)
            return _Target(address, "superclass", slot, place, name)
        if (vtable := self._classes.vtable_holding(place)) is not None:
            slot = (place - vtable.address) // POINTER_SIZE
            return _Target(vtable.slots[slot], "vtable", slot, place)
        address = fixed_pointer(self._image, place)
        return _Target(address, "table" if address else None, pointer=place)

    def _from_object(self, walk: Walk, load: Load, first_argument: Value | None) -> _Target:
        table = walk.loads.get(load.source.base)
        slot, misaligned = divmod(load.source.offset, POINTER_SIZE)
        if table is None or table.is_indexed or slot < 0 or misaligned:
            return _Target()
        if not _is_same(walk, table.source, first_argument):
            return _Target()
        vtable = self._classes.of_global(table.source.offset) if table.source.base == IMAGE else None
        if vtable is None or slot >= len(vtable.slots):
            return _Target(slot=slot)
        return _Target(vtable.slots[slot], "global object", slot)


def _is_same(walk: Walk, first: Value, second: Value | None) -> bool:
    """Code may load the pointer to an object twice: once for its vtable, and once for the argument."""
    if second is None or first.offset != second.offset:
        return False
    load = walk.loads.get(first.base)
    return first.base == second.base or (load is not None and load == walk.loads.get(second.base))
