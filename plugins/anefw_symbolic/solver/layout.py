"""Where a message's fields begin and end, from the loads that reach its bytes, directly or in a copy.

Not every load has the width of a field. `struct m copy = *message` moves words, or single bytes, whatever the fields
are. And `message->flags & 1` may load only the low byte of 32 bits.
"""

from typing import NamedTuple

from anefw_symbolic.solver.formulas import Formula
from anefw_symbolic.solver.unknowns import Unknowns

_WIDEST_FIELD = 8


class Span(NamedTuple):
    offset: int
    width: int


class MessageLoads:
    def __init__(self, unknowns: Unknowns) -> None:
        self._unknowns = unknowns
        self._loaded: dict[Span, None] = {}
        self._moved: set[Span] = set()

    def note_load(self, value: Formula) -> None:
        if span := self._span(value):
            self._loaded.setdefault(span)

    def note_store(self, value: Formula) -> None:
        if span := self._span(value):
            self._moved.add(span)

    def layout(self) -> list[Span]:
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

    def _span(self, value: Formula) -> Span | None:
        """The bytes of the message that the value is, if it is nothing else."""
        width = value.size() // 8
        if width > _WIDEST_FIELD or not value.symbolic:
            return None
        first, *rest = self._offsets(value)
        return Span(first, width) if first is not None and rest == [*range(first + 1, first + width)] else None

    def _offsets(self, value: Formula) -> list[int | None]:
        """For each byte, the lowest first, its offset in the message. It is None for a byte that was computed."""
        width, op, arguments = value.size() // 8, value.op, value.args
        if op == "BVS" and (unknown := self._unknowns.of(value)[0]).kind == "field":
            return [*range(unknown.places[0], unknown.places[0] + width)]
        if op == "Concat" and all(part.size() % 8 == 0 for part in arguments):
            return [offset for part in reversed(arguments) for offset in self._offsets(part)]
        if op == "Extract" and arguments[1] % 8 == 0:
            return self._offsets(arguments[2])[arguments[1] // 8 :][:width]
        if op in ("ZeroExt", "SignExt"):
            return [*self._offsets(arguments[1]), *[None] * width][:width]
        return [None] * width
