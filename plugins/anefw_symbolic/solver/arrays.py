"""Find the arrays of records in a message.

    for (i = 0; i < call->count; i++)           one instruction loads 0x64, 0x94, 0xc4 ...: records of 0x30 bytes,
        if (call->buffers[i].id == id) ...      and a path that loads the third has `count >= 3`

An index that is a field shows an array too. So does a loop that the compiler has unrolled, if its records have gaps.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import gcd

from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.layout import FieldSpan, Series
from anefw_symbolic.solver.paths import REJECTED, HandlerPath
from anefw_symbolic.solver.questions import greatest, least
from anefw_symbolic.solver.unknowns import Unknown

_FEWEST_UNROLLED = 4
"""Three fields of one width are often equally far apart by chance."""


@dataclass(frozen=True, kw_only=True)
class Array:
    start: int
    stride: int
    count: int | None
    """How many records it has at the most."""
    counter: Unknown | None
    """The field that says how many it has."""
    firsts: dict[FieldSpan, FieldSpan]
    """For each field that lies in it, the same field of the first record."""


def arrays(run: Explorer) -> list[Array]:
    used = {name for path in run.paths if path.ending not in REJECTED for name in path.reads}
    inputs = (unknown for unknown in run.unknowns.by_name.values() if unknown.kind == "field")
    free = {FieldSpan(unknown.places[0], unknown.width): unknown for unknown in inputs if unknown.name in used}
    # The longest comes first. Those of its other members then find their fields taken.
    every_series = sorted(run.memory.message_loads.series(free.keys()), key=_rank)
    every_series += sorted(_unrolled(sorted(free)), key=_rank)
    found = []
    for series in every_series:
        if series.first in free and (series.is_indexed or free.keys() >= set(series.spans())):
            found.append(_array(run, series, every_series, free))
            free = {span: unknown for span, unknown in free.items() if span not in found[-1].firsts}
    return found


def _rank(series: Series) -> tuple[int, int, FieldSpan]:
    return -series.length, series.stride, series.first


def _unrolled(spans: Sequence[FieldSpan]) -> Iterator[Series]:
    """Records that are all read alike, each by instructions of its own."""
    known = set(spans)
    for first, second in combinations(spans, 2):
        stride = second.offset - first.offset
        record = [span for span in spans if first.offset <= span.offset < second.offset]
        if second.width != first.width or sum(span.width for span in record) >= stride:
            continue
        length = 1
        while known.issuperset(span.moved(length * stride) for span in record):
            length += 1
        inside = [span for span in spans if 0 <= span.offset - first.offset < (length - 1) * stride]
        if length >= _FEWEST_UNROLLED and len(inside) == (length - 1) * len(record):
            yield Series(first, stride, length)


def _array(run: Explorer, series: Series, every_series: list[Series], free: dict[FieldSpan, Unknown]) -> Array:
    stride = series.stride
    members = [other.first for other in every_series if other.stride == stride and other.first in free]
    first = min(member for member in members if abs(member.offset - series.first.offset) < stride).offset
    elements = [free[span] for span in series.spans() if span in free]
    counter, skipped = _counter(run, elements, [unknown for span, unknown in free.items() if span.offset < first])
    # The compiler may have taken the first rounds out of the loop. Only a counter shows that for plain numbers.
    if not counter and not series.is_indexed and stride > series.first.width:
        skipped = 1
    if series.first.moved(-skipped * stride) in free:
        first -= skipped * stride
    length = (series.first.offset - first) // stride + series.length
    last_record = first + (length - 1) * stride
    inside = [span for span in free if first <= span.offset < last_record]
    known_members = {(span.offset - first) % stride for span in (*inside, series.first)}
    # The records may begin before their first field that is read, so what follows the last may be something else.
    inside += [span for span in free if span.offset - last_record in known_members]
    if counter:
        counts = [greatest(counter.symbol, path.constraints) for path in run.paths if path.ending not in REJECTED]
        count = max(counts) if first + max(counts) * stride <= len(run.memory.message) else None
    else:
        count = length if series.is_indexed or any(_ends_by_itself(path, elements[-1]) for path in run.paths) else None
    return Array(
        start=_aligned(run, first, gcd(stride, max(span.width for span in inside))),
        stride=stride,
        count=count,
        counter=counter,
        firsts={span: FieldSpan(first + (span.offset - first) % stride, span.width) for span in inside},
    )


def _aligned(run: Explorer, first: int, alignment: int) -> int:
    """A record starts at a multiple of its widest member, unless another field is in the way."""
    start = first - first % alignment
    taken = [*run.memory.message_loads.layout(), run.memory.id_span]
    is_free = all(span.offset + span.width <= start or span.offset >= first for span in taken)
    return start if is_free else first


def _counter(run: Explorer, elements: list[Unknown], candidates: list[Unknown]) -> tuple[Unknown | None, int]:
    """The field that must be one more for each further element to be read, and how many records precede these."""
    readers = [[path for path in run.paths if element.name in path.reads] for element in elements]
    if len(elements) > 1:
        for candidate in candidates:
            needed = [min(least(candidate.symbol, path.constraints) for path in paths) for paths in readers]
            if needed[0] > 0 and all(after == before + 1 for before, after in pairwise(needed)):
                return candidate, needed[0] - 1
    return None, 0


def _ends_by_itself(path: HandlerPath, last: Unknown) -> bool:
    """Whether the path leaves the loop with no choice: it takes no branch in a new way once it has taken it twice."""
    if path.ending != "returned" or last.name not in path.reads:
        return False
    visits = Counter(decision.site for decision in path.decisions)
    final = {decision.site: decision for decision in path.decisions}
    return all(decision.rounds for site, decision in final.items() if visits[site] > 1)
