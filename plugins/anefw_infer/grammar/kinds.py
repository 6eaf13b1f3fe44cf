"""Find where each kind of record keeps its address, and what its other bits are."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from operator import and_, or_
from typing import NamedTuple

from anefw.spec import Bits, RecordKind
from anefw_infer.bits import lowest, ones, runs
from anefw_infer.grammar.cost import Description
from anefw_infer.grammar.tiling import Length, Tagging, Tiling

_LEFTOVER = 3.0
"""Bits, for each bit that is set in some record of a kind and is neither tag, length nor address."""
_RULE = 24.0
_SECOND_PLACE = 64.0
"""Bits, where kinds keep their addresses in different places. That is how values pass for a kind of record."""
_NO_LENGTH = 10.0
"""Bits that a kind of one value saves, since it need not say where its length is."""
_IDLE_BIT = 6.0
"""For each low bit of a length that is never set. A mask that is read one bit low can gain five by chance."""
_ADDRESS_BIT = 1.2
"""Less than a leftover bit costs, but enough that an address does not grow to let a header word pass for a record."""
_CUT_SHORT = 8.0
"""Bits, where leftovers lie just above a length or an address: its field is likelier to go on."""
_OFF_EDGE = 1.5
_ALIGNED = 3.0
"""Bits, where an address has low bits that are never set."""
_LOW_FLAGS = 30.0
_HOPELESS = 150.0
"""Bits. A tiling whose likeliest readings lie this far behind is not worth trying all the others on."""
_MOST_LOW_FLAGS = 8
_WIDEST_COUNT = 12
_WIDEST_SLOT = 6
_WIDEST_ADDRESS = 24


class Reading(NamedTuple):
    """One way to read the record words of one kind."""

    length: Length
    lsb: int
    width: int
    registers: dict[int, tuple[int, ...]]
    penalty: float
    shown: int
    """The address's width from its lowest bit that is ever set. Kinds that share a place pay for that once."""

    @property
    def mask(self) -> int:
        return ones(self.lsb, self.width)


def best_readings(tiling: Tiling, description: Description, rival: float) -> tuple[float, list[Reading]] | None:
    """The cheapest reading of each kind, with the cost of all the tasks under them. `rival` is the cost to beat."""
    options = [
        list(_readings(tiling.tagging, lengths, _counts_of(kind, tiling.tagging, description)))
        for kind, lengths in enumerate(tiling.lengths)
    ]
    if not all(options):
        return None

    def cost(readings: Sequence[Reading]) -> float:
        registers = {word: found for reading in readings for word, found in reading.registers.items()}
        widths = {reading.lsb: reading.shown for reading in sorted(readings, key=lambda reading: reading.shown)}
        places = _ADDRESS_BIT * sum(widths.values()) + _RULE + _SECOND_PLACE * (len(widths) - 1)
        return description.with_addresses(registers) + sum(reading.penalty for reading in readings) + places

    # Most formats keep the address in one place for all kinds, so those are the starting points.
    places = dict.fromkeys(reading.mask for kind in options for reading in kind)
    within = ([_widest_within(mask, kind) for kind in options] for mask in places)
    shared = [list(filter(None, readings)) for readings in within if all(readings)]
    plausible = [sorted(kind, key=lambda r: r.penalty + _ADDRESS_BIT * r.shown)[:2] for kind in options]
    best = min([*shared, *map(list, product(*plausible))], key=cost)
    if cost(best) < rival + _HOPELESS:
        # Improve one kind at a time. With several kinds, a second pass lets each respond to the others' changes.
        for _ in range(min(len(options), 2)):
            for kind in range(len(options)):
                best = min(([*best[:kind], reading, *best[kind + 1 :]] for reading in options[kind]), key=cost)
    return cost(best), best


def _widest_within(mask: int, readings: Sequence[Reading]) -> Reading | None:
    inside = (reading for reading in readings if reading.lsb == lowest(mask) and reading.mask | mask == mask)
    return max(inside, key=lambda reading: reading.width, default=None)


def _counts_of(kind: int, tagging: Tagging, description: Description) -> dict[int, int]:
    return {word: len(values) for word, values in description.values.items() if tagging.kind(word) == kind}


def _readings(tagging: Tagging, lengths: Sequence[Length], words: Mapping[int, int]) -> Iterator[Reading]:
    """`words` gives each record word's number of values."""
    used = reduce(or_, words, 0)
    fitting = (length for length in lengths if all(len(length.steps(word)) == n for word, n in words.items()))
    narrowest = {length[:2]: length for length in reversed(list(fitting))}
    for length in sorted(narrowest.values(), key=lambda length: (length.form != "single", length.form, -length.lsb))[
        :4
    ]:
        taken = tagging.mask | ones(length.lsb, ((used & length.mask) >> length.lsb).bit_length())
        steps = {word: length.steps(word) for word in words}
        # A mask whose first bits are never set is less likely than one that starts higher.
        idle = lowest(used & length.mask) - length.lsb if used & length.mask else 0
        rule = _RULE - _NO_LENGTH if length.form == "single" else _RULE + _IDLE_BIT * idle
        for edge, room in runs(~taken & ones(0, 32)):
            for lsb, top, doubt in _address_ranges(used & ones(edge, room), edge):
                mask = ones(lsb, top + 1 - lsb)
                registers = {word: tuple(((word & mask) >> lsb) + step for step in steps[word]) for word in words}
                penalty = rule + doubt + _leftover_cost([word & ~taken & ~mask for word in words])
                leftover = used & ~taken & ~mask
                if length.width and leftover & ones(length.mask.bit_length(), 2):
                    penalty += _CUT_SHORT
                if leftover >> top + 1 & 1:
                    penalty += _CUT_SHORT
                yield Reading(length, lsb, top + 1 - lsb, registers, penalty, top - lowest(used & mask))


def _address_ranges(used: int, edge: int) -> Iterator[tuple[int, int, float]]:
    """The lowest and highest bit of each range that may be the address, and the bits against it."""
    bits = [bit for bit in range(32) if used >> bit & 1]
    if not bits:
        return
    # Flags may lie below the address, as well as above it.
    for lsb in (*_address_starts(edge, bits[0]), *bits[1:_MOST_LOW_FLAGS]):
        doubt = 0.0
        if lsb - edge not in (0, 2):
            doubt += _OFF_EDGE
        if lsb > bits[0]:
            doubt += _LOW_FLAGS
        elif lsb < bits[0]:
            doubt += _ALIGNED
        for top in (bit for bit in bits if lsb <= bit < lsb + _WIDEST_ADDRESS):
            if lsb <= bits[0] or top in bits[-2:]:
                yield lsb, top, doubt


def _address_starts(edge: int, start: int) -> list[int]:
    """Where an address may start, given its lowest set bit. The likeliest is first, and wins a tie."""
    below = list(range(start, max(edge, start - 8) - 1, -1))
    return list(dict.fromkeys([2 if start >= 2 else 0, *below] if edge == 0 else below))


def _leftover_cost(leftovers: Sequence[int]) -> float:
    marked = [bits for bits in leftovers if bits]
    if not marked:
        return 0
    used = reduce(or_, marked)
    has_flag = reduce(and_, marked) != 0
    return _LEFTOVER * used.bit_count() * (0.5 if has_flag else 1) + (0.5 if has_flag else 2) * len(marked)


def has_stray_bits(tagging: Tagging, reading: Reading) -> bool:
    """Whether its records set bits that are not tag, length or address, nor a flag with slots of several numbers."""
    taken = tagging.mask | reading.length.mask | reading.mask
    leftovers = {word & ~taken for word in reading.registers} - {0}
    return bool(leftovers) and (len(leftovers) < 2 or not _relocation(leftovers, taken, ())[0])


def record_kinds(tagging: Tagging, readings: Sequence[Reading], slots: Collection[int]) -> tuple[RecordKind, ...]:
    """Name the kinds, and let each range grow over the bits above it that are never set."""
    kinds: list[RecordKind] = []
    for tag, reading in zip(tagging.values, readings, strict=True):
        length = reading.length
        used = reduce(or_, reading.registers)
        length_bits = ones(length.lsb, max(((used & length.mask) >> length.lsb).bit_length(), bool(length.width)))
        taken = tagging.mask | length_bits | reading.mask
        flag, slot_lsb = _relocation({word & ~taken for word in reading.registers} - {0}, taken, slots)
        in_bytes = reading.lsb == 2 and not (used | taken) & 3
        stops = used | taken | flag | (1 << slot_lsb if flag else 0) | 1 << 32

        def grown(mask: int, limit: int, stops: int = stops) -> tuple[int, int]:
            top = mask.bit_length()
            return lowest(mask), max(min(top + lowest(stops >> top), lowest(mask) + limit), top) - lowest(mask)

        slot_bits = ones(slot_lsb, ((used & ~taken & ~flag) >> slot_lsb).bit_length())
        name = {"count": "dense", "mask": "scatter", "single": "single"}[length.form]
        address = grown(reading.mask | 3 * in_bytes, _WIDEST_ADDRESS + 2)
        kinds.append(
            RecordKind(
                name=f"{name}{len(kinds)}" if any(kind.name == name for kind in kinds) else name,
                tag_mask=tagging.mask,
                tag=tag << tagging.lsb,
                address=Bits(*address, scale=1 if in_bytes else 4),
                length=Bits(*grown(length_bits, _WIDEST_COUNT), bias=length.bias) if length.form == "count" else None,
                mask=Bits(*grown(length_bits, 32)) if length.form == "mask" else None,
                relocated=Bits(lowest(flag), 1) if flag else None,
                slot=Bits(*grown(slot_bits, _WIDEST_SLOT)) if flag else None,
            )
        )
    return tuple(kinds)


def _relocation(leftovers: Collection[int], taken: int, slots: Collection[int]) -> tuple[int, int]:
    """A flag that is set in each record with other bits, and where the number that those form starts. Or zeros."""
    always, used = reduce(and_, leftovers, ones(0, 32)), reduce(or_, leftovers, 0)
    choices = []
    for flag in (1 << bit for bit in range(32) if (always & used) >> bit & 1):
        number = used & ~flag
        if not number:
            continue
        for lsb in range(max(number.bit_length() - 8, 0), lowest(number) + 1):
            if not ones(lsb, number.bit_length() - lsb) & (taken | flag):
                named = len({(bits & number) >> lsb for bits in leftovers} & set(slots))
                choices.append((named, -(number.bit_length() - lsb), flag, lsb))
    return max(choices)[2:] if choices else (0, 0)
