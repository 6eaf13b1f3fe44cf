"""The values that an id can have on one path. No solver is needed: conditions are tried on all of them at once."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from anefw_symbolic.engine.terms import ALL_ONES, Term, Value, mask, walk

Numbers: TypeAlias = NDArray[np.uint64]

_DENSE = 1 << 16
_NEIGHBOURS = np.arange(-512, 512).astype(np.uint64)
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "sar": operator.rshift,
    "eq": operator.eq,
    "ne": operator.ne,
    **{sign + name: getattr(operator, name) for sign in "us" for name in _COMPARISONS[2:]},
}


def atoms(value: Value, selector: Term | None = None) -> set[Term]:
    """The unknowns that a value is computed from. The selector counts as one, whatever it is made of."""
    if isinstance(value, int):
        return set()
    if value is selector or not (value.op == "sum" or value.op in _OPERATIONS):
        return {value}
    return set().union(*(atoms(argument, selector) for argument in value.args))


def evaluate(value: Value, selector: Term, numbers: Numbers) -> Numbers:
    """A value whose only atom is the selector, for each of the selector's numbers."""
    if isinstance(value, int):
        return np.array([value & ALL_ONES], np.uint64)
    if value is selector:
        return numbers
    operands = [evaluate(argument, selector, numbers) for argument in value.args]
    if value.op == "sum":
        weights, constant = value.info
        parts = (operand * np.uint64(weight & ALL_ONES) for operand, weight in zip(operands, weights, strict=True))
        return sum(parts, evaluate(constant, selector, numbers))
    # At the top of 64 bits, signed and unsigned operands both keep their order.
    spare, kind = 64 - value.info, np.int64 if value.op in ("sar", "slt", "sle", "sgt", "sge") else np.uint64
    a, b = ((operand << spare).view(kind) >> spare for operand in operands)
    if value.op in ("shl", "shr", "sar"):
        b = b % value.info
    result: Numbers = _OPERATIONS[value.op](a, b).astype(np.uint64) & np.uint64(mask(value.info))
    return result


@dataclass(frozen=True, eq=False)
class Ids:
    """Every value up to 16 bits, and of wider ones those near a constant that the id is compared with."""

    selector: Term
    numbers: Numbers
    conditions: tuple[tuple[Value, bool], ...] = ()
    splits: dict[Term, dict[bool, Ids]] = field(default_factory=dict)
    """Kept, so that paths which pass the same tests share one object, and are seen to have met."""

    @classmethod
    def any(cls, selector: Term, conditions: tuple[Term, ...]) -> Ids:
        ids = cls(selector, np.arange(min(selector.ones + 1, _DENSE), dtype=np.uint64))
        for condition in conditions:
            ids = cls(selector, ids._with_neighbours(condition))
        return ids

    def __len__(self) -> int:
        return len(self.numbers)

    def __contains__(self, number: int) -> bool:
        return bool((self.numbers == number).any())

    def split(self, condition: Term) -> dict[bool, Ids]:
        """Those for which a condition holds and those for which it fails, if there are any."""
        if condition not in self.splits:
            self.splits[condition] = self._split(condition)
        return self.splits[condition]

    def _split(self, condition: Term) -> dict[bool, Ids]:
        numbers = self._with_neighbours(condition)
        holds = evaluate(condition, self.selector, numbers) != 0
        if len(numbers) == len(self) and holds.all() == holds.any():
            return {bool(holds[0]): self}
        sides = {outcome: numbers[holds == outcome] for outcome in (False, True)}
        return {
            outcome: Ids(self.selector, side, (*self.conditions, (condition, outcome)))
            for outcome, side in sides.items()
            if len(side)
        }

    @cached_property
    def singles(self) -> list[Ids]:
        return [Ids(self.selector, number) for number in self.numbers.reshape(-1, 1)]

    def _with_neighbours(self, condition: Term) -> Numbers:
        if self.selector.ones < _DENSE or len(self) == 1:
            return self.numbers
        constants = set()
        for term in walk(condition, into_loads=False):
            if term.op == "sum":
                constants.add(-term.info[1])
            elif term.op.endswith(_COMPARISONS):
                constants |= {argument for argument in term.args if isinstance(argument, int)}
        limit = min(self.selector.ones, mask(condition.info))
        large = np.array([constant & limit for constant in constants if constant & limit >= _DENSE], np.uint64)
        is_range = condition.op not in ("eq", "ne")
        more = (large[:, None] + (_NEIGHBOURS if is_range else np.zeros(1, np.uint64))).ravel() & np.uint64(limit)
        more = np.unique(more[self.numbers.take(self.numbers.searchsorted(more), mode="clip") != more])
        for earlier, outcome in self.conditions if len(more) else ():
            more = more[(evaluate(earlier, self.selector, more) != 0) == outcome]
        return np.insert(self.numbers, self.numbers.searchsorted(more), more) if len(more) else self.numbers
