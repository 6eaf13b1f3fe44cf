"""Where a message is, and where its id is in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from anefw import CodeImage, MessageLoad
from anefw_symbolic.commands.ids import atoms, evaluate
from anefw_symbolic.commands.paths import Event
from anefw_symbolic.engine.algebra import binary, linear
from anefw_symbolic.engine.places import Places
from anefw_symbolic.engine.terms import STACK, Term, Value, mask

HEADER_SIZE = 0x20
"""A message's id is within this many bytes of its start. An object's mode or state lies anywhere."""
_LARGEST_MESSAGE = 0x1000
_FEWEST_USERS_OF_A_PART = 3
"""Of a message inside a larger object. One or two callees are given whatever member precedes the object's state."""
_LIKELY_ARGUMENTS = 4
"""Later argument registers mostly hold what earlier code left there."""


class Message(NamedTuple):
    start: Value
    id_offset: int
    id_size: int
    id_mask: int | None
    first_loads: tuple[MessageLoad, ...] = ()

    @property
    def has_header(self) -> bool:
        return self.id_offset < HEADER_SIZE

    def offset_of(self, address: Value) -> int | None:
        offset = distance(self.start, address)
        return offset if offset is not None and 0 <= offset < _LARGEST_MESSAGE else None

    def is_given_to(self, call: Event) -> bool:
        """Whether a callee gets a pointer to the message, or into it."""
        return any(self.offset_of(argument) is not None for argument in likely_arguments(call))


def likely_arguments(call: Event) -> tuple[Value, ...]:
    return call.arguments[:_LIKELY_ARGUMENTS]


def distance(start: Value, address: Value) -> int | None:
    """None unless it is a constant."""
    unknowns, constant = linear(address)
    start_unknowns, start_constant = linear(start)
    return constant - start_constant if unknowns == start_unknowns else None


def locate(image: CodeImage, selector: Term, events: Collection[Event]) -> Message | None:
    """None if the id is not loaded from memory."""
    (word,) = atoms(selector)
    if word.op != "load":
        return None
    address = word.args[0]
    size = word.info[1]
    offset = _id_offset(image, address, events)
    bits = np.uint64(1) << np.arange(8 * size, dtype=np.uint64)
    used = int(bits[evaluate(selector, word, bits) != 0].sum())
    message = Message(binary("sub", address, offset, 64), offset, size, None if used == mask(8 * size) else used)
    return message._replace(first_loads=_loads_up_to(address, message, events))


def _loads_up_to(id_address: Value, message: Message, events: Collection[Event]) -> tuple[MessageLoad, ...]:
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


def _id_offset(image: CodeImage, address: Value, events: Collection[Event]) -> int:
    """How far the id at an address is from the start of its message."""
    unknowns, constant = linear(address)
    stride = max((abs(weight) for weight in unknowns.values() if weight != 1), default=None)
    has_addend = any(weight == 1 and atom is not STACK for atom, weight in unknowns.items())
    # What is added to a table's address is an index, whatever it looks like.
    is_through_pointer = has_addend and Places(image).location(address).address is None
    is_deep_inside = is_through_pointer and stride is None and constant >= HEADER_SIZE
    passed = [(distance(argument, address), event.target) for event in events for argument in likely_arguments(event)]
    for offset, _ in Counter(offset for offset, _ in passed).most_common():
        if offset is not None and 0 <= offset < HEADER_SIZE:
            callees = {callee for other, callee in passed if other == offset}
            if not is_deep_inside or len(callees) >= _FEWEST_USERS_OF_A_PART:
                return offset  # Callees are pointed to the message.
    if is_through_pointer and (stride is None or constant < stride):
        return max(constant, 0)
    # A global, a variable on the stack, or a slot of a ring. The constant is then mostly where that lies.
    reach = min(HEADER_SIZE, stride or HEADER_SIZE)
    for symbol in image.symbols:
        offset = constant % 2**64 - symbol.address
        if symbol.kind == "data" and 0 <= offset < min(symbol.size, reach):
            return offset
    touched = (distance(event.target, address) for event in events if event.kind in ("load", "store"))
    return max((offset for offset in touched if offset is not None and 0 <= offset < reach), default=0)
