"""Rank the ways to read some tasks by the length of their description."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from anefw_infer.grammar.cost import DISTINCT_WRITES, Coder, Description, Parsed
from anefw_infer.grammar.framing import Span
from anefw_infer.grammar.headers import Parser, parsers
from anefw_infer.grammar.kinds import Reading, best_readings, has_stray_bits
from anefw_infer.grammar.tiling import MISSED_TASK, ONE_KIND, THREE_KINDS, TWO_KINDS, Tiler, Tiling

_FINALISTS = 16
_KIND = 10.0
"""Bits for each kind of record, until its addresses are known."""
_SWALLOWED_RECORDS = 24.0
"""Bits against a header that hides records. The true header lay up to 11 bits behind on made-up chips."""
_FLAG = 16.0
"""Bits, to say which bits call for an extra header word, and for that word."""


class Candidate(NamedTuple):
    parser: Parser
    description: Description
    """Of the tasks that its records fill."""
    extra: float
    """Bits for its flag, and for the other tasks."""
    cost: float
    readings: Sequence[Reading] = ()

    @property
    def writes_twice(self) -> bool:
        """Whether too many writes go to a register that their task has written already."""
        registers = {word: found for reading in self.readings for word, found in reading.registers.items()}
        tasks = [[address for word in layout for address in registers[word]] for layout in self.description.layouts]
        return sum(len(set(task)) for task in tasks) < DISTINCT_WRITES * sum(map(len, tasks))

    @property
    def is_convincing(self) -> bool:
        """Whether it is shorter than no structure. Five streams save 4%, so no more can be asked."""
        return self.cost - self.extra < self.description.without_structure and not self.writes_twice

    @property
    def is_untidy(self) -> bool:
        """Whether it bears the marks of two kinds of record that stand in for three."""
        if self.writes_twice or len({reading.lsb for reading in self.readings}) > 1:
            return True
        return any(has_stray_bits(self.parser.tiling.tagging, reading) for reading in self.readings)


def rank(trusted: Sequence[Span], others: Sequence[Span], shortest_header: int, thorough: bool) -> list[Candidate]:
    """The cheapest first. Only a `thorough` search tries three kinds of record, which takes several times as long."""
    spans = [*trusted, *others]
    coder = Coder(spans)
    tiler = Tiler(trusted, others, shortest_header)
    ranked = _ranked([*tiler.tilings(ONE_KIND), *tiler.tilings(TWO_KINDS)], spans, coder)
    if thorough:
        ranked += _ranked(tiler.tilings(THREE_KINDS), spans, coder)
    ranked = [_with_swallowed_records_charged(candidate, ranked, spans) for candidate in ranked]
    return sorted(ranked, key=lambda candidate: candidate.cost)


def _with_swallowed_records_charged(
    candidate: Candidate, rivals: Sequence[Candidate], spans: Sequence[Span]
) -> Candidate:
    """Where each task starts with much the same records, a header of the wrong length can take them for its own words.

    That shows in a close rival, which has the same records from some word on. Before that word the rival finds records
    of several lengths that end exactly there, and the candidate finds no such variety.
    """
    for rival in rivals:
        is_close = candidate.cost <= rival.cost < candidate.cost + _SWALLOWED_RECORDS
        if is_close and rival.parser.tiling.header_words != candidate.parser.tiling.header_words:
            own, other = (_openings(a.parser, b.parser, spans) for a, b in ((candidate, rival), (rival, candidate)))
            if len(own) == 1 < len(other):
                return candidate._replace(cost=candidate.cost + _SWALLOWED_RECORDS)
    return candidate


def _openings(parser: Parser, rival: Parser, spans: Sequence[Span]) -> set[tuple[int, ...]]:
    """For each task, the lengths of the parser's records before the first one that the rival has too."""
    openings = set()
    for span in spans:
        starts = parser.starts(span) or []
        shared = set(rival.starts(span) or [])
        if starts and shared:
            meeting = min(shared.intersection(starts), default=span.used)
            openings.add(tuple(parser.tiling.count(span.words[start]) for start in starts if start < meeting))
    return openings


def _ranked(tilings: Sequence[Tiling], spans: Sequence[Span], coder: Coder) -> list[Candidate]:
    estimates = (_estimate(parser, spans, coder) for tiling in tilings for parser in parsers(tiling, spans))
    rough = [candidate for candidate in estimates if candidate]
    cheapest = sorted(range(len(rough)), key=lambda index: rough[index].cost)
    # Leaving out addresses favours few record words, so the first tilings are finalists whatever they cost.
    finalists = dict.fromkeys([*range(len(rough))[: _FINALISTS // 2], *cheapest[:_FINALISTS]])
    ranked: list[Candidate] = []
    for candidate in (rough[index] for index in finalists):
        to_beat = min((other.cost for other in ranked), default=inf) - candidate.extra
        if found := best_readings(candidate.parser.tiling, candidate.description, to_beat):
            cost, readings = found
            ranked.append(candidate._replace(cost=cost + candidate.extra, readings=readings))
    return sorted(ranked, key=lambda candidate: candidate.cost)


def _estimate(parser: Parser, spans: Sequence[Span], coder: Coder) -> Candidate | None:
    """The cost before addresses are looked for. `None` if the parser misses half of the tasks."""
    tasks = []
    extra = _FLAG if parser.flag else 0.0
    for span in spans:
        if starts := parser.starts(span):
            tasks.append(Parsed(span, starts))
        else:
            extra += MISSED_TASK * coder.unstructured(span)
    if 2 * len(tasks) <= len(spans):
        return None
    tiling = parser.tiling
    words = {span.words[start] for span, starts in tasks for start in starts}
    description = Description(coder, tasks, tiling.header_words, {word: tiling.count(word) for word in sorted(words)})
    return Candidate(parser, description, extra, description.without_addresses() + _KIND * len(tiling.lengths) + extra)
