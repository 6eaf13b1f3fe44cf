"""Word a condition.

Its normal form needs no solver, and for most conditions it is a range or a mask already. Where it is not, as when the
code has computed flags, the solver is asked which values satisfy it. Both ways lead to the same form.

If the solver finds no range or mask, the formula stays, and `diff` may take another compiler's form of it for a change.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from anefw_symbolic.solver import terms
from anefw_symbolic.solver.c_text import c_text
from anefw_symbolic.solver.formulas import Formula, TooHard, claripy, substituted
from anefw_symbolic.solver.normal import normal_form
from anefw_symbolic.solver.predicates import ALL, ANY, WITHIN, combined, equal, negated, within
from anefw_symbolic.solver.questions import can_hold, greatest, least, only_value
from anefw_symbolic.solver.terms import BitVector, ones

_LONGEST = 400
"""In characters."""
_MOST_BOUNDED = 3
"""Unknowns in one condition, for the solver to look for their ranges."""
_MOST_EDGES = 8
"""Four ranges of one unknown are still easier to read than a formula."""


def simplest(alternatives: Sequence[Formula], symbols: Mapping[str, Formula]) -> BitVector:
    """The normal form of the condition that one of them holds."""
    return combined(ANY, (_simplest(one, symbols) for one in alternatives))


def formula_of(symbols: Sequence[Formula]) -> BitVector:
    """Stands for a condition that cannot be written out, and says what it depends on."""
    return BitVector("formula_of", 1, tuple(map(_term, symbols)))


def worded(condition: BitVector, names: Mapping[str, str]) -> str:
    text = c_text(condition, names)
    return text if len(text) <= _LONGEST else text[:_LONGEST] + " ..."


def used_part(condition: Formula, symbol: Formula) -> Formula:
    """The low half of a 64-bit unknown, if the condition does not depend on the rest."""
    return symbol[31:0] if symbol.size() == 64 and not _depends(condition, symbol, ones(32) << 32) else symbol


def _simplest(condition: Formula, symbols: Mapping[str, Formula]) -> BitVector:
    unknowns = [symbols[name] for name in sorted(condition.variables) if name in symbols]
    try:
        form = normal_form(condition)
    except TooHard:
        form = formula_of(unknowns)
    if not _is_plain(form) and 0 < len(unknowns) <= _MOST_BOUNDED:
        with suppress(TooHard):
            values = [used_part(condition, unknown) for unknown in unknowns]
            if len(unknowns) > 1:
                return _by_bounds(condition, values) or form
            return _by_ranges(condition, values[0]) or _by_mask(condition, unknowns[0]) or form
    return form


def _is_plain(test: BitVector) -> bool:
    """Whether it only compares unknowns, or some of their bits, with numbers."""
    if test.op in (ALL, ANY):
        return all(map(_is_plain, test.operands))
    if test.op != WITHIN:
        return test.op == terms.NUMBER
    value = test.operands[0]
    return (value.operands[0] if value.op == terms.MASKED else value).op == terms.UNKNOWN


def _term(value: Formula) -> BitVector:
    """Of an unknown, or of its low half."""
    symbol = value if value.op == "BVS" else value.args[-1]
    return terms.masked(BitVector(terms.UNKNOWN, symbol.size(), name=symbol.args[0]), ones(value.size()))


def _by_ranges(condition: Formula, value: Formula) -> BitVector | None:
    """Go up through the values, to each at which the condition changes."""
    edges: list[int] = []
    while len(edges) <= _MOST_EDGES:
        sought = claripy.Not(condition) if len(edges) % 2 else condition
        onward = claripy.And(sought, claripy.UGE(value, edges[-1])) if edges else sought
        if not can_hold(onward):
            return within(_term(value), edges)
        edges.append(least(value, [onward]))
    return None


def _by_bounds(condition: Formula, values: Sequence[Formula]) -> BitVector | None:
    """If it holds exactly while each value is within bounds, or exactly while not all are."""
    for formula in (condition, claripy.Not(condition)):
        bounds = [(value, least(value, [formula]), greatest(value, [formula])) for value in values]
        inside = [claripy.ULE(value - low, high - low) for value, low, high in bounds]
        if not can_hold(claripy.And(*inside, claripy.Not(formula))):
            test = combined(ALL, (within(_term(value), [low, high + 1]) for value, low, high in bounds))
            return test if formula is condition else negated(test)
    return None


def _by_mask(condition: Formula, symbol: Formula) -> BitVector | None:
    mask = sum(1 << bit for bit in range(symbol.size()) if _depends(condition, symbol, 1 << bit))
    for formula in (condition, claripy.Not(condition)):
        if (value := only_value(symbol & mask, [formula])) is not None:
            test = equal(terms.masked(_term(symbol), mask), terms.number(value), symbol.size())
            return test if formula is condition else negated(test)
    return None


def _depends(condition: Formula, symbol: Formula, mask: int) -> bool:
    cleared = substituted(condition, [(symbol, symbol & (~mask & ones(symbol.size())))])
    return can_hold(
        claripy.Or(claripy.And(condition, claripy.Not(cleared)), claripy.And(cleared, claripy.Not(condition)))
    )
