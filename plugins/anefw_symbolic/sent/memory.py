"""What a run has stored, byte by byte, on the stack and behind any other pointer."""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

from anefw_symbolic.engine.algebra import binary, choice, linear
from anefw_symbolic.engine.bits import follow
from anefw_symbolic.engine.state import bounded
from anefw_symbolic.engine.terms import STACK, Term, Value, mask, term

WORD = 4
MAX_LENGTH = 0x1000
"""Of a message, in bytes: a page."""
HEADER_SIZE = 24
"""The id and the length lie within so many bytes of a message's start. Qualcomm's audio DSP has its id at 16."""

UNKNOWN = term("unknown", info="memory")


class BufferAddress(NamedTuple):
    """An address. Places with different bases are taken never to overlap."""

    base: Value
    """0 for a constant address."""
    offset: int

    @classmethod
    def of(cls, address: Value) -> BufferAddress:
        if isinstance(address, int):
            return cls(0, address)
        offset = linear(address)[1]
        return cls(binary("sub", address, offset & mask(64), 64), offset)

    def plus(self, distance: int) -> BufferAddress:
        return BufferAddress(self.base, self.offset + distance)


class Variable(NamedTuple):
    """A stored value that is no constant. Each of its bytes holds this."""

    value: Value
    offset: int
    width: int


Bytes: TypeAlias = dict[int, int | Variable]
"""By offset. A byte that is missing has not been written."""


def constant_in(data: Bytes, offset: int, width: int) -> int | None:
    known = [byte for at in range(offset, offset + width) if isinstance(byte := data.get(at), int)]
    return int.from_bytes(bytes(known), "little") if len(known) == width else None


def value_in(data: Bytes, offset: int, width: int) -> Value | None:
    """None if none of the bytes has been written."""
    found = {data.get(at) for at in range(offset, offset + width)}
    if found == {None}:
        return None
    first = data.get(offset)
    if isinstance(first, Variable) and len(found) == 1 and first.offset == offset and width <= first.width <= 8:
        return first.value if width == first.width else binary("and", first.value, mask(8 * width), 64)
    constant = constant_in(data, offset, width)
    return UNKNOWN if constant is None else constant


def _moved(data: Bytes, offsets: range, distance: int) -> Bytes:
    part = {at: data[at] for at in min(offsets, data, key=len) if at in data and at in offsets}
    return {
        at + distance: byte if isinstance(byte, int) else Variable(byte.value, byte.offset + distance, byte.width)
        for at, byte in part.items()
    }


def _unpacked(value: Term, offsets: range) -> Bytes:
    """The fields of a word that is packed in a register, as in `0x8001 << 48 | token << 32`. Empty if it is not."""
    bits = follow(value, UNKNOWN)
    known = (bits.one | bits.zero).to_bytes(8, "little")
    constants = bits.one.to_bytes(8, "little")
    if not any(constants[index] and known[index] == 0xFF for index in range(len(offsets))):
        return {}
    fields: Bytes = {}
    for is_known, run in groupby(range(len(offsets)), key=lambda index: known[index] == 0xFF):
        indices = list(run)
        variable = Variable(UNKNOWN, offsets[indices[0]], len(indices))
        fields |= {offsets[index]: constants[index] if is_known else variable for index in indices}
    return fields


class BufferMemory:
    def __init__(self, objects: dict[Value, Bytes] | None = None) -> None:
        self._objects = objects or {}
        """By base."""

    def __len__(self) -> int:
        return sum(map(len, self._objects.values()))

    def copy(self) -> BufferMemory:
        return BufferMemory({base: data.copy() for base, data in self._objects.items()})

    def read(self, place: BufferAddress, width: int) -> Value | None:
        return value_in(self._objects.get(place.base, {}), place.offset, width)

    def header_at(self, place: BufferAddress) -> tuple[int | None, ...]:
        """The constants at the start of a message, byte by byte."""
        header = map(self._objects.get(place.base, {}).get, range(place.offset, place.offset + HEADER_SIZE))
        return tuple(byte if isinstance(byte, int) else None for byte in header)

    def bytes_at(self, place: BufferAddress, size: int) -> Bytes:
        """With offsets from `place`."""
        return _moved(self._objects.get(place.base, {}), range(place.offset, place.offset + size), -place.offset)

    def write(self, place: BufferAddress, width: int, value: Value) -> None:
        offsets = range(place.offset, place.offset + width)
        data = self._objects.setdefault(place.base, {})
        if isinstance(value, int):
            data.update(zip(offsets, (value & mask(8 * width)).to_bytes(width, "little"), strict=True))
        else:
            data.update(dict.fromkeys(offsets, Variable(value, place.offset, width)))
            if value.op in ("or", "sum") and width <= 8:
                data.update(_unpacked(value, offsets))

    def write_bytes(self, place: BufferAddress, size: int, given: Bytes) -> None:
        """The bytes that are not given become unknown."""
        self.write(place, size, UNKNOWN)
        self._objects[place.base].update(_moved(given, range(size), place.offset))

    def forget(self, place: BufferAddress, limits: Container[BufferAddress]) -> None:
        """Something of unknown size is written here. It ends, at the latest, at a limit or with what is known."""
        data = self._objects.get(place.base, {})
        first = data.get(place.offset)
        size = first.width if isinstance(first, Variable) and first.offset == place.offset else 0
        # A later variable stays: as a field it is unknown already, and it may be a register that was spilled.
        while size < MAX_LENGTH and isinstance(data.get(place.offset + size), int):
            if size and place.plus(size) in limits:
                break
            size += 1
        if size:
            self.write(place, size, UNKNOWN)

    def drop_stack_below(self, offset: int) -> None:
        self._objects[STACK] = {at: byte for at, byte in self._objects.get(STACK, {}).items() if at >= offset}

    def differences(self, other: BufferMemory) -> set[BufferAddress]:
        """The bytes that are known here, and are otherwise there."""
        return {
            BufferAddress(base, at)
            for base, data in self._objects.items()
            for at, _ in data.items() - other._objects.get(base, {}).items()
        }

    def blur(self, place: BufferAddress) -> None:
        """Make the field that holds a byte unknown. Two constants may agree in some bytes by chance, so all go."""
        byte = self._objects.get(place.base, {}).get(place.offset)
        if isinstance(byte, Variable):
            if byte.value is not UNKNOWN:
                self.write(BufferAddress(place.base, byte.offset), byte.width, UNKNOWN)
        else:
            self.write(place.plus(-(place.offset % WORD)), WORD, UNKNOWN)

    @classmethod
    def merged(cls, memories: Sequence[BufferMemory]) -> BufferMemory:
        result = memories[0].copy()
        for other in memories[1:]:
            for base in {**result._objects, **other._objects}:
                result._merge(base, other._objects.get(base, {}))
        return result

    def _merge(self, base: Value, other: Bytes) -> None:
        own = self._objects.setdefault(base, {})
        done = None
        for at in sorted({at for at, _ in own.items() ^ other.items()}):
            if done is not None and at < done:
                continue
            variables = [byte for byte in (own.get(at), other.get(at)) if isinstance(byte, Variable)]
            start, width = (variables[0].offset, variables[0].width) if variables else (at - at % WORD, WORD)
            values = [value_in(data, start, width) for data in (own, other)]
            either = choice(UNKNOWN if value is None else value for value in values)
            self.write(
                BufferAddress(base, start), width, bounded(either, "memory") if isinstance(either, Term) else either
            )
            done = start + width
