"""The values that an id can have on one path. No solver is needed: conditions are tried on all of them at once."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from anefw_symbolic.engine.budget import Budget
from anefw_symbolic.engine.terms import ALL_ONES, Term, Value, mask, walk

Numbers: TypeAlias = NDArray[np.uint64]

_DENSE = 1 << 16
_SMALL_NUMBERS = np.arange(_DENSE, dtype=np.uint64)
_NO_NUMBERS = _SMALL_NUMBERS[:0]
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
    spare = 64 - value.info
    kind = np.int64 if value.op in ("sar", "slt", "sle", "sgt", "sge") else np.uint64
    a, b = ((operand << spare).view(kind) >> spare for operand in operands)
    if value.op in ("shl", "shr", "sar"):
        b = b % value.info
    result: Numbers = _OPERATIONS[value.op](a, b).astype(np.uint64) & np.uint64(mask(value.info))
    return result


class _PassedTest(NamedTuple):
    """The last condition that some ids passed or failed, and the tests before it."""

    condition: Term
    outcome: bool
    earlier: _PassedTest | None


class _Domain:
    """What all sets of one selector's values share."""

    def __init__(self, selector: Term, budget: Budget) -> None:
        self.selector = selector
        self.budget = budget
        self.small_numbers = _SMALL_NUMBERS[: min(selector.ones + 1, _DENSE)]
        self._passing: dict[Term, int] = {}

    def passing(self, condition: Term) -> int:
        """A bit for each small number for which a condition holds."""
        if condition not in self._passing:
            self.budget.keep_bytes(len(self.small_numbers) // 8)
            holds = evaluate(condition, self.selector, self.small_numbers) != 0
            self._passing[condition] = int.from_bytes(np.packbits(holds, bitorder="little").tobytes(), "little")
        return self._passing[condition]

    def large_numbers_near(self, condition: Term) -> Numbers:
        """The constants of a condition that pass 16 bits, and for a test of a range their neighbours too."""
        constants = set()
        for term in walk(condition, into_loads=False):
            if term.op == "sum":
                constants.add(-term.info[1])
            elif term.op.endswith(_COMPARISONS):
                constants |= {argument for argument in term.args if isinstance(argument, int)}
        limit = min(self.selector.ones, mask(condition.info))
        numbers = np.array([constant & limit for constant in constants if constant & limit >= _DENSE], np.uint64)
        if not len(numbers) or condition.op in ("eq", "ne"):
            return numbers
        numbers = (numbers[:, None] + _NEIGHBOURS).ravel() & np.uint64(limit)
        return numbers[numbers >= _DENSE]


class Ids:
    """Every value up to 16 bits, and of wider ones those near a constant that the id is compared with.

    The small values are the bits of one integer, which takes 8 KB at most. The large ones are an array.
    """

    def __init__(self, domain: _Domain, small: int, large: Numbers, test: _PassedTest | None = None) -> None:
        domain.budget.keep_bytes(small.bit_length() // 8 + large.nbytes)
        self._domain = domain
        self._small = small
        self._large = large
        self._test = test
        self._count = small.bit_count() + len(large)
        self.splits: dict[Term, dict[bool, Ids]] = {}
        """Kept, so that paths which pass the same tests share one object, and are seen to have met."""

    @classmethod
    def any(cls, selector: Term, conditions: tuple[Term, ...], budget: Budget) -> Ids:
        domain = _Domain(selector, budget)
        large = np.unique(np.concatenate([_NO_NUMBERS, *map(domain.large_numbers_near, conditions)]))
        return cls(domain, mask(len(domain.small_numbers)), large)

    @property
    def selector(self) -> Term:
        return self._domain.selector

    @property
    def is_tested(self) -> bool:
        return self._test is not None

    @cached_property
    def numbers(self) -> list[int]:
        """In order. This is for sets that are known to be small."""
        numbers = []
        bits = self._small
        while bits:
            numbers.append(bits.bit_length() - 1)
            bits ^= 1 << numbers[-1]
        return [*reversed(numbers), *self._large.tolist()]

    def __len__(self) -> int:
        return self._count

    def __contains__(self, number: int) -> bool:
        if number < _DENSE:
            return bool(self._small >> number & 1)
        return bool((self._large == number).any())

    @cached_property
    def singles(self) -> list[Ids]:
        small = [Ids(self._domain, 1 << number, _NO_NUMBERS) for number in self.numbers if number < _DENSE]
        return small + [Ids(self._domain, 0, number) for number in self._large.reshape(-1, 1)]

    def split(self, condition: Term) -> dict[bool, Ids]:
        """Those for which a condition holds and those for which it fails, if there are any."""
        if condition not in self.splits:
            self.splits[condition] = self._split(condition)
        return self.splits[condition]

    def _split(self, condition: Term) -> dict[bool, Ids]:
        passing = self._small & self._domain.passing(condition) if self._small else 0
        large = self._with_neighbours(condition)
        holds = evaluate(condition, self.selector, large) != 0 if len(large) else np.zeros(0, bool)
        both = {False: (self._small ^ passing, large[~holds]), True: (passing, large[holds])}
        sides = {outcome: (small, rest) for outcome, (small, rest) in both.items() if small or len(rest)}
        if len(sides) == 1 and len(large) == len(self._large):
            return dict.fromkeys(sides, self)
        return {
            outcome: Ids(self._domain, small, rest, _PassedTest(condition, outcome, self._test))
            for outcome, (small, rest) in sides.items()
        }

    def _with_neighbours(self, condition: Term) -> Numbers:
        """The large values, with those near a condition's constants that pass the tests so far."""
        if self.selector.ones < _DENSE or len(self) == 1:
            return self._large
        more = self._domain.large_numbers_near(condition)
        if len(more):
            more = np.setdiff1d(more, self._large)
        test = self._test
        while test and len(more):
            more = more[(evaluate(test.condition, self.selector, more) != 0) == test.outcome]
            test = test.earlier
        return np.union1d(self._large, more) if len(more) else self._large
