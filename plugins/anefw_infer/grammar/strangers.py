"""Find the streams that a grammar decodes, but that do not belong with the others.

Generations may share a grammar and differ in their registers. That a stream writes rare registers, or leaves out common
ones, shows nothing: so does one addition among twenty convolutions. The signs here are ones that no operation explains.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from anefw import FormatError, isa
from anefw.spec import Grammar
from anefw_infer.grammar.headers import with_other_headers
from anefw_infer.grammar.search import decode
from anefw_infer.probes import Probe

_FEWEST_STREAMS = 4
"""With fewer, nothing is usual."""
_USUAL = 0.7
"""A trait is usual if this share of the streams has it. That allows for a tenth that are odd, among as few as four."""
_FAMILIAR = 0.2
"""A word in more than this share of the streams is not the odd ones' alone."""
_LEAST_OVERLAP = 0.25
_TELLING_BITS = 12
"""A value needs so many bits from its lowest set one to its highest, to tell which register it belongs in.
Sizes, strides and flags have fewer, and turn up anywhere."""
_NEAR = 16
"""In bytes: a few registers that are inserted in a block move the rest so far."""
_FEWEST_MOVED = 2
"""One alone may be a second operand that is used without the first."""
_FEWEST_TASKS = 20
_RARE_ENDING = 0.05

Writes = set[tuple[int, int]]


def strangers(probes: Sequence[Probe], grammar: Grammar) -> dict[str, str]:
    """The cause for each, by its name."""
    if len(probes) < _FEWEST_STREAMS:
        return {}
    writes = {probe.name: {write for task in probe.tasks for write in task.writes} for probe in probes}
    registers = {name: {address for address, _ in own} for name, own in writes.items()}
    causes = _cut_short(probes) if grammar.next_offset else {}
    causes |= _with_moved_registers(writes, registers)
    if grammar.header_words:
        causes |= _with_other_headers(probes, grammar)
    return causes | _with_other_registers(registers)


def _with_other_registers(registers: Mapping[str, set[int]]) -> dict[str, str]:
    """Streams that have next to nothing in common with the rest."""
    usual = _usual(registers)
    return {
        name: f"it writes only {len(own & usual)} of the {len(usual)} registers that the other streams usually write"
        for name, own in registers.items()
        if len(own & usual) < _LEAST_OVERLAP * min(len(own), len(usual))
    }


def _with_moved_registers(writes: Mapping[str, Writes], registers: Mapping[str, set[int]]) -> dict[str, str]:
    """Streams that leave out usual registers, and have stand-ins that the other streams never write.

    A stand-in has one of the register's telling values. Or the two lie close together, and both hold telling values.
    """
    values_at = defaultdict(list)
    for own in writes.values():
        for address, value in own:
            values_at[address].append(value)
    moves: dict[str, dict[int, int]] = defaultdict(dict)
    for address in sorted(_usual(registers)):
        writers = [name for name, own in registers.items() if address in own]
        if len(writers) == len(registers):
            continue
        values = values_at[address]
        telling = set(filter(_is_telling, values))
        is_usually_telling = sum(value in telling for value in values) >= _USUAL * len(values)
        reach = _NEAR if is_usually_telling else 0
        used = set().union(*(registers[name] for name in writers))
        for name in registers.keys() - writers:
            new = [(to, value) for to, value in writes[name] if to not in used and _is_telling(value)]
            if stand_ins := [to for to, value in new if value in telling or abs(to - address) <= reach]:
                moves[name].setdefault(min(stand_ins), address)
    return {
        name: "its registers lie elsewhere, like another generation's: it writes "
        + " and ".join(f"{to:#x} for {address:#x}" for to, address in list(found.items())[:_FEWEST_MOVED])
        for name, found in moves.items()
        if len(found) >= _FEWEST_MOVED
    }


def _with_other_headers(probes: Sequence[Probe], grammar: Grammar) -> dict[str, str]:
    """Streams whose headers end in familiar words only when they are read one word longer or shorter.

    A wrong reading often finds its way back to the true records, so such a stream may decode. Or the search has
    found some flag to excuse it.
    """
    endings = _familiar([set(_header_endings(probe.tasks, grammar)) for probe in probes]) - {0}
    records = _familiar([set(_record_words(probe.tasks)) for probe in probes])

    def familiarity(tasks: Sequence[isa.Task], read_by: Grammar) -> tuple[int, int]:
        familiar_endings = sum(word in endings for word in _header_endings(tasks, read_by))
        return familiar_endings, sum(word in records for word in _record_words(tasks))

    causes = {}
    for probe in probes:
        own_endings, own_records = familiarity(probe.tasks, grammar)
        if 2 * own_endings >= len(probe.tasks):
            continue
        for other in with_other_headers(grammar, changes=(-1, 1)):
            with suppress(FormatError):
                other_endings, other_records = familiarity(decode(probe.data, other), other)
                if 2 * other_endings > len(probe.tasks) and other_records >= own_records:
                    causes[probe.name] = f"its headers have {other.header_words} words, like another generation's"
    return causes


def _familiar(holdings: Sequence[set[int]]) -> set[int]:
    holders = Counter(word for held in holdings for word in held)
    return {word for word, count in holders.items() if count > max(_FAMILIAR * len(holdings), 1)}


def _header_endings(tasks: Sequence[isa.Task], grammar: Grammar) -> Iterator[int]:
    """The last word of each header's fixed part."""
    return (task.header[grammar.header_words - 1] for task in tasks)


def _record_words(tasks: Sequence[isa.Task]) -> Iterator[int]:
    return (record.word for task in tasks for record in task.layout.records)


def _usual(registers: Mapping[str, set[int]]) -> set[int]:
    writers = Counter(address for own in registers.values() for address in own)
    return {address for address, count in writers.items() if count >= _USUAL * len(registers)}


def _is_telling(value: int) -> bool:
    return value != 0 and (value // (value & -value)).bit_length() >= _TELLING_BITS


def _cut_short(probes: Sequence[Probe]) -> dict[str, str]:
    """A linked stream that is cut between two records still decodes. It shows if all whole tasks end alike."""
    endings = Counter(_ending(probe, index) for probe in probes for index in range(len(probe.tasks)))
    [(usual, count)] = endings.most_common(1)
    odd = [probe for probe in probes if _ending(probe, -1) != usual]
    are_all_last = len(odd) == endings.total() - count
    if count < _FEWEST_TASKS or not are_all_last or len(odd) > _RARE_ENDING * count or usual is None:
        return {}
    cause = f"it is cut short: its last task ends before the write to {usual:#x} that ends the others"
    return {probe.name: cause for probe in odd if usual not in probe.tasks[-1].layout.last_write}


def _ending(probe: Probe, index: int) -> int | None:
    addresses = probe.tasks[index].layout.addresses
    return addresses[-1] if addresses else None
