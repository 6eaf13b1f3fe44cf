"""What an arm and its callees do with the message: the bytes that they read, and the constants that they write."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from anefw_symbolic.commands.arms import Arm
from anefw_symbolic.commands.code import Code
from anefw_symbolic.commands.messages import Message
from anefw_symbolic.engine.places import Place, Places
from anefw_symbolic.engine.terms import ARGUMENTS, Value, options

_CALL_DEPTH = 3
_REMEMBERED_CALLS = 1024


class Read(NamedTuple):
    offset: int
    width: int
    strides: tuple[int, ...]


class Write(NamedTuple):
    offset: int
    constant: int | None


Use = Read | Write
_Pointers = tuple[tuple[int, int], ...]
"""The number of each argument that points into the message, with its offset there."""


class MessageUses:
    """Use one for each switch. Its arms share helpers, which are looked into once."""

    def __init__(self, code: Code, message: Message) -> None:
        self._code = code
        self._message = message
        self._of_callee = lru_cache(_REMEMBERED_CALLS)(self._look_into)

    def of_arm(self, arm: Arm, handler: int | None) -> set[Use]:
        uses: set[Use] = set()
        for event in arm.events:
            callee = handler if event is arm.call else event.target
            if event.kind == "call" and isinstance(callee, int):
                offsets = enumerate(map(self._message.offset_of, event.arguments))
                pointers = tuple((number, offset) for number, offset in offsets if offset is not None)
                uses |= self._of_callee(callee, pointers, _CALL_DEPTH)
            elif (offset := self._message.offset_of(event.target)) is None:
                continue
            elif event.kind == "load" and event.detail:
                uses.add(Read(offset, event.detail, ()))
            elif event.kind == "store":
                uses.add(Write(offset, event.detail))
        return uses

    def _look_into(self, address: int, pointers: _Pointers, depth: int) -> frozenset[Use]:
        if address not in self._code.functions or not pointers or depth < 0:
            return frozenset()
        return frozenset(self._uses_in(address, pointers, depth))

    def _uses_in(self, address: int, pointers: _Pointers, depth: int) -> Iterator[Use]:
        trace = self._code.trace(self._code.functions[address])
        places = Places(self._code.image)
        starts: dict[Value, int] = {ARGUMENTS[number]: offset for number, offset in pointers}

        def inside(value: Value) -> list[Place]:
            return [place for place in places.of(value) if place.base in starts]

        for access in trace.accesses:
            for place in inside(access.address):
                offset = starts[place.base] + place.offset
                if not access.is_write:
                    strides = sorted({stride for strides in place.strides.values() for stride in strides})
                    yield Read(offset, access.width, tuple(strides))
                elif not place.indices:
                    yield from (Write(offset, one if isinstance(one, int) else None) for one in options(access.value))
        for call in trace.calls:
            if depth and isinstance(call.target, int) and call.target in self._code.functions:
                passed = {
                    number: starts[place.base] + place.offset
                    for number, argument in enumerate(call.arguments)
                    for place in inside(argument)
                    if not place.indices
                }
                yield from self._of_callee(call.target, tuple(passed.items()), depth - 1)
