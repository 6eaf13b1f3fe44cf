"""Records: the words that say which registers the values after them go to."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from anefw.spec.model import Grammar, RecordKind

_MOST_VALUES = 1 << 16
"""A spec may give a record a count of any width, and its addresses are listed before its values are looked for."""


class Record(NamedTuple):
    word: int
    """Without the value, if the kind holds one in the word."""
    kind: RecordKind
    addresses: tuple[int, ...]
    slot: int | None
    """The slot whose address is added to the values, if they are relocated."""

    @property
    def following(self) -> int:
        """How many words follow its own."""
        return len(self.addresses) - (self.kind.value is not None)

    @property
    def leftover(self) -> int:
        """The bits of `word` that the grammar does not explain."""
        return self.word ^ _record_word(self.kind, self.addresses, self.slot)


class Layout:
    """Which registers a task writes, in order. Tasks with the same record words share one."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = tuple(records)
        self.addresses = tuple(address for record in records for address in record.addresses)

    @cached_property
    def words(self) -> int:
        """How many the records take in the stream, with their values."""
        return sum(1 + record.following for record in self.records)

    @cached_property
    def last_write(self) -> dict[int, int]:
        """For each address, the position of the write that counts."""
        return {address: position for position, address in enumerate(self.addresses)}

    @cached_property
    def slots(self) -> dict[int, int | None]:
        """For each address, the slot that its value is relocated against."""
        return {address: record.slot for record in self.records for address in record.addresses}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self.records == other.records

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(tuple(record.word for record in self.records))


def parse_record(grammar: Grammar, word: int) -> Record:
    """Raise `ValueError` for a word that leads no record."""
    kind = next((kind for kind in grammar.records if word & kind.tag_mask == kind.tag), None)
    if kind is None:
        raise ValueError(f"{word:#010x} is no kind of record")
    first = kind.address.read(word)
    if first % 4:
        raise ValueError(f"the record {word:#010x} writes to {first:#x}, which is not a register's address")
    steps: Sequence[int]
    if kind.mask:
        mask = kind.mask.read(word) << 1 | 1
        steps = [step for step in range(mask.bit_length()) if mask >> step & 1]
    else:
        if (count := kind.length.read(word) if kind.length else _fixed_count(kind)) > _MOST_VALUES:
            raise ValueError(f"the record {word:#010x} has {count} values, past the limit of {_MOST_VALUES}")
        steps = range(count)
    if not steps:
        raise ValueError(f"the record {word:#010x} writes nothing")
    slot = kind.slot.read(word) if kind.slot and kind.relocated and kind.relocated.read(word) else None
    word &= ~kind.value.mask if kind.value else -1
    return Record(word, kind, tuple(first + 4 * step for step in steps), slot)


def lone_record(record: Record, address: int) -> Record:
    """Stands for one of a record's writes."""
    return Record(_record_word(record.kind, (address,), record.slot), record.kind, (address,), record.slot)


def _fixed_count(kind: RecordKind) -> int:
    return kind.words + (kind.value is not None)


def make_records(
    kind: RecordKind, addresses: Sequence[int], slot: int | None = None, leftover: int = 0
) -> Iterator[Record]:
    """Cover `addresses`, in order, with as few records of one kind as can hold them."""
    if slot is not None and not (kind.slot and kind.slot.holds(slot)):
        raise ValueError(f"a {kind.name} record cannot be relocated against slot {slot}")
    explained = [kind.address, kind.length, kind.mask, kind.value, kind.relocated, None if slot is None else kind.slot]
    if leftover >> 32 or leftover & (kind.tag_mask | sum(bits.mask for bits in explained if bits)):
        raise ValueError(f"{leftover:#x} covers bits that a {kind.name} record uses")
    start = 0
    while start < len(addresses):
        is_of_kind = kind.address.write(kind.tag, addresses[start]) & kind.tag_mask == kind.tag
        if addresses[start] % 4 or not kind.address.holds(addresses[start]) or not is_of_kind:
            raise ValueError(f"a {kind.name} record cannot write to {addresses[start]:#x}")
        end = start + 1
        while end < len(addresses) and _can_follow(kind, addresses[start:end], addresses[end]):
            end += 1
        run = tuple(addresses[start:end])
        if not (kind.length or kind.mask) and len(run) != _fixed_count(kind):
            raise ValueError(f"a {kind.name} record writes {_fixed_count(kind)} registers in a row from {run[0]:#x}")
        yield Record(_record_word(kind, run, slot) | leftover, kind, run, slot)
        start = end


def _can_follow(kind: RecordKind, run: Sequence[int], address: int) -> bool:
    if kind.mask:
        return address % 4 == 0 and run[-1] < address <= run[0] + 4 * kind.mask.width
    has_room = kind.length.holds(len(run) + 1) if kind.length else len(run) < _fixed_count(kind)
    return address == run[-1] + 4 and has_room


def _record_word(kind: RecordKind, addresses: Sequence[int], slot: int | None) -> int:
    word = kind.address.write(kind.tag, addresses[0])
    if kind.length:
        word = kind.length.write(word, len(addresses))
    if kind.mask:
        word = kind.mask.write(word, sum(1 << (address - addresses[0]) // 4 for address in addresses) >> 1)
    if slot is not None and kind.slot and kind.relocated:
        word = kind.slot.write(kind.relocated.write(word, 1), slot)
    return word
