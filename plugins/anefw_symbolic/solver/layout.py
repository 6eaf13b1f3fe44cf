"""Where a message's fields begin and end, from the loads that reach its bytes, directly or in a copy.

Not every load has the width of a field. `struct m copy = *message` moves words, or single bytes, whatever the fields
are. And `message->flags & 1` may load only the low byte of 32 bits.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from anefw_symbolic.solver.formulas import Formula
from anefw_symbolic.solver.unknowns import Unknowns

_WIDEST_FIELD = 8


class FieldSpan(NamedTuple):
    offset: int
    width: int

    def moved(self, distance: int) -> "FieldSpan":
        return FieldSpan(self.offset + distance, self.width)


class Series(NamedTuple):
    """One field of each record of an array."""

    first: FieldSpan
    stride: int
    length: int
    is_indexed: bool = False
    """Whether the message chooses one of them."""

    def spans(self) -> list[FieldSpan]:
        return [self.first.moved(index * self.stride) for index in range(self.length)]


class MessageLoads:
    def __init__(self, unknowns: Unknowns) -> None:
        self._unknowns = unknowns
        self._loaded: dict[FieldSpan, set[tuple[int, ...]]] = {}
        """Each with the sites that load it, in the order of their first loads."""
        self._indexed: list[Series] = []
        self._moved: set[FieldSpan] = set()

    def note_load(self, value: Formula, site: tuple[int, ...]) -> None:
        if span := self._span(value):
            self._loaded.setdefault(span, set()).add(site)

    def note_choice(self, offsets: Sequence[int], width: int) -> None:
        """A load takes one of these, as the message chooses."""
        if stride := _stride(offsets):
            self._indexed.append(Series(FieldSpan(offsets[0], width), stride, len(offsets), is_indexed=True))

    def note_store(self, value: Formula) -> None:
        if span := self._span(value):
            self._moved.add(span)

    def layout(self) -> list[FieldSpan]:
        """Of loads that overlap, one that is computed with outranks one that is stored as it is.

        A single byte comes last among the first kind. Among the second kind, a load from a copy comes before the
        load that made the copy.
        """
        used = sorted((span for span in self._loaded if span not in self._moved), key=lambda span: span.width == 1)
        moved = [span for span in reversed(self._loaded) if span in self._moved]
        chosen, taken = [], set[int]()
        for span in (*used, *moved):
            if taken.isdisjoint(offsets := range(span.offset, span.offset + span.width)):
                chosen.append(span)
                taken.update(offsets)
        return sorted(chosen)

    def series(self, fields: Set[FieldSpan]) -> Iterator[Series]:
        """The fields that one instruction loads in turn. A loop that copies a struct is told by what follows it:
        other instructions load single fields from the copy.
        """
        yield from self._indexed
        by_site: dict[tuple[int, ...], list[FieldSpan]] = defaultdict(list)
        for span, sites in self._loaded.items():
            for site in sites:
                by_site[site].append(span)
        for spans in sorted(map(sorted, by_site.values())):
            stride = _stride([span.offset for span in spans])
            is_singled_out = any(len(by_site[site]) == 1 for span in spans[1:-1] for site in self._loaded[span])
            if stride and fields >= set(spans) and not is_singled_out:
                yield Series(spans[0], stride, len(spans))

    def _span(self, value: Formula) -> FieldSpan | None:
        """The bytes of the message that the value is, if it is nothing else."""
        width = value.size() // 8
        if width > _WIDEST_FIELD or not value.symbolic:
            return None
        first, *rest = self._offsets(value)
        return FieldSpan(first, width) if first is not None and rest == [*range(first + 1, first + width)] else None

    def _offsets(self, value: Formula) -> list[int | None]:
        """For each byte, the lowest first, its offset in the message. It is None for a byte that was computed."""
        width, op, arguments = value.size() // 8, value.op, value.args
        if op == "BVS" and (unknown := self._unknowns.by_name.get(arguments[0])) and unknown.kind == "field":
            return [*range(unknown.places[0], unknown.places[0] + width)]
        if op == "Concat" and all(part.size() % 8 == 0 for part in arguments):
            return [offset for part in reversed(arguments) for offset in self._offsets(part)]
        if op == "Extract" and arguments[1] % 8 == 0:
            return self._offsets(arguments[2])[arguments[1] // 8 :][:width]
        if op in ("ZeroExt", "SignExt"):
            return [*self._offsets(arguments[1]), *[None] * width][:width]
        return [None] * width


def _stride(offsets: Sequence[int]) -> int | None:
    """If there are several, and they are equally far apart."""
    distances = {after - before for before, after in pairwise(offsets)}
    return distances.pop() if len(distances) == 1 else None
