"""claripy's formulas, on either version of angr."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

# angr complains on import of a native engine that is not used here.
logging.getLogger("angr.state_plugins.unicorn_engine").setLevel(logging.CRITICAL)
import angr as angr  # noqa: E402

claripy: Any = getattr(angr, "claripy", None) or __import__("claripy")
"""angr 10 has its own, and 9.2 a separate package."""

Formula: TypeAlias = Any
"""A bit vector or a truth value."""

UNDEFINED = (claripy.ClaripyError, ZeroDivisionError, AssertionError)
"""What claripy raises for a division by zero, or for a float that does not fit its integer."""


class TooHard(Exception):
    """The solver gave up on a question or has been asked too many, or a formula has no value."""


def constant(value: int, bits: int = 64) -> Formula:
    return claripy.BVV(value % (1 << bits), bits)


def known(formula: Formula) -> int | None:
    """Its value, unless it depends on an unknown."""
    return None if formula.symbolic else number_of(formula)


def operands(formula: Formula) -> list[Formula]:
    return [argument for argument in formula.args if isinstance(argument, claripy.ast.Base)]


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
    values = [(symbols[name], constant(model.get(name, 0), symbols[name].size())) for name in sorted(formula.variables)]
    return number_of(substituted(formula, values))


def number_of(formula: Formula) -> int:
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
