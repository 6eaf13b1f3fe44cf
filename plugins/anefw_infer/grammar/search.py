"""Search for the grammar of headers and records that gives the streams their shortest description.

The search works on a sample of tasks. What surprises its result in all the streams is added to the sample, and it runs
again until the grammar stays the same. So one task in thousands can show a rare kind of record or a longer header.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

from anefw import isa
from anefw.spec import Bits, Grammar, Spec, common_datapath
from anefw_infer.grammar.framing import Framing, Span, Tasks, find_framings, find_next_size
from anefw_infer.grammar.headers import Parser
from anefw_infer.grammar.kinds import record_kinds
from anefw_infer.grammar.ranking import Candidate, rank
from anefw_infer.grammar.sampling import Array, as_words, sample, split_typical, spread, tasks_per_stream

_MOST_TASKS = 64
_ADDED_TASKS = 8
"""Of each sort, in each round."""
_MOST_ROUNDS = 3
_LONGEST_TASK = 1024
_SHARED_WORDS = 0.2
"""Of a task's distinct words, the share that another task has too. In real streams it is over half."""
_FRAMINGS = 2
_FRAMING_EVIDENCE = 20.0
"""Bits: sizes that add up in streams of three lengths, or two later headers like the first."""
_UNFRAMED_SAVING = 0.15
"""Without that evidence, the records must save this share: a long record can pass over a run of anything."""
_STREAMS_OF_A_GROUP = 5
_MOST_GROUPS = 4
_NEARLY_ALL = 0.85
"""A grammar that explains this share of the typical streams ends the search. It allows for a tenth that are odd."""
_CLOSE = 8.0
"""Bits. A grammar that costs less than this more than the best is its rival."""


class Found(NamedTuple):
    grammar: Grammar
    bits: float
    """Zero for a known generation's grammar."""
    bits_without: float
    """What the same tasks cost with no structure."""
    rivals: tuple[Grammar, ...]
    overlaps: bool
    """Whether one record starts inside another's run. Nothing else shows what unit addresses are counted in."""


class _Cut(NamedTuple):
    """The streams that a framing fits."""

    framing: Framing
    typical: list[Tasks]
    doubtful: list[Tasks]

    @classmethod
    def of(cls, framing: Framing, typical: Sequence[Array], doubtful: Sequence[Array]) -> "_Cut":
        return cls(framing, [*filter(None, map(framing.cut, typical))], [*filter(None, map(framing.cut, doubtful))])

    @property
    def streams(self) -> list[Tasks]:
        return [*self.typical, *self.doubtful]


class _Result(NamedTuple):
    cut: _Cut
    found: Found
    explained: int
    """How many streams."""
    is_untidy: bool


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
    words = as_words(streams)
    if not words:
        return None
    typical, doubtful = split_typical(words)
    cuts = [_Cut.of(framing, typical, doubtful) for framing in find_framings(typical, doubtful)[:_FRAMINGS]]
    if not cuts:
        return None
    # Most bytes have no records, so the slow attempts wait for evidence of a framing.
    is_framed = cuts[0].framing.score >= _FRAMING_EVIDENCE
    enough = _NEARLY_ALL * len(typical)
    best = _best_result([*cuts, *_trusting_few(cuts[0])] if is_framed else cuts, slots, enough)
    # Odd streams make any grammar untidy. Where there are some, the caller searches again without them.
    is_poor = not best or best.explained < enough or (best.is_untidy and best.explained == len(words))
    if not is_framed:
        return best.found if best and best.found.bits < (1 - _UNFRAMED_SAVING) * best.found.bits_without else None
    if is_poor:
        again = _search(best.cut if best else cuts[0], slots, thorough=True)
        if again and (not best or again.explained >= best.explained):
            best = again
    return best.found if best else None


def _best_result(cuts: Sequence[_Cut], slots: Collection[int], enough: float) -> _Result | None:
    """The first that explains enough streams, or else the one that explains most."""
    results = []
    for cut in cuts:
        if result := _search(cut, slots, thorough=False):
            if result.explained >= enough:
                return result
            results.append(result)
    return max(results, key=lambda result: result.explained, default=None)


def _trusting_few(cut: _Cut) -> Iterator[_Cut]:
    """An odd stream may pass for typical, and refute the true grammar. One of several small groups will be without."""
    groups = max(len(cut.typical) // _STREAMS_OF_A_GROUP, 2)
    for group in range(min(groups, _MOST_GROUPS)):
        rest = [stream for index, stream in enumerate(cut.typical) if index % groups != group]
        yield _Cut(cut.framing, cut.typical[group::groups], [*rest, *cut.doubtful])


def _search(cut: _Cut, slots: Collection[int], thorough: bool) -> _Result | None:
    if not cut.typical:
        return None
    typical, doubtful = sample(cut.typical, cut.doubtful, _length)
    each = tasks_per_stream(len(typical) + len(doubtful))
    trusted = _some_tasks(typical, each)
    others = _some_tasks(doubtful, each)
    if not trusted or not _share_words([*trusted, *others]):
        return None
    best = None
    for _ in range(_MOST_ROUNDS):
        ranked = rank(trusted, others, cut.framing.field.word + 1, thorough)
        if not ranked or not ranked[0].is_convincing:
            break
        explained = _explained(cut, ranked[0].parser)
        if not explained or (best and len(explained) < best.explained):
            break
        found = _found(cut.framing, explained, ranked, slots)
        is_settled = best is not None and found.grammar == best.found.grammar
        best = _Result(cut, found, len(explained), ranked[0].is_untidy)
        if is_settled or not (surprising := _surprising(cut, ranked[0], {*trusted, *others})):
            break
        others += surprising
    return best


def _share_words(spans: Sequence[Span]) -> bool:
    """Record words recur from task to task. This spares compressed data and the like a slow search."""
    holders = Counter(word for span in spans for word in set(span.words))
    return sum(count for count in holders.values() if count > 1) >= _SHARED_WORDS * holders.total()


def _length(stream: Tasks) -> int:
    return sum(span.used for span in stream.values())


def _some_tasks(streams: Sequence[Tasks], each: int) -> list[Span]:
    """Up to `each` tasks of a stream."""
    short = ([span for span in stream.values() if span.used <= _LONGEST_TASK] for stream in streams)
    return spread([span for spans in short for span in spread(spans, each)], _MOST_TASKS)


def _explained(cut: _Cut, parser: Parser) -> list[Tasks]:
    return [stream for stream in cut.streams if all(map(parser.starts, stream.values()))]


def _surprising(cut: _Cut, candidate: Candidate, sampled: set[Span]) -> list[Span]:
    """Tasks that records do not fill, and those with most record words that are new. At most one of each stream.

    A task that is read wrongly may still be filled, by values that pass for record words.
    """
    seen = candidate.description.values

    def surprise(span: Span) -> float:
        starts = candidate.parser.starts(span)
        return sum(span.words[start] not in seen for start in starts) if starts else inf

    unseen = ([s for s in stream.values() if s.used <= _LONGEST_TASK and s not in sampled] for stream in cut.streams)
    worst = sorted({max(spans, key=surprise): None for spans in unseen if spans}, key=surprise, reverse=True)
    unfilled = [span for span in worst if surprise(span) == inf]
    novel = [span for span in worst if 0 < surprise(span) < inf]
    return [*spread(unfilled, _ADDED_TASKS), *novel[:_ADDED_TASKS]]


def _found(framing: Framing, streams: Sequence[Tasks], ranked: Sequence[Candidate], slots: Collection[int]) -> Found:
    best = ranked[0]
    close = [candidate for candidate in ranked if candidate.cost < best.cost + _CLOSE]
    grammar, *others = (_grammar(framing, streams, candidate, slots) for candidate in close)
    runs = {run for reading in best.readings for run in reading.registers.values()}
    return Found(
        grammar=grammar,
        bits=best.cost - best.extra,
        bits_without=best.description.without_structure,
        rivals=tuple(dict.fromkeys(other for other in others if other != grammar)),
        overlaps=bool({address for run in runs for address in run[1:]} & {run[0] for run in runs}),
    )


def _grammar(framing: Framing, streams: Sequence[Tasks], candidate: Candidate, slots: Collection[int]) -> Grammar:
    """The details of the framing come from all the streams that are explained, and not only from the sample."""
    parser = candidate.parser
    header = parser.tiling.header_words
    return Grammar(
        header_words=header,
        alignment=framing.alignment([start for stream in streams for start in stream]),
        records=record_kinds(parser.tiling.tagging, candidate.readings, slots),
        extra_header_word=parser.flag,
        task_size=None if framing.linked else framing.field,
        next_offset=_in_bytes(framing.field, streams) if framing.linked else None,
        next_size=find_next_size(header, _links(streams, parser)) if framing.linked else None,
    )


def _in_bytes(link: Bits, streams: Sequence[Tasks]) -> Bits:
    """A count of words above two bits that are never set is a count of bytes."""
    low_bits = (span.words[link.word] & 0b11 for stream in streams for span in stream.values())
    if (link.lsb, link.scale) == (2, 4) and not any(low_bits):
        return Bits(0, link.width + 2, link.word)
    return link


def _links(streams: Sequence[Tasks], parser: Parser) -> list[tuple[Span, int]]:
    """Each task that has a next one, with that one's size."""
    pairs = (pair for stream in streams for pair in pairwise(stream.values()))
    return [(span, size) for span, following in pairs if (size := parser.size(following))]
