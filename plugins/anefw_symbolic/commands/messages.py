"""Where a message is, where its id is in it, and what else is read from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from anefw import MessageLoad
from anefw_symbolic.commands.code import Code
from anefw_symbolic.commands.ids import atoms, evaluate
from anefw_symbolic.commands.paths import Event
from anefw_symbolic.engine.algebra import binary, linear
from anefw_symbolic.engine.places import Place, Places
from anefw_symbolic.engine.terms import ARGUMENTS, Term, Value, mask

HEADER_SIZE = 0x20
_LARGEST_MESSAGE = 0x1000
_CALL_DEPTH = 3


class Read(NamedTuple):
    offset: int
    width: int
    strides: tuple[int, ...]


class Message(NamedTuple):
    start: Value
    id_offset: int
    id_size: int
    id_mask: int | None
    first_loads: tuple[MessageLoad, ...] = ()

    def offset_of(self, address: Value) -> int | None:
        offset = _distance(self.start, address)
        return offset if offset is not None and 0 <= offset < _LARGEST_MESSAGE else None

    def is_given_to(self, call: Event) -> bool:
        return any(self.offset_of(argument) is not None for argument in call.arguments[:4])


def locate(selector: Term, events: Iterable[Event]) -> Message | None:
    """The message starts where callees are pointed, if that is shortly before the id, and else at its pointer."""
    (word,) = atoms(selector)
    if word.op != "load":
        return None
    address, size = word.args[0], word.info[1]
    passed = Counter(_distance(argument, address) for event in events for argument in event.arguments[:4])
    near = [offset for offset, _ in passed.most_common() if offset is not None and 0 <= offset < HEADER_SIZE]
    offset = near[0] if near else 0 if isinstance(address, int) else max(linear(address)[1], 0)
    bits = np.uint64(1) << np.arange(8 * size, dtype=np.uint64)
    used = int(bits[evaluate(selector, word, bits) != 0].sum())
    message = Message(binary("sub", address, offset, 64), offset, size, None if used == mask(8 * size) else used)
    return message._replace(first_loads=_loads_up_to(address, message, events))


def _loads_up_to(id_address: Value, message: Message, events: Iterable[Event]) -> tuple[MessageLoad, ...]:
    """Those of the message's loads that come before the first of its id, and all of the id's own."""
    offsets: dict[int, int] = {}
    has_id = False
    for event in events:
        if event.kind != "load" or (offset := message.offset_of(event.target)) is None:
            continue
        if event.target == id_address or not has_id:
            # A pair is loaded from the lower of its two addresses.
            offsets[event.site] = min(offset, offsets.get(event.site, offset))
        has_id = has_id or event.target == id_address
    return tuple(MessageLoad(site, offset) for site, offset in sorted(offsets.items()))


def _distance(start: Value, address: Value) -> int | None:
    unknowns, distance = linear(binary("sub", address, start, 64))
    return None if unknowns else distance


def arm_reads(message: Message, events: Iterable[Event]) -> Iterator[Read]:
    for event in events:
        if event.kind == "load" and event.detail and (offset := message.offset_of(event.target)) is not None:
            yield Read(offset, event.detail, ())


def callee_reads(code: Code, message: Message, callee: int, arguments: Iterable[Value]) -> Iterator[Read]:
    offsets = map(message.offset_of, arguments)
    return _reads(code, callee, {n: offset for n, offset in enumerate(offsets) if offset is not None}, _CALL_DEPTH)


def _reads(code: Code, address: int, pointers: dict[int, int], depth: int) -> Iterator[Read]:
    """`pointers` holds, for each argument that points into the message, the offset."""
    function = code.functions.get(address)
    if function is None or not pointers or depth < 0:
        return
    trace, places = code.trace(function), Places(code.image)
    starts: dict[Value, int] = {ARGUMENTS[number]: offset for number, offset in pointers.items()}

    def inside(value: Value) -> list[Place]:
        return [place for place in places.of(value) if place.base in starts]

    for access in trace.accesses:
        for place in () if access.is_write else inside(access.address):
            strides = sorted({stride for strides in place.strides.values() for stride in strides})
            yield Read(starts[place.base] + place.offset, access.width, tuple(strides))
    for call in trace.calls:
        passed = {
            number: starts[place.base] + place.offset
            for number, argument in enumerate(call.arguments)
            for place in inside(argument)
            if not place.indices
        }
        if isinstance(call.target, int):
            yield from _reads(code, call.target, passed, depth - 1)
