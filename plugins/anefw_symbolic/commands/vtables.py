"""Find the table behind calls of the form `(*table)[slot]`, where the table is known only at run time.

It is that of the object which the dispatcher's callers pass, or else the one that fits best. A fit counts if the
pointers are signed as the calls expect, or if three slots or more are called and each is given the object.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anefw import CodeImage, Function
from anefw_symbolic.commands.code import Code
from anefw_symbolic.commands.messages import distance
from anefw_symbolic.commands.paths import Event
from anefw_symbolic.engine.algebra import Substitution, linear, weighted_sum
from anefw_symbolic.engine.terms import ARGUMENTS, Term, Value, walk

_MOST_CALLERS = 8
_CALLER_DEPTH = 2
_FEWEST_SLOTS = 3
"""That are called, for a table to be known by its length. Any structure with a function in it fits one or two."""


class Slot(NamedTuple):
    table: Value
    offset: int

    @property
    def object(self) -> Value | None:
        return self.table.args[0] if isinstance(self.table, Term) and self.table.op == "load" else None


class Vtable(NamedTuple):
    address: int
    object: int | None = None


def slot_of(call: Event) -> Slot | None:
    if isinstance(call.target, int) or call.target.op != "load":
        return None
    unknowns, offset = linear(call.target.args[0])
    return Slot(weighted_sum(unknowns.items()), offset) if unknowns else None


def find_vtables(code: Code, dispatcher: Function, calls: Sequence[Event]) -> dict[Value, Vtable]:
    groups: dict[Value, dict[int, Event]] = defaultdict(dict)
    for call in calls:
        if slot := slot_of(call):
            groups[slot.table][slot.offset] = call
    found = {}
    for table, slots in groups.items():
        given = set(_from_callers(code, dispatcher, table, Slot(table, 0).object or 0, _CALLER_DEPTH))
        given = {
            vtable for vtable in given if any(code.vtables.function_at(vtable.address + offset) for offset in slots)
        }
        if len(given) == 1:
            found[table] = given.pop()
        elif (address := _best_fit(code, dispatcher, slots, {vtable.address for vtable in given})) is not None:
            found[table] = Vtable(address)
    return found


def _from_callers(code: Code, function: Function, table: Value, owner: Value, depth: int) -> Iterator[Vtable]:
    """What the table is, given the arguments of a caller, the stores that it makes and the image's pointers."""
    for caller in code.callers(function)[:_MOST_CALLERS]:
        trace = code.trace(caller)
        stored = {access.address: access.value for access in trace.accesses if access.is_write}
        for call in trace.calls:
            if call.target == function.address:
                bind = _binding(code.image, call.arguments, stored)
                address, holder = bind(table), bind(owner)
                if isinstance(address, int):
                    yield Vtable(address, holder or None if isinstance(holder, int) else None)
                elif depth:
                    yield from _from_callers(code, caller, address, holder, depth - 1)


def _binding(image: CodeImage, arguments: Sequence[Value], stored: dict[Value, Value]) -> Substitution:
    def contents(term: Term) -> Value | None:
        if term.op != "load":
            return None
        address = read(term.args[0])
        return stored.get(address, image.pointers.get(address) if isinstance(address, int) else None)

    read = Substitution(contents)
    given = Substitution(dict(zip(ARGUMENTS, arguments, strict=True)).get)
    return Substitution(lambda term: read(given(term)))


def _best_fit(code: Code, dispatcher: Function, slots: dict[int, Event], given: set[int]) -> int | None:
    """The one table in the image that suits the calls best, or None if two that differ suit them equally."""
    first = min(slots)
    is_like_vtable = bool(given) or (len(slots) >= _FEWEST_SLOTS and all(map(_is_method_call, slots.values())))
    fits: dict[tuple[object, ...], dict[tuple[int | None, ...], int]] = defaultdict(dict)
    for start in given or (slot - first for slot in code.function_slots):
        handlers = tuple(code.vtables.function_at(start + offset) for offset in slots)
        signed_alike = sum(
            _diversity(code.image, start + offset) in _discriminators(call) for offset, call in slots.items()
        )
        is_announced = start in code.referenced or start - 16 in code.referenced
        if None not in handlers and ((is_like_vtable and is_announced) or signed_alike == len(slots)):
            methods = code.vtables.methods(start)
            # An abstract class has one function in many slots, and another class's table is seldom just as long.
            unused = len(methods) - max(slots) // 8 - 1
            if unused >= 0:
                rank = (signed_alike, dispatcher.address in methods, len(set(handlers)), -unused)
                fits[rank][handlers] = start
    best = fits[max(fits)] if fits else {}
    return next(iter(best.values())) if len(best) == 1 else None


def _is_method_call(call: Event) -> bool:
    """Whether the callee is given the object that points to the table. A callback, as in `notifying`, is not."""
    slot = slot_of(call)
    return slot is not None and slot.object is not None and distance(call.arguments[0], slot.object) is not None


def _discriminators(call: Event) -> set[int]:
    """The constant that `movk` blends into the top of an address, or that is the whole modifier."""
    outer = walk(call.modifier, into_loads=False)
    constants = [call.modifier, *(argument for term in outer if term.op == "or" for argument in term.args)]
    return {constant >> 48 or constant for constant in constants if isinstance(constant, int) and constant}


def _diversity(image: CodeImage, slot: int) -> int | None:
    """Every format of authenticated chained pointer has it in bits 32 to 47, which the file still holds."""
    section = image.section_at(slot)
    if section is None or section.file_offset is None:
        return None
    offset = section.file_offset + slot - section.address
    word = int.from_bytes(image.source.data[offset : offset + 8], "little")
    return word >> 32 & 0xFFFF if word >> 63 else None
