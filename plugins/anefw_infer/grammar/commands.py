"""Search for a grammar without headers: each word is a command, and some commands start the work.

A command's word holds a code and perhaps a value, and says how many words follow. Each such reading is scored by its
description length, and the two choices are improved in turn.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from anefw import FormatError
from anefw.spec import Bits, Grammar, RecordKind
from anefw_infer.bits import ones, runs, span
from anefw_infer.grammar.cost import DISTINCT_WRITES, coded
from anefw_infer.grammar.sampling import ODD_SHARE, Array, as_words, split_typical
from anefw_infer.grammar.search import Found, decode

_SAMPLE_WORDS = 6000
_LEAST_SAVING = 0.15
_ENDING_SHARE = 0.1
"""A trigger or a command to stop ends at least this share of the streams that hold it."""
_WIDEST_CODE = 24
_STARTS = 3
"""The best few places of the value, from each of which the search goes on."""
_SHORTEST_TASK = 4


class _CommandLength(NamedTuple):
    """Some bits of a command say how many words follow it: by a table, or as a count plus `bias`."""

    lsb: int
    width: int
    table: tuple[int, ...] = ()
    bias: int = 0

    def of(self, words: Array) -> Array:
        numbers = words >> self.lsb & ones(0, self.width)
        return np.array(self.table)[numbers] if self.table else numbers + self.bias

    @property
    def count_mask(self) -> int:
        return 0 if self.table else ones(self.lsb, self.width)


_LENGTHS = (
    *(_CommandLength(0, 0, (words,)) for words in range(3)),
    *(_CommandLength(bit, 1, table) for bit in range(32) for table in permutations(range(3), 2)),
    *(_CommandLength(lsb, 2, (0, 1, 2, 3)) for lsb in range(31)),
    *(_CommandLength(lsb, width, bias=bias) for width in (4, 8) for lsb in range(33 - width) for bias in (0, 1)),
)
_VALUE_MASKS = (0, *(mask for width in range(4, 29) for mask in (ones(32 - width, width), ones(0, width))))


def find_command_grammar(streams: Sequence[bytes]) -> Found | None:
    every = as_words(streams)
    if len(every) < 2:
        return None
    typical, _ = split_typical(every)
    sample = typical[:: sum(map(len, typical)) // _SAMPLE_WORDS + 1]
    sample = [stream for stream in sample if len(stream) <= _SAMPLE_WORDS] or [sample[0][:_SAMPLE_WORDS]]
    words = np.concatenate(sample)
    parses = {length: starts for length in _LENGTHS if (starts := _all_starts(sample, length)) is not None}

    def cost(length: _CommandLength, value: int) -> float:
        is_possible = not value & ones(length.lsb, length.width) and not (value and length.count_mask)
        return _cost(words, parses[length], value) if is_possible else np.inf

    values = sorted(_VALUE_MASKS[1:], key=lambda value: cost(_LENGTHS[0], value))[:_STARTS]
    lengths = dict.fromkeys(min(parses, key=lambda length: cost(length, value)) for value in (0, *values))
    bits, length, value = min((cost(length, value), length, value) for length in lengths for value in _VALUE_MASKS)
    without = coded(np.zeros_like(words), words)
    if bits >= (1 - _LEAST_SAVING) * without:
        return None
    whole = _whole_streams(every, length, value)
    kinds = _kinds(length, value, whole) if len(whole) > 1 else None
    grammar = kinds and _with_triggers(kinds, length, whole)
    return Found(grammar, bits, without, rivals=(), overlaps=True) if grammar else None


def _starts(stream: Array, length: _CommandLength) -> tuple[list[int], bool]:
    """Where the commands lie, and whether the last one ends with the stream."""
    following = length.of(stream).tolist()
    starts = []
    position = 0
    while position < len(following):
        starts.append(position)
        position += 1 + following[position]
    return starts, position == len(following)


def _all_starts(streams: Sequence[Array], length: _CommandLength) -> Array | None:
    """Where the commands lie in the joined streams, or `None` if too many streams end inside one."""
    found = []
    base = 0
    overruns = 0
    for stream in streams:
        starts, is_whole = _starts(stream, length)
        overruns += not is_whole
        if overruns > ODD_SHARE * len(streams):
            return None
        found.append(base + np.array(starts))
        base += len(stream)
    return np.concatenate(found)


def _whole_streams(streams: Sequence[Array], length: _CommandLength, value_mask: int) -> list[Array]:
    """Leave out those that end inside a command or have mostly codes of their own, and then those that end oddly."""
    parsed = [(stream, _starts(stream, length)) for stream in streams]
    coded_streams = [(stream, (stream[starts] & ~value_mask).tolist()) for stream, (starts, whole) in parsed if whole]
    holders = Counter(code for _, codes in coded_streams for code in set(codes))
    usual = {code for code, count in holders.items() if count > ODD_SHARE * len(streams)}
    alike = [(stream, codes) for stream, codes in coded_streams if 2 * len(usual.intersection(codes)) > len(set(codes))]
    # A stream that is cut short ends with some ordinary command, which ends hardly any of the streams that hold it.
    endings = Counter(codes[-1] for _, codes in alike)
    return [stream for stream, codes in alike if endings[codes[-1]] >= _ENDING_SHARE * holders[codes[-1]]]


def _cost(words: Array, starts: Array, value_mask: int) -> float:
    """Bits for each code, given the one before it, and for each value, given its code."""
    codes = words[starts] & ~value_mask
    values = (words[starts] & value_mask) >> span(value_mask or 1)[0]
    owners = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(words)))
    distances = np.arange(len(words)) - starts[owners]
    following = coded((codes[owners] << 10 | distances)[distances > 0], words[distances > 0])
    return coded(np.roll(codes, 1), codes) + coded(codes, values) + following


def _commands(streams: Sequence[Array], length: _CommandLength) -> Iterator[Array]:
    for stream in streams:
        starts, _ = _starts(stream, length)
        yield stream[starts]


def _kinds(length: _CommandLength, value_mask: int, streams: Sequence[Array]) -> tuple[RecordKind, ...] | None:
    """Each code gets as many registers in a row as the longest command writes, rounded up to a power of two."""
    used = int(np.bitwise_or.reduce(np.concatenate(list(_commands(streams, length)))))
    free = ones(0, 32) & ~value_mask & ~length.count_mask
    lsb, room = max(runs(free), key=lambda run: (used & ones(*run)).bit_count())
    width = min(room, _WIDEST_CODE)
    if used & free & ~ones(lsb, width):
        return None
    if not length.table:
        count = Bits(length.lsb, length.width, bias=length.bias)
        return (RecordKind(name="run", address=Bits(lsb, width, scale=4), length=count),)
    value = Bits(*span(value_mask)) if value_mask else None
    if not value and 0 in length.table:
        return None
    address = Bits(lsb, width, scale=4 << (max(length.table) + bool(value) - 1).bit_length())
    return tuple(
        RecordKind(
            name=f"words{words}",
            tag_mask=ones(length.lsb, length.width),
            tag=tag << length.lsb,
            address=address,
            value=value,
            words=words,
        )
        for tag, words in enumerate(length.table)
    )


def _with_triggers(kinds: tuple[RecordKind, ...], length: _CommandLength, streams: Sequence[Array]) -> Grammar | None:
    """Streams end in a trigger, or in one more command after it. The cut must leave few registers written twice."""
    codes = [list(map(kinds[0].address.read, commands.tolist())) for commands in _commands(streams, length)]
    lasts = {stream[-1] for stream in codes}
    choices: list[tuple[set[int], int | None]] = [(lasts, None)]
    if len(lasts) == 1 and not any(lasts.intersection(stream[:-1]) for stream in codes):
        choices.append(({stream[-2] for stream in codes if stream[1:]}, min(lasts)))
    choices = [(_more_triggers(codes, triggers), closing) for triggers, closing in choices]
    triggers, closing = min(choices, key=lambda choice: _repeats(codes, choice[0]))
    commands = sum(map(len, codes))
    tasks = sum(code in triggers for stream in codes for code in stream)
    if _repeats(codes, triggers) > (1 - DISTINCT_WRITES) * commands or not 0 < tasks * _SHORTEST_TASK <= commands:
        return None
    grammar = Grammar(records=kinds, closing_address=closing, triggers=frozenset(triggers))
    return replace(grammar, persistent=_persists(grammar, streams))


def _tasks(codes: Sequence[list[int]], triggers: set[int]) -> Iterator[list[int]]:
    for stream in codes:
        ends = [position + 1 for position, code in enumerate(stream) if code in triggers]
        yield from (stream[start:end] for start, end in pairwise([0, *ends, len(stream)]) if start < end)


def _repeats(codes: Sequence[list[int]], triggers: set[int]) -> int:
    return sum(len(task) - len(set(task)) for task in _tasks(codes, triggers))


def _more_triggers(codes: Sequence[list[int]], triggers: set[int]) -> set[int]:
    """One that ends no stream still follows what triggers follow, and lies inside no tidy task."""
    tidy = {code for task in _tasks(codes, triggers) if len(set(task)) == len(task) for code in task}
    steps = {step for stream in codes for step in pairwise(stream)}
    before = {first for first, second in steps if second in triggers}
    return triggers | {second for first, second in steps if first in before and second not in tidy}


def _persists(grammar: Grammar, streams: Sequence[Array]) -> bool:
    """Whether later tasks leave out what every first task writes."""
    programs = []
    for stream in streams:
        with suppress(FormatError):
            programs.append(decode(stream.astype("<u4").tobytes(), grammar))
    firsts = Counter(address for tasks in programs for address in tasks[0].layout.last_write)
    always = {address for address, count in firsts.items() if count == len(programs)} - {grammar.closing_address}
    return any(always - task.layout.last_write.keys() for tasks in programs for task in tasks[1:])
