"""Symbolic values: a plain `int`, or a `Term`. Equal terms are the same object."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias
from weakref import ref

ALL_ONES = (1 << 64) - 1
NEGATIVE_INTS = range((1 << 32) - 0x1000, 1 << 32)
"""Small negative `int`s. Terms do not record that a sign is extended, so these may stand where -1 is meant."""


class Term:
    """An operation on other values.

    | op       | args          | info                                                                |
    |----------|---------------|---------------------------------------------------------------------|
    | register |               | its number: the value on entry                                      |
    | load     | address       | (instruction, width)                                                |
    | result   | callee        | the calling instruction                                             |
    | counter  |               | a loop's head: how often it has gone round                          |
    | varying  |               | (a loop's head, location): changes in some other way                |
    | unknown  |               | the instruction that made it                                        |
    | sum      | atoms         | (a coefficient for each, constant), signed                          |
    | choice   | options       | None: each comes from another path                                  |
    | select   | if, then, else| None                                                                |
    | others   | operands      | the width in bits: see `algebra`                                    |
    """

    __slots__ = ("__weakref__", "args", "info", "ones", "op", "size")

    def __init__(self, op: str, args: tuple[Value, ...], info: Any, ones: int) -> None:
        self.op = op
        self.args = args
        self.info = info
        self.ones = ones
        """The bits that may be set."""
        self.size: int = 1
        for arg in args:
            if isinstance(arg, Term):
                self.size += arg.size

    def __repr__(self) -> str:
        return f"{self.op}[{self.info}]{self.args or ''}"


Value: TypeAlias = int | Term

_FEWEST_BETWEEN_SWEEPS = 10_000


class _Terms:
    """Makes each term once. A `WeakValueDictionary` would do the same, at a tenth of a survey's time."""

    def __init__(self) -> None:
        self._made: dict[tuple[object, ...], ref[Term]] = {}
        self._sweep_at = _FEWEST_BETWEEN_SWEEPS

    def term(self, op: str, args: tuple[Value, ...] = (), info: Any = None, ones: int = ALL_ONES) -> Term:
        key = (op, args, info)
        known = self._made.get(key)
        if known is not None and (found := known()) is not None:
            return found
        if len(self._made) > self._sweep_at:
            self._sweep()
        found = Term(op, args, info, ones)
        self._made[key] = ref(found)
        return found

    def _sweep(self) -> None:
        """Forget the terms that are no longer used. A key keeps its operands alive, so the newest go first."""
        kept = []
        while self._made:
            key, known = self._made.popitem()
            if known() is not None:
                kept.append((key, known))
        self._made.update(reversed(kept))
        self._sweep_at = 2 * len(kept) + _FEWEST_BETWEEN_SWEEPS


term = _Terms().term


def load(address: Value, instruction: int, width: int) -> Term:
    return term("load", (address,), (instruction, width), mask(8 * min(width, 8)))


def mask(bits: int) -> int:
    return (1 << bits) - 1


def ones(value: Value) -> int:
    return value if isinstance(value, int) else value.ones


def options(value: Value) -> tuple[Value, ...]:
    """The values that a choice or a select may take; otherwise the value itself."""
    if isinstance(value, Term) and value.op in ("choice", "select"):
        arms = value.args[1:] if value.op == "select" else value.args
        return tuple(option for arm in arms for option in options(arm))
    return (value,)


def walk(value: Value, *, into_loads: bool = True) -> Iterator[Term]:
    """Every term in a value, outermost first."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, Term):
            yield item
            if into_loads or item.op not in ("load", "result"):
                pending.extend(reversed(item.args))


ENTRY_REGISTERS = tuple(term("register", info=number) for number in range(32))
ARGUMENTS = ENTRY_REGISTERS[:8]
STACK = ENTRY_REGISTERS[31]
