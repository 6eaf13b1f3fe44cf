"""What the explorer keeps of one way through a function."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from anefw_symbolic.commands.ids import Ids
from anefw_symbolic.engine.state import State
from anefw_symbolic.engine.terms import Value

# An entry of a dict takes about four pointers.
_ITEMS_PER_SLOT = 4


@dataclass(frozen=True, eq=False, slots=True)
class Event:
    """Paths that fork share the events so far, as the same objects."""

    kind: Literal["call", "load", "store", "return", "empty slot"]
    target: Value
    """The callee, the address, or what is returned."""
    detail: int | None
    """The width of a load, or the constant that is stored."""
    arm: int
    """Where the path went after it last learnt something of the id."""
    arguments: tuple[Value, ...] = ()
    is_indirect: bool = False
    modifier: Value = 0
    """What an authenticated call checks its pointer against."""
    site: int = 0
    """The instruction of a load."""

    @property
    def effect(self) -> tuple[str, Value, int | None]:
        """The same wherever in the function it happens."""
        return self.kind, self.target, self.detail


class CallFrame(NamedTuple):
    returns_to: int
    is_lookup: bool
    """If not, the callee is outlined, and its instructions count as its caller's."""


class Ending(NamedTuple):
    """What is kept of a path once it has ended."""

    ids: Ids
    arm: int
    events: list[Event]


@dataclass(eq=False, slots=True)
class SwitchPath:
    address: int
    state: State
    ids: Ids | None
    arm: int
    events: list[Event] = field(default_factory=list)
    frames: tuple[CallFrame, ...] = ()
    """The callees that it is running through."""
    forks: tuple[tuple[int, Ids | None], ...] = ()
    way_out: int | None = None
    """The side not taken of a constant branch since the last fork. It may be a counted loop's exit."""
    divided_at: tuple[tuple[int, tuple[CallFrame, ...]], ...] = ()
    """The branches that have divided its ids since it last read from a table."""

    @property
    def returns_to(self) -> int | None:
        """Set while it runs through a lookup."""
        return next((frame.returns_to for frame in self.frames if frame.is_lookup), None)

    @property
    def size(self) -> int:
        """How many items a copy holds."""
        return len(self.state.registers) + _ITEMS_PER_SLOT * len(self.state.stack) + len(self.events) + len(self.forks)

    def copy(self) -> SwitchPath:
        return SwitchPath(
            address=self.address,
            state=State.merged([self.state], self.address),
            ids=self.ids,
            arm=self.arm,
            events=self.events.copy(),
            frames=self.frames,
            forks=self.forks,
            way_out=self.way_out,
            divided_at=self.divided_at,
        )

    def note(self, kind: Literal["load", "store", "return", "empty slot"], target: Value, detail: int | None) -> None:
        self.events.append(Event(kind, target, detail, self.arm, site=self.address))
