"""The state at one point of a function, with what has happened on the ways there."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from anefw.arm64 import SP
from anefw_symbolic.diff.digests import Digests, digest_of
from anefw_symbolic.engine.state import State
from anefw_symbolic.engine.terms import Term, Value

# A value that more paths give is left nested, so that the work at each merge is bounded.
_MOST_OPTIONS = 32

Source = tuple[int, int]
"""The address of an instruction, and a register that it sets."""
Options = dict[bytes, Value]
"""For each history, the value that comes with it."""


@dataclass
class StackUse:
    """What one run of a function does with its stack."""

    stored: list[tuple[int, bytes, Value]] = field(default_factory=list)
    """Each store's offset, history and value."""
    loaded: set[int] = field(default_factory=set)
    starts: set[int] = field(default_factory=set)
    """The offsets whose address is passed, stored or indexed. A variable or one of its fields starts at each."""
    bottoms: set[int] = field(default_factory=set)
    """The stack pointer at each call. Arguments on the stack start there."""

    def position(self, offset: int) -> int | None:
        """Of a store within its variable, or among a call's arguments. Unlike its offset, the source decides that."""
        for starts in (self.starts, self.bottoms):
            if below := [start for start in starts if start <= offset]:
                return offset - max(below)
        return None


@dataclass(slots=True)
class Point(State):
    frame: StackUse
    histories: frozenset[bytes]
    """For each way here, a digest of the calls and the decisions on it."""
    sources: dict[int, frozenset[Source]]
    """For each register, what may have set it."""
    fresh: dict[int, frozenset[Source]]
    """Those of them since the last call."""

    @property
    def history(self) -> bytes:
        return next(iter(self.histories)) if len(self.histories) == 1 else digest_of(sorted(self.histories))

    def after(self, *event: object) -> None:
        self.histories = frozenset({digest_of(self.history, event)})

    def copy(self) -> Point:
        registers, stack = self.registers.copy(), self.stack.copy()
        return Point(registers, stack, self.frame, self.histories, self.sources.copy(), self.fresh.copy())

    def load(self, offset: int, width: int) -> Value | None:
        self.frame.loaded.add(offset)
        return State.load(self, offset, width)

    def store(self, offset: int, width: int, value: Value) -> None:
        self.frame.stored.append((offset, self.history, value))
        State.store(self, offset, width, value)


class Merger:
    """Merges points, and keeps which value came which way: `c ? 1 : 2` is not `c ? 2 : 1`."""

    def __init__(self, digests: Digests) -> None:
        self._digests = digests
        self._options: dict[Term, Options] = {}

    def merged(self, points: Sequence[Point]) -> Point:
        first = points[0]
        if len(points) == 1:
            return first
        columns = zip(*(point.registers for point in points), strict=True)
        registers = [self._either(points, column) for column in columns]
        registers[SP] = first.registers[SP]
        shared = (slot for slot in first.stack if all(slot in point.stack for point in points))
        stack = {slot: self._either(points, [point.stack[slot] for point in points]) for slot in shared}
        histories = frozenset(history for point in points for history in point.histories)
        if len(histories) > _MOST_OPTIONS:
            histories = frozenset({digest_of(sorted(histories))})
        sources = _united(point.sources for point in points)
        return Point(registers, stack, first.frame, histories, sources, _united(point.fresh for point in points))

    def options(self, point: Point, value: Value) -> Options:
        """Paths that merge in two steps give the same options as those that merge at once."""
        known = self._options.get(value, {}) if isinstance(value, Term) else {}
        return {history: known.get(history, value) for history in point.histories}

    def values(self, value: Value) -> list[Value]:
        """The values that a merged value has on its several paths. Any other value gives only itself."""
        known = self._options.get(value) if isinstance(value, Term) else None
        return list(known.values()) if known else [value]

    def _either(self, points: Sequence[Point], values: Sequence[Value]) -> Value:
        if values.count(values[0]) == len(values) or len(set(map(self._digests, values))) == 1:
            return values[0]
        options: Options = {}
        for point, value in zip(points, values, strict=True):
            options |= self.options(point, value)
        digest = digest_of(sorted((history, self._digests(value)) for history, value in options.items()))
        merged = self._digests.atom(digest, options.values())
        self._options[merged] = options
        return merged


def _united(maps: Iterable[dict[int, frozenset[Source]]]) -> dict[int, frozenset[Source]]:
    united: dict[int, frozenset[Source]] = {}
    for register, own in (item for sources in maps for item in sources.items()):
        known = united.get(register, own)
        united[register] = known if known is own or len(known) > _MOST_OPTIONS else known | own
    return united
