"""The messages that a driver builds on its stack and sends.

    struct { u32 size; u16 id, status; u32 on; } message = {.id = 4, .on = on};
    send(device, &message, sizeof message);

A function is taken for a sender if its callers give it such a buffer and length, with different constants at one place.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from anefw import Address, Finding, Function, Hex

if TYPE_CHECKING:
    from anefw_symbolic.engine.trace import Trace

_LENGTHS = range(4, 0x1001)
_FEWEST_IDS = 3
_ID_PLACES = range(0, 16, 2)
_ID_SIZE, _WORD = 2, 4


@dataclass(frozen=True, kw_only=True)
class SentField(Finding):
    """A field that a driver fills in, in a message that it builds on its stack and passes to a function that sends."""

    view = "sent_fields"
    subject = "{id:#x} from {function}"
    summary = "{width} bytes at offset {offset:#x} of {length}"

    function: str
    """The function that builds the message."""
    address: Address
    """Of its call."""
    sender: str
    """The function that is given the message."""
    id: Hex
    """The 16-bit constant that tells this sender's messages apart best."""
    length: int
    """The message's, in bytes."""
    offset: Hex
    """Bytes from the start of the message."""
    width: int
    """In bytes. Compilers merge stores of constants, so those are cut into 32-bit words."""
    value: Address | None
    """None if it is known only at run time."""


class Buffer(NamedTuple):
    """A part of the stack that a call is given, with its length in the next argument."""

    function: str
    site: int
    callee: tuple[int, int]
    """Its address, and the number of the argument."""
    length: int
    constants: dict[int, int]
    """Bytes, by offset."""
    variables: list[tuple[int, int]]
    """Offsets and widths."""

    def constant(self, offset: int, width: int) -> int | None:
        data = [self.constants[at] for at in range(offset, offset + width) if at in self.constants]
        return int.from_bytes(bytes(data), "little") if len(data) == width else None


def buffers(function: Function, trace: "Trace") -> Iterator[Buffer]:
    from anefw_symbolic.engine.state import stack_offset

    for call in trace.calls:
        for number, (pointer, length) in enumerate(pairwise(call.arguments) if call.stack else ()):
            start = stack_offset(pointer)
            if (
                start is None
                or not isinstance(call.target, int)
                or not isinstance(length, int)
                or length not in _LENGTHS
            ):
                continue
            buffer = Buffer(function.name, call.site, (call.target, number), length, {}, [])
            for (offset, width), value in call.stack:
                if isinstance(value, int):
                    data = enumerate((value % (1 << 8 * width)).to_bytes(width, "little"), offset - start)
                    buffer.constants.update((at, byte) for at, byte in data if 0 <= at < length)
                elif 0 <= offset - start < length:
                    buffer.variables.append((offset - start, width))
            if buffer.constants:
                yield buffer


def sent_fields(found: Iterable[Buffer], names: Mapping[int, str]) -> Iterator[SentField]:
    by_callee = defaultdict(list)
    for buffer in found:
        by_callee[buffer.callee].append(buffer)
    for (callee, _), group in by_callee.items():
        place = max(_ID_PLACES, key=lambda offset: len(_ids(group, offset)))
        for buffer in group if len(_ids(group, place)) >= _FEWEST_IDS else ():
            if (number := buffer.constant(place, _ID_SIZE)) is None:
                continue
            for offset, width in sorted([*_constant_fields(buffer, place), *buffer.variables]):
                yield SentField(
                    evidence="inferred",
                    function=buffer.function,
                    address=buffer.site,
                    sender=names.get(callee, f"{callee:#x}"),
                    id=number,
                    length=buffer.length,
                    offset=offset,
                    width=width,
                    value=buffer.constant(offset, width),
                )


def _ids(group: Sequence[Buffer], offset: int) -> set[int]:
    """A field that repeats the length is no id."""
    values = [(value, buffer) for buffer in group if (value := buffer.constant(offset, _ID_SIZE)) is not None]
    return set() if all(value == buffer.length for value, buffer in values) else {value for value, _ in values}


def _constant_fields(buffer: Buffer, id_offset: int) -> Iterator[tuple[int, int]]:
    ends = {id_offset, id_offset + _ID_SIZE, *range(0, buffer.length + _WORD, _WORD)}
    start = None
    for at in range(buffer.length + 1):
        if start is not None and (at in ends or at not in buffer.constants):
            yield start, at - start
            start = None
        if start is None and at in buffer.constants:
            start = at
