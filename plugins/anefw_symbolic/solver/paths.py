"""One way through a command: the branches that it took, and what it read and wrote."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from anefw_symbolic.solver.formulas import Formula, all_of, any_of, relevant
from anefw_symbolic.solver.registers import SymbolicRegisters

Ending = Literal["returned", "error", "stopped", "dropped", "lost", "budget", "unrelated"]
"""`stopped` is a hang or a trap. A path is `dropped` once it has gone far on a detour, and `lost`
where the analysis cannot follow it. One that returns or waits without a message is `unrelated` to the command."""

RETURN_ADDRESS = 0x3FFF_DEAD_0000
"""Where the dispatcher returns to."""
REJECTED = ("error", "stopped")
UNFINISHED = ("lost", "budget")


class Decision(NamedTuple):
    """One side of a branch that could go either way."""

    fork: int
    """The same on both sides."""
    side: int
    condition: Formula
    site: tuple[int, ...]
    """The return addresses of the calls that led to the branch, then that of its instruction."""
    target: int | None
    texts_before: int
    rounds: int
    """How often the path had taken this side before."""
    is_hosts: bool
    """Whether it depends on something that the host chooses."""
    is_detour: bool


class SolverFrame(NamedTuple):
    returns_to: int
    texts: tuple[int, ...]
    """The addresses of the strings among its arguments."""
    saved: dict[str, Formula]


class Byte(NamedTuple):
    value: Formula
    position: int


class RegisterWrite(NamedTuple):
    site: tuple[int, ...]
    address: int
    value: Formula


@dataclass(eq=False)
class HandlerPath:
    registers: SymbolicRegisters
    address: int
    decisions: tuple[Decision, ...] = ()
    pins: dict[str, int] = field(default_factory=dict)
    """The values that were chosen for pointers and indices in order to go on. They restrict only the example."""
    departures: tuple[Decision, ...] = ()
    """Those of the decisions that contradict the state that the firmware is in."""
    written: dict[int, Byte] = field(default_factory=dict)
    indexed: dict[int, tuple[Formula, Formula]] = field(default_factory=dict)
    """The writes to an address that the message chooses: by the address's hash, that address and the value."""
    reads: frozenset[str] = frozenset()
    """The names of the unknowns that it has loaded."""
    replies: frozenset[tuple[int, int]] = frozenset()
    """The offset and width of each write to the message."""
    register_writes: tuple[RegisterWrite, ...] = ()
    frames: tuple[SolverFrame, ...] = ()
    texts: tuple[str, ...] = ()
    """The strings that it has passed to functions."""
    unbranched: frozenset[tuple[int, ...]] = frozenset()
    """The sites that it has been at since its last conditional branch. To come back to one is to hang."""
    sources: tuple[str, ...] = ()
    """The devices and imports that it has had values from."""
    prelude: frozenset[int] = frozenset()
    """The dispatcher's instructions that it ran up to the message's arrival. To come back is to wait for the next."""
    gate: tuple[Decision, ...] = ()
    """Those of its decisions on the firmware's state that came before the message, such as `tail != head`."""
    idle_rounds: tuple[tuple[object, ...], ...] = ()
    """One entry for each branch on the gate's state that could only go as it had before."""
    has_looked_again: bool = False
    """Whether it has tested the gate's state after the command, as a dispatcher that is a loop does."""
    has_message: bool = False
    is_dispatched: bool = False
    """Whether it has reached the command's arm, in the dispatcher itself."""
    is_served: bool = False
    """Whether it has reached the arm or the handler, at any depth of calls."""
    detour: Decision | None = None
    """Set while it is followed only to see whether that decision leads to a rejection."""
    payer: Decision | None = None
    """On a detour, the decision whose steps it uses up."""
    ending: Ending | None = None
    detail: str = ""
    result: Formula | None = None
    """Its status, or w0, once it has returned. None if it was turned away with no error to show for it."""

    @property
    def constraints(self) -> list[Formula]:
        return [decision.condition for decision in self.decisions]

    def site(self, address: int) -> tuple[int, ...]:
        return (*(frame.returns_to for frame in self.frames), address)

    def next_from(self, source: str) -> str:
        """A key for one more value from there. Each is a new unknown, and the same one on all paths."""
        self.sources += (source,)
        return f"{source}_{self.sources.count(source)}"

    def branch(self, registers: SymbolicRegisters) -> HandlerPath:
        return replace(
            self, registers=registers, pins=dict(self.pins), written=dict(self.written), indexed=dict(self.indexed)
        )

    def end(self, ending: Ending, detail: str = "") -> HandlerPath:
        """Free the state that was needed only to run it. If it can give no example, free its memory too."""
        self.ending = ending
        self.detail = detail
        self.registers = SymbolicRegisters()
        self.frames = ()
        self.unbranched = frozenset()
        if ending == "error":
            self.written = {}
        return self


def allowed_by(paths: Iterable[HandlerPath], value: Formula) -> Formula:
    """That one of the paths is taken, as far as this restricts the value."""
    each = (all_of(relevant(path.constraints, value)) for path in paths)
    return any_of(list({formula.hash(): formula for formula in each}.values()))
