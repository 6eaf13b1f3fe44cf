"""claripy's formulas, and the questions that are put to its solver."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias

# angr complains on import of a native engine that is not used here.
logging.getLogger("angr.state_plugins.unicorn_engine").setLevel(logging.CRITICAL)
import angr as angr  # noqa: E402
import z3  # noqa: E402

claripy: Any = getattr(angr, "claripy", None) or __import__("claripy")
"""angr 10 has its own, and 9.2 a separate package."""

Formula: TypeAlias = Any
"""A bit vector or a truth value."""

UNDEFINED = (claripy.ClaripyError, ZeroDivisionError, AssertionError)
"""What claripy raises for a division by zero, or for a float that does not fit its integer."""

_FEW = 8
_MOST_WORK = 2_000_000
"""For one question, in z3's own units, which do not depend on the machine. It is about half a second."""
_MOST_MILLISECONDS = 2000
"""angr 10 heeds only this."""
z3.set_param("rlimit", _MOST_WORK)
_answers: dict[object, Any] = {}


_DEPTH_OF_A_STEP = 12
"""A question on formulas of this depth in all takes about as long as running one block."""
_work = [0]
_queries_left = [math.inf]


class TooHard(Exception):
    """The solver gave up on a question or has been asked too many, or a formula has no value."""


@cache
def _solver() -> Any:
    """Making one takes ten times as long as most questions, so one answers them all."""
    return claripy.SolverCacheless(timeout=_MOST_MILLISECONDS)


def work_done() -> int:
    """In steps, judged by the sizes of the questions, so that it is the same on every machine."""
    return _work[0]


@contextmanager
def at_most(queries: int) -> Iterator[None]:
    """Once the solver has been run this often, a new question raises `TooHard`."""
    _queries_left[0] = queries
    try:
        yield
    finally:
        _queries_left[0] = math.inf


def forget_answers() -> None:
    """So that what is found for a command does not depend on the commands before it."""
    _solver.cache_clear()
    _answers.clear()


def constant(value: int, bits: int = 64) -> Formula:
    return claripy.BVV(value % (1 << bits), bits)


def known(formula: Formula) -> int | None:
    """Its value, unless it depends on an unknown."""
    return None if formula.symbolic else _number(formula)


def substituted(formula: Formula, values: Iterable[tuple[Formula, Formula]]) -> Formula:
    for symbol, value in values:
        if symbol.variables <= formula.variables:
            try:
                formula = claripy.replace(formula, symbol, value)
            except UNDEFINED:
                raise TooHard from None
    return formula


def evaluated(formula: Formula, symbols: Mapping[str, Formula], model: Mapping[str, int]) -> int:
    """An unknown that the model lacks counts as 0."""
    values = [(symbols[name], constant(model.get(name, 0), symbols[name].size())) for name in formula.variables]
    return _number(substituted(formula, values))


def _number(formula: Formula) -> int:
    if formula.concrete_value is None:  # angr 10 leaves an undefined operation as it stands.
        raise TooHard
    return int(formula.concrete_value)


def all_of(conditions: Sequence[Formula]) -> Formula:
    return claripy.And(*conditions) if conditions else claripy.true()


def any_of(conditions: Sequence[Formula]) -> Formula:
    return claripy.Or(*conditions) if conditions else claripy.false()


def relevant(constraints: Iterable[Formula], formula: Formula) -> list[Formula]:
    """Those that share an unknown with the formula, directly or through others. The rest cannot change an answer."""
    names, rest, chosen = set(formula.variables), list(constraints), []
    while linked := [constraint for constraint in rest if names & constraint.variables]:
        rest = [constraint for constraint in rest if not names & constraint.variables]
        names.update(*(constraint.variables for constraint in linked))
        chosen += linked
    return chosen


def can_hold(condition: Formula, given: Iterable[Formula] = ()) -> bool:
    """Whether it can be true beside constraints that are known to agree with each other."""
    if not condition.symbolic:
        return bool(condition.is_true())
    return bool(_ask("satisfiable", None, [condition, *relevant(given, condition)]))


def solutions(value: Formula, given: Iterable[Formula], most: int) -> list[int]:
    if not value.symbolic:
        return [_number(value)]
    return sorted(_ask("eval", value, relevant(given, value), most))


def least(value: Formula, given: Iterable[Formula]) -> int:
    return _extreme("min", value, relevant(given, value), 0)


def greatest(value: Formula, given: Iterable[Formula]) -> int:
    return _extreme("max", value, relevant(given, value), (1 << value.size()) - 1)


def _extreme(which: str, value: Formula, constraints: list[Formula], end: int) -> int:
    """A search takes a query for each bit, so the usual answers are tried first."""
    if (not constraints and value.op == "BVS") or can_hold(value == end, constraints):
        return end
    if len(found := solutions(value, constraints, _FEW + 1)) <= _FEW:
        return found[-1 if end else 0]
    return 1 if not end and can_hold(value == 1, constraints) else int(_ask(which, value, constraints))


def _ask(question: str, value: Formula | None, constraints: list[Formula], *more: int) -> Any:
    subject = () if value is None else (value,)
    key = (question, *more, *(one.hash() for one in subject), frozenset(one.hash() for one in constraints))
    if key not in _answers:
        if _queries_left[0] <= 0:
            raise TooHard
        try:
            _answers[key] = getattr(_solver(), question)(*subject, *more, extra_constraints=constraints)
        except claripy.ClaripyError:
            _answers[key] = None
        answers = len(_answers[key]) if isinstance(_answers[key], tuple | list) else 1
        _work[0] += answers * sum(one.depth for one in (*subject, *constraints)) // _DEPTH_OF_A_STEP
        _queries_left[0] -= subject[0].size() if subject and question != "eval" else answers
    if _answers[key] is None:
        raise TooHard
    return _answers[key]
