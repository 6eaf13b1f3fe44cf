"""Which bits of the message reach which bits of a register.

Each bit of a field is flipped in turn, to see which bits of the written value change. Where a run of them moves one
for one, the solver is asked whether it is a plain copy for every accepted message.
"""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.fields import Field, message_inputs
from anefw_symbolic.solver.formulas import Formula, can_hold, constant, evaluated, solutions, substituted
from anefw_symbolic.solver.paths import Path, RegisterWrite, allowed_by


class Bits(NamedTuple):
    field_lsb: int
    lsb: int
    bits: int
    copied: bool


class Flow(NamedTuple):
    offset: int
    base: str
    register_offset: int
    address: int
    moved: Bits


def flows(run: Explorer, fields: list[Field]) -> list[Flow]:
    offsets, maxima = message_inputs(run), {field.offset: field.maximum for field in fields if field.maximum}
    writes: dict[object, tuple[RegisterWrite, list[Path]]] = {}
    for path in run.accepted:
        for write in path.register_writes:
            writes.setdefault((write.site, write.value.hash()), (write, []))[1].append(path)
    found = set()
    for write, paths in writes.values():
        base, register = run.memory.register_of(write.site, write.address)
        for name in write.value.variables & offsets.keys():
            # All paths count together: `if (mode == 4 || mode == 9)` makes two, and each knows the field's value.
            given = [allowed_by(paths, write.value)]
            if len(solutions(write.value, given, 2)) == 1:
                continue  # Knowing that the field is 0 here, the compiler used it as a constant.
            used_bits = maxima.get(offsets[name], (1 << run.unknowns.symbols[name].size()) - 1).bit_length()
            for moved in _moved(given, write.value, run.unknowns.symbols, name, used_bits):
                found.add(Flow(offsets[name], base, register, write.site[-1], moved))
    return sorted(found)


def _moved(
    given: list[Formula], value: Formula, symbols: Mapping[str, Formula], name: str, used_bits: int
) -> Iterator[Bits]:
    changes = [0] * used_bits
    # With all else at 0, an `and` or a select would hide the field, and with all else at ones an `or` would.
    for background in (0, -1):
        others = [(symbols[other], constant(background, symbols[other].size())) for other in value.variables - {name}]
        alone = substituted(value, others)
        usual = evaluated(alone, symbols, {name: 0})
        for bit in range(used_bits):
            changes[bit] |= evaluated(alone, symbols, {name: 1 << bit}) ^ usual
    for distance in sorted({to - bit for bit in range(used_bits) for to in _ones(changes[bit])}):
        moving = [bit for bit in range(used_bits) if bit + distance in _ones(changes[bit])]
        for _, group in groupby(enumerate(moving), lambda item: item[1] - item[0]):
            run = [bit for _, bit in group]
            low, high = run[0], run[-1]
            if not can_hold(value[high + distance : low + distance] != symbols[name][high:low], given):
                yield Bits(low, low + distance, len(run), copied=True)
                changes = [changed & ~(bit in run and 1 << bit + distance) for bit, changed in enumerate(changes)]
    if reached := [to for changed in changes for to in _ones(changed)]:
        first = next(bit for bit, changed in enumerate(changes) if changed)
        yield Bits(first, min(reached), max(reached) - min(reached) + 1, copied=False)


def _ones(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
