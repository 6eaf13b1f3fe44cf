"""Search for the grammar that gives the streams their shortest description."""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from itertools import islice, product
from math import inf
from operator import and_
from typing import NamedTuple

import numpy as np

from anefw import FormatError, isa
from anefw.spec import Bits, Grammar, Spec, common_datapath
from anefw_infer.bits import ones
from anefw_infer.grammar.cost import Coder, Description, Parsed
from anefw_infer.grammar.framing import Framing, Span, find_framings, find_next_size
from anefw_infer.grammar.kinds import Reading, best_readings, has_stray_bits, record_kinds
from anefw_infer.grammar.tiling import ONE_KIND, THREE_KINDS, TWO_KINDS, Tiler, Tiling

_SAMPLE = 40
_MOST_TASKS = 64
_LONGEST_TASK = 1024
_LONGEST_STREAM = 1 << 16
_FRAMINGS = 2
_FINALISTS = 16
_CLOSE = 8.0
"""Bits. A grammar that costs less than this more than the best is its rival."""
LEAST_SAVING = 0.15
_KIND = 10.0
_FLAG = 16.0
"""Bits, to say which bits call for an extra header word, and for that word."""


class Found(NamedTuple):
    grammar: Grammar
    bits: float
    bits_without: float
    """What the same tasks cost with no structure."""
    rivals: tuple[Grammar, ...]
    overlaps: bool
    """Whether one record starts inside another's run. Nothing else shows what unit addresses are counted in."""


class _Candidate(NamedTuple):
    cost: float
    tiling: Tiling
    flag: Bits | None
    description: Description
    readings: Sequence[Reading] = ()


def decode(data: bytes, grammar: Grammar) -> tuple[isa.Task, ...]:
    spec = Spec(
        generation="",
        digest="",
        grammar=grammar,
        header={},
        registers={},
        mmio={},
        commands=(),
        datapath=common_datapath(),
    )
    return isa.decode(data, spec).tasks


def find_grammar(streams: Sequence[bytes], slots: Collection[int] = ()) -> Found | None:
    """`slots` are those that tensors are known to lie in. They only help to place a record's slot bits."""
    usable = sorted({data for data in streams if len(data) % 4 == 0 and any(data)}, key=lambda data: (len(data), data))
    usable = [data for data in usable if len(data) <= 4 * _LONGEST_STREAM] or usable[:2]
    sample = _spread(usable, _SAMPLE)
    found = _search(sample, slots) if sample else None
    # A rare kind of record may be missing from the sample.
    if found and (missed := [data for data in usable if data not in sample and not _fits(data, found.grammar)]):
        return _search(sample + _spread(missed, _SAMPLE // 2), slots) or found
    return found


def _spread(streams: Sequence[bytes], count: int) -> list[bytes]:
    """Up to `count` streams, of as many lengths as there are."""
    unlike = list({len(data): data for data in streams}.values())
    chosen = unlike[:: -(-len(unlike) // count) or 1]
    return list(dict.fromkeys([*chosen, *streams[:: len(streams) // count or 1]]))[:count]


def _fits(data: bytes, grammar: Grammar) -> bool:
    try:
        # Where the alignment is taken too small, padding passes for a task that is all header.
        return all(task.values for task in decode(data, grammar))
    except FormatError:
        return False


def _search(streams: Sequence[bytes], slots: Collection[int]) -> Found | None:
    words = [np.frombuffer(data, "<u4").astype(np.int64) for data in streams]
    for framing in islice(find_framings(words), _FRAMINGS):
        spans = [span for stream in framing.streams for span in stream if span.used <= _LONGEST_TASK]
        spans = spans[:: -(-len(spans) // _MOST_TASKS) or 1] if len(spans) > 2 * _MOST_TASKS else spans
        if len(spans) < 2:
            continue
        coder, tiler = Coder(spans), Tiler(spans, framing.field.word + 1)
        ranked = _ranked([*tiler.tilings(ONE_KIND), *tiler.tilings(TWO_KINDS)], spans, coder)
        if not ranked or _writes_twice(ranked[0]) or _is_untidy(ranked[0]):
            ranked = sorted([*ranked, *_ranked(tiler.tilings(THREE_KINDS), spans, coder)], key=lambda c: c.cost)
        if not ranked or _writes_twice(ranked[0]) or ranked[0].cost > (1 - LEAST_SAVING) * coder.without_structure:
            continue
        best, *others = (_grammar(framing, c, slots) for c in ranked if c.cost < ranked[0].cost + _CLOSE)
        rivals = tuple(dict.fromkeys(other for other in others if other != best))
        runs = {run for reading in ranked[0].readings for run in reading.registers.values()}
        overlaps = len({address for run in runs for address in run[1:]} & {run[0] for run in runs}) > 0
        return Found(best, ranked[0].cost, coder.without_structure, rivals, overlaps)
    return None


def _is_untidy(candidate: _Candidate) -> bool:
    """Whether it bears the marks of two kinds of record that stand in for three."""
    readings, tagging = candidate.readings, candidate.tiling.tagging
    return len({reading.lsb for reading in readings}) > 1 or any(has_stray_bits(tagging, each) for each in readings)


def _writes_twice(candidate: _Candidate) -> bool:
    """Whether too many writes go to a register that their task has written already."""
    registers = {word: found for reading in candidate.readings for word, found in reading.registers.items()}
    tasks = [[address for word in layout for address in registers[word]] for layout in candidate.description.layouts]
    return sum(len(set(task)) for task in tasks) < 0.9 * sum(map(len, tasks))


def _ranked(tilings: Sequence[Tiling], spans: Sequence[Span], coder: Coder) -> list[_Candidate]:
    rough: dict[tuple[float, int], _Candidate] = {}
    for tiling in tilings:
        for flag, tasks in _parses(tiling, spans):
            words = {span.words[start] for span, starts in tasks for start in starts}
            counts = {word: len(tiling.lengths[tiling.tagging.kind(word)][0].steps(word)) for word in sorted(words)}
            description = Description(coder, tasks, tiling.header_words, counts)
            cost = description.without_addresses() + _KIND * len(tiling.lengths) + _FLAG * bool(flag)
            rough[cost, len(rough)] = _Candidate(cost, tiling, flag, description)
    # Leaving out addresses favours few record words, so the first tilings are finalists whatever they cost.
    finalists = dict.fromkeys([*islice(rough, _FINALISTS // 2), *sorted(rough)[:_FINALISTS]])
    ranked: list[_Candidate] = []
    for candidate in map(rough.__getitem__, finalists):
        rival = min((other.cost for other in ranked), default=inf)
        if found := best_readings(candidate.tiling, candidate.description, rival):
            ranked.append(candidate._replace(cost=found[0] + _FLAG * bool(candidate.flag), readings=found[1]))
    return sorted(ranked, key=lambda candidate: candidate.cost)


def _parses(tiling: Tiling, spans: Sequence[Span]) -> Iterator[tuple[Bits | None, list[Parsed]]]:
    """The tasks with no extra header word, and with one wherever some bits of the header are set."""
    header = tiling.header_words
    plain, longer = ([tiling.starts(span, words) for span in spans] for words in (header, header + 1))
    if all(plain):
        yield None, [Parsed(span, starts or []) for span, starts in zip(spans, plain, strict=True)]
    firsts = {span.words[header] for span, starts in zip(spans, plain, strict=True) if starts}
    suspects = [
        span for i, span in enumerate(spans) if not plain[i] or (longer[i] and span.words[header + 1] in firsts)
    ]
    fewest: dict[tuple[bool, ...], Bits] = {}
    for width, word in product((1, 2), range(header)) if suspects else ():
        always = reduce(and_, (span.words[word] for span in suspects))
        for flag in (Bits(lsb, width, word) for lsb in range(33 - width) if ~always & ones(lsb, width) == 0):
            flagged = tuple(span.words[word] & flag.mask == flag.mask for span in spans)
            if not all(flagged) and all(longer[i] if on else plain[i] for i, on in enumerate(flagged)):
                fewest.setdefault(flagged, flag)
    for pattern in sorted(fewest, key=sum)[:3]:
        chosen = (longer[i] if on else plain[i] for i, on in enumerate(pattern))
        yield fewest[pattern], [Parsed(span, starts or []) for span, starts in zip(spans, chosen, strict=True)]


def _grammar(framing: Framing, candidate: _Candidate, slots: Collection[int]) -> Grammar:
    field, header = framing.field, candidate.tiling.header_words
    if framing.linked and (field.lsb, field.scale) == (2, 4) and not _any_set(framing, field.word, 3):
        field = Bits(0, field.width + 2, field.word)
    return Grammar(
        header_words=header,
        alignment=framing.alignment,
        records=record_kinds(candidate.tiling.tagging, candidate.readings, slots),
        extra_header_word=candidate.flag,
        task_size=None if framing.linked else field,
        next_offset=field if framing.linked else None,
        next_size=find_next_size(framing, header, _sizes(framing, candidate)) if framing.linked else None,
    )


def _any_set(framing: Framing, word: int, mask: int) -> bool:
    return any(span.words[word] & mask for stream in framing.streams for span in stream)


def _sizes(framing: Framing, candidate: _Candidate) -> list[list[int]]:
    """The words of each linked task, up to the end of its last record."""
    tiling, flag = candidate.tiling, candidate.flag

    def size(span: Span) -> int:
        extra = flag is not None and span.words[flag.word] & flag.mask == flag.mask
        if not (starts := tiling.starts(span, tiling.header_words + extra)):
            return span.used
        word = span.words[starts[-1]]
        return starts[-1] + 1 + len(tiling.lengths[tiling.tagging.kind(word)][0].steps(word))

    return [[size(span) for span in stream] for stream in framing.streams]
