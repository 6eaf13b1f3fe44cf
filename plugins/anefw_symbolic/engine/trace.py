"""What running a function shows. Values are terms over its arguments, and hold on every path."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from anefw_symbolic.engine.terms import Value


class Access(NamedTuple):
    """A load or store that is not of a stack slot."""

    site: int
    """The instruction in this function: `instruction` itself, or the call that leads to it."""
    instruction: int
    block: int
    is_write: bool
    width: int
    address: Value
    value: Value
    """What is written, or the term that stands for what is read."""


class Call(NamedTuple):
    """A call, a tail call or an indirect jump. Not all of the eight arguments need be meant as such."""

    site: int
    block: int
    target: Value
    arguments: tuple[Value, ...]
    others: tuple[Value, ...] = ()
    """The registers from x8 on, if the callee is outlined and so may read any."""


class Condition(NamedTuple):
    """A branch or a select."""

    site: int
    value: Value
    leaves: frozenset[int] = frozenset()
    """The blocks of the loop that ends when the value is 1. For a callee's loop, this is only `site`."""


@dataclass
class Trace:
    accesses: list[Access] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    returned: list[Value] = field(default_factory=list)
    undecodable: list[int] = field(default_factory=list)
    complete: bool = True
    """False if the budget ran out, and then the trace is empty."""
    unresolved: set[int] = field(default_factory=set)
    """The jumps to a computed address whose destinations are not known."""
    tables: set[int] = field(default_factory=set)
    """The indirect jumps whose destinations are known."""

    def extend(self, later: Trace) -> None:
        self.accesses += later.accesses
        self.calls += later.calls
        self.conditions += later.conditions
        self.returned += later.returned
        self.undecodable += later.undecodable

    def rewritten(self, rewrite: Callable[[Value], Value]) -> Trace:
        return Trace(
            [a._replace(address=rewrite(a.address), value=rewrite(a.value)) for a in self.accesses],
            [
                c._replace(
                    target=rewrite(c.target),
                    arguments=tuple(map(rewrite, c.arguments)),
                    others=tuple(map(rewrite, c.others)),
                )
                for c in self.calls
            ],
            [c._replace(value=rewrite(c.value)) for c in self.conditions],
            [rewrite(value) for value in self.returned],
            self.undecodable,
            self.complete,
        )
