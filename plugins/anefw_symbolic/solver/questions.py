"""The questions that are put to the solver, and what they cost.

Each has one right answer, whichever solution z3 happens to find. Its cost is counted from the question and that
answer. So the versions of z3 differ only on the rare question that is hard enough for z3's own count to matter.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from anefw_symbolic.solver.formulas import Formula, TooHard, number_of, relevant
from anefw_symbolic.solver.guesses import can_guess
from anefw_symbolic.solver.smt import MOST_GATES, MOST_WORK, Session, number

_CONSTRAINTS_IN_A_STEP = 3
"""A question under this many constraints takes about as long as running one block."""
_HARD_QUESTION_STEPS = 500
"""About as many as could be run in the time that the solver takes to give up."""
_HARD_WORK = MOST_WORK // 20
"""z3's work is charged only in whole units of this size, which an ordinary question stays far below."""
_WORK_IN_A_SESSION = MOST_WORK
"""z3 keeps some memory from each question, so it is started afresh after this much."""
_GATES_FOR_A_GUESS = range(1000, MOST_GATES)
"""z3 solves a smaller circuit as quickly as it checks the guesses."""

_Answering = Callable[[Session, Formula, list[Formula]], list[int]]
"""From a question's subject and constraints."""


class _Answer(NamedTuple):
    found: list[int] | None
    """None where the solver gave up."""
    steps: int


@dataclass
class _Ledger:
    session: Session | None = None
    answers: dict[object, _Answer] = field(default_factory=dict)
    paid: set[object] = field(default_factory=set)
    """The questions that the search under way has paid for."""
    steps: int = 0
    limit: float = math.inf


_ledger = _Ledger()


def work_done() -> int:
    """In steps, each of which takes about as long as running one block."""
    return _ledger.steps


@contextmanager
def at_most(steps: int) -> Iterator[None]:
    """Once the solver has done this much more work, a new question raises `TooHard`."""
    _ledger.limit = _ledger.steps + steps
    try:
        yield
    finally:
        _ledger.limit = math.inf


def forget_answers() -> None:
    """So that what a job finds does not depend on the jobs that its worker had before."""
    _ledger.session = None
    _ledger.answers.clear()
    charge_to(set())


def charge_to(paid: set[object]) -> None:
    """Searches share their answers, but each pays for them once, and so gets as far as it would alone."""
    _ledger.paid = paid


def can_hold(condition: Formula, given: Iterable[Formula] = ()) -> bool:
    """Whether it can be true beside constraints that are known to agree with each other."""
    if not condition.symbolic:
        return bool(condition.is_true())
    return bool(_ask("can hold", _truth, condition, given))


def solutions(value: Formula, given: Iterable[Formula], most: int) -> list[int] | None:
    """All its values in order, or None if there are more than `most`."""
    if not value.symbolic:
        return [number_of(value)]
    found = _ask(f"{most} solutions", partial(_some_values, most + 1), value, given)
    return sorted(found) if len(found) <= most else None


def only_value(value: Formula, given: Iterable[Formula]) -> int | None:
    """None if it can have several."""
    found = solutions(value, given, 1)
    return found[0] if found else None


def least(value: Formula, given: Iterable[Formula]) -> int:
    constraints = relevant(given, value)
    if not value.symbolic:
        return number_of(value)
    if not constraints and value.op == "BVS":
        return 0
    return _ask("least", _least_value, value, constraints)[0]


def greatest(value: Formula, given: Iterable[Formula]) -> int:
    constraints = relevant(given, value)
    ones: int = (1 << value.size()) - 1
    if not constraints and value.op == "BVS":
        return ones
    return ones - least(~value, constraints)


def _truth(session: Session, condition: Formula, constraints: list[Formula]) -> list[int]:
    conditions = [*constraints, condition]
    if session.gates(conditions) in _GATES_FOR_A_GUESS and can_guess(session, conditions):
        return [1]
    with session.question(condition, constraints) as name:
        session.assume(name)
        return [1] if session.can_hold() else []


def _some_values(most: int, session: Session, value: Formula, constraints: list[Formula]) -> list[int]:
    found: list[int] = []
    with session.question(value, constraints) as name:
        while len(found) < most and session.can_hold():
            found.append(session.value(name))
            session.assume(f"(distinct {name} {number(found[-1], value.size())})")
    return found


def _least_value(session: Session, value: Formula, constraints: list[Formula]) -> list[int]:
    """A binary search, which first tries the usual answers: 0, and the first solution that comes."""
    with session.question(value, constraints) as name:
        if session.can_hold(f"(= {name} {number(0, value.size())})"):
            return [0]
        if not session.can_hold():
            raise TooHard
        low = 1
        high = session.value(name)
        bound = high - 1
        while low < high:
            if session.can_hold(f"(bvule {name} {number(bound, value.size())})"):
                high = session.value(name)
            else:
                low = bound + 1
            bound = (low + high) // 2
        return [low]


def _ask(question: str, answer: _Answering, subject: Formula, given: Iterable[Formula]) -> list[int]:
    constraints = relevant(given, subject)
    key = (question, subject.hash(), frozenset(constraint.hash() for constraint in constraints))
    if key not in _ledger.paid:
        if _ledger.steps >= _ledger.limit:
            raise TooHard
        if key not in _ledger.answers:
            _ledger.answers[key] = _worked_out(answer, subject, constraints)
        _ledger.paid.add(key)
        _ledger.steps += _ledger.answers[key].steps
    found = _ledger.answers[key].found
    if found is None:
        raise TooHard
    return found


def _worked_out(answer: _Answering, subject: Formula, constraints: list[Formula]) -> _Answer:
    session = _ledger.session or Session()
    _ledger.session = None  # A session is left in the middle of the question by any error.
    before = session.work
    try:
        found = answer(session, subject, constraints)
    except TooHard:
        return _Answer(None, _HARD_QUESTION_STEPS)
    after = session.work
    steps = (len(found) + len(constraints)) // _CONSTRAINTS_IN_A_STEP + 1
    steps += (after - before) // _HARD_WORK * _HARD_QUESTION_STEPS * _HARD_WORK // MOST_WORK
    if after < _WORK_IN_A_SESSION:
        _ledger.session = session
    return _Answer(found, steps)
