"""Which bits of the message reach which bits of a register.

Each bit of a field is flipped in turn, at both ends of its range, to see which bits of the written value change.
Where a run of them moves one for one, the solver is asked whether it is a plain copy for every accepted message.
It is then asked which of the other bits depend on the field.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby, product
from typing import NamedTuple

from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.fields import MessageField, message_inputs
from anefw_symbolic.solver.formulas import Formula, TooHard, claripy, constant, evaluated, substituted
from anefw_symbolic.solver.paths import HandlerPath, RegisterWrite, allowed_by
from anefw_symbolic.solver.questions import can_hold, only_value


class CopiedBits(NamedTuple):
    field_lsb: int
    lsb: int
    bits: int
    copied: bool


class Flow(NamedTuple):
    offset: int
    base: str
    register_offset: int
    address: int
    moved: CopiedBits


def flows(run: Explorer, fields: list[MessageField]) -> list[Flow]:
    offsets = message_inputs(run)
    ranges = {field.offset: (field.minimum or 0, field.maximum) for field in fields if field.maximum}
    writes: dict[object, tuple[RegisterWrite, list[HandlerPath]]] = {}
    for path in run.accepted:
        for write in path.register_writes:
            writes.setdefault((write.site, write.value.hash()), (write, []))[1].append(path)
    found = set()
    for write, paths in writes.values():
        if not (names := write.value.variables & offsets.keys()):
            continue
        # All paths count together: `if (mode == 4 || mode == 9)` makes two, and each knows the field's value.
        allowed = allowed_by(paths, write.value)
        if only_value(write.value, [allowed]) is not None:
            continue  # Knowing that the field is 0 here, the compiler used it as a constant.
        base, register = run.memory.register_of(write.site, write.address)
        for name in sorted(names):
            ends = ranges.get(offsets[name], (0, (1 << run.unknowns.symbols[name].size()) - 1))
            changes = _changes(write.value, run.unknowns.symbols, name, ends)
            for moved in _moved(write.value, allowed, run.unknowns.symbols[name], changes):
                found.add(Flow(offsets[name], base, register, write.site[-1], moved))
    return sorted(found)


def _changes(value: Formula, symbols: Mapping[str, Formula], name: str, ends: tuple[int, int]) -> list[int]:
    """For each bit of the field, a mask of the bits of the value that change with it."""
    changes = [0] * max(ends).bit_length()
    others = [symbols[other] for other in sorted(value.variables - {name})]
    # With all else at 0, an `and` or a select would hide the field, and with all else at ones an `or` would.
    for background, end in product((0, -1) if others else (0,), ends):
        with suppress(TooHard):  # Outside the accepted ranges a value may be undefined, as a quotient is at 0.
            alone = substituted(value, [(other, constant(background, other.size())) for other in others])
            usual = evaluated(alone, symbols, {name: end})
            for bit in range(len(changes)):
                with suppress(TooHard):
                    changes[bit] |= evaluated(alone, symbols, {name: end ^ 1 << bit}) ^ usual
    return changes


def _moved(value: Formula, allowed: Formula, field: Formula, changes: list[int]) -> Iterator[CopiedBits]:
    # A bit with two sources is no copy, even if it happens to equal one of them throughout the range.
    sources = Counter(to for changed in changes for to in _ones(changed))
    pairs = [(to - bit, bit) for bit, changed in enumerate(changes) for to in _ones(changed) if sources[to] == 1]
    rest, copied = (1 << value.size()) - 1, set[int]()
    for (distance, _), group in groupby(enumerate(sorted(pairs)), lambda item: (item[1][0], item[1][1] - item[0])):
        run = [bit for _, (_, bit) in group]
        low, high = run[0], run[-1]
        if low == high and low in copied:
            continue  # The repeats of a sign bit count as computed, and so make one row.
        if not can_hold(value[high + distance : low + distance] != field[high:low], [allowed]):
            yield CopiedBits(low, low + distance, len(run), copied=True)
            copied.update(run)
            rest &= ~sum(1 << bit + distance for bit in run)
    if rest and (reached := _reached(value, allowed, field, rest)):
        first = next((bit for bit, changed in enumerate(changes) if changed & rest), 0)
        yield CopiedBits(first, reached.start, len(reached), copied=False)


def _reached(value: Formula, allowed: Formula, field: Formula, mask: int) -> range:
    """The span of the masked bits in which two accepted messages can differ, if only this field does."""
    other = [(field, claripy.BVS(f"other_{field.size()}", field.size(), explicit_name=True))]
    both = [allowed, substituted(allowed, other)]
    difference = value ^ substituted(value, other)

    def can_differ(bits: int) -> bool:
        return can_hold(difference & (mask & bits) != 0, both)

    positions = range(value.size())
    try:
        if not can_differ(mask):
            return range(0)
        low = bisect_left(positions, True, key=lambda bit: can_differ((2 << bit) - 1))
        return range(low, bisect_left(positions, True, key=lambda bit: not can_differ(-1 << bit)))
    except TooHard:  # Then any of them may.
        return range(min(_ones(mask)), mask.bit_length())


def _ones(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
