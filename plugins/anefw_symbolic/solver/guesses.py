"""Look for a solution among simple values, before z3 builds a circuit.

    while (start - now() < (delay * multiplier + divisor - 1) / divisor) {}

z3 takes a tenth of a second to find that this loop can go on, or end. Setting every unknown to 1 shows the first, and
changing one of them the second. A guess can only prove that conditions hold together, and never that they cannot.
"""

from collections.abc import Iterable, Iterator
from itertools import islice, product

from anefw_symbolic.solver.formulas import Formula, operands
from anefw_symbolic.solver.smt import Session

_OTHER_VALUES = (0, -1)
_MOST_GUESSES = 24
"""For one condition. Together they cost about as much as a question of a thousand gates."""


def can_guess(session: Session, conditions: Iterable[Formula]) -> bool:
    """Each condition in turn gives values to its unknowns that have none yet. No choice is taken back."""
    values: dict[str, int] = {}
    for condition in sorted(_conjuncts(conditions), key=lambda condition: len(condition.variables)):
        unset = sorted(condition.variables - values.keys())
        guesses = islice(_guesses(condition, unset), _MOST_GUESSES)
        found = next((guess for guess in guesses if session.holds(condition, values | guess)), None)
        if found is None:
            return False
        values |= found
    return True


def _conjuncts(conditions: Iterable[Formula]) -> Iterator[Formula]:
    for condition in conditions:
        if condition.op == "And":
            yield from _conjuncts(condition.args)
        else:
            yield condition


def _guesses(condition: Formula, names: list[str]) -> Iterator[dict[str, int]]:
    """The number that it compares with, then mostly ones. Zeros come last, since a divisor must not be 0."""
    for operand in operands(condition):
        if operand.op == "BVV":
            yield dict.fromkeys(names, operand.args[0])
    ones = dict.fromkeys(names, 1)
    yield ones
    for name, value in product(names, _OTHER_VALUES):
        yield ones | {name: value}
    for value in _OTHER_VALUES:
        yield dict.fromkeys(names, value)
