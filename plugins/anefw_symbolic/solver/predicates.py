"""The normal form of a test.

A comparison with a number becomes the set of values that pass it, and sets on one term are merged. No negation is left:

    q - 1 < 5        !(q == 0 || q > 5)        q > 0 && q <= 5        all give    q in [1, 5]
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from anefw_symbolic.solver.terms import (
    BITWISE,
    CHOICE,
    MASKED,
    NUMBER,
    SUM,
    BitVector,
    bits_of,
    masked,
    number,
    ones,
    sources,
    value_of,
)

WITHIN = "within"
"""Its numbers are the values at which its operand passes and fails in turn, in order. It fails below the first."""
ALL = "&&"
ANY = "||"
NOT = "!"
"""Only for a test that has no opposite, such as one on floats."""
LOW_HALF = ones(32)
TRUE = number(1)
FALSE = number(0)
_OPPOSITES = {"==": "!=", "!=": "==", "<": "<=", "<=": "<"}
"""Those of an order also swap the operands. A signed order has the width of its operands as its number."""

Edges = Sequence[int]
"""As the numbers of `WITHIN`."""


def negated(test: BitVector) -> BitVector:
    if test.op == NUMBER:
        return FALSE if test == TRUE else TRUE
    if test.op == WITHIN:
        return within(test.operands[0], complement(test.numbers))
    if test.op in (ALL, ANY):
        return combined(ANY if test.op == ALL else ALL, map(negated, test.operands))
    if test.op in ("==", "!="):
        return test._replace(op=_OPPOSITES[test.op])
    if test.op in _OPPOSITES:
        return test._replace(op=_OPPOSITES[test.op], operands=test.operands[::-1])
    return test.operands[0] if test.op == NOT else BitVector(NOT, 1, (test,))


def complement(edges: Edges) -> Edges:
    return edges[1:] if edges and edges[0] == 0 else [0, *edges]


def combined(op: str, tests: Iterable[BitVector]) -> BitVector:
    """`op` is `ALL` or `ANY`."""
    neutral = TRUE if op == ALL else FALSE
    flat = [part for test in tests for part in (test.operands if test.op == op else [test])]
    sets: dict[BitVector, list[Edges]] = {}
    for test in flat:
        if test.op == WITHIN:
            sets.setdefault(test.operands[0], []).append(test.numbers)
    parts = {test for test in flat if test.op != WITHIN}
    parts |= {within(term, _merged(op, own)) for term, own in sets.items()}
    parts -= {neutral}
    if negated(neutral) in parts:
        return negated(neutral)
    if len(parts) <= 1:
        return next(iter(parts), neutral)
    return BitVector(op, 1, tuple(sorted(parts)))


def equal(left: BitVector, right: BitVector, width: int) -> BitVector:
    if left.op == NUMBER:
        left, right = right, left
    value = value_of(right)
    if value is None:
        return BitVector("==", 1, tuple(sorted((left, right))))
    if left.op == SUM and (value, left.numbers[-1]) == (0, 0) and sorted(left.numbers[:-1]) == [1, ones(left.width)]:
        return equal(left.operands[0], left.operands[1], width)
    bits = bits_of(left, width)
    if any(bit.term is None and bit.position != value >> position & 1 for position, bit in enumerate(bits)):
        return FALSE
    tests = []
    for (term, shift), mask in sources(bits).items():
        wanted = (value >> shift if shift >= 0 else value << -shift) & mask
        tests.append(_has_bits(term, mask, wanted))
    return combined(ALL, tests)


def less(left: BitVector, right: BitVector, width: int, *, is_signed: bool) -> BitVector:
    sign = 1 << width - 1 if is_signed else 0
    # With its sign flipped, a signed number compares as an unsigned one.
    if (value := value_of(right)) is not None:
        return within(left, _rotated([0, value ^ sign], sign, width))
    if (value := value_of(left)) is not None:
        return within(right, _rotated([(value ^ sign) + 1], sign, width))
    can_be_negative = is_signed and width in (left.width, right.width)
    return BitVector("<", 1, (left, right), (width,) if can_be_negative else ())


def within(term: BitVector, edges: Edges) -> BitVector:
    """The test is moved to the simplest term that decides it."""
    edges = _merged(ALL, [edges, [0, 1 << term.width]])
    edges = [edge for edge in edges if edge < 1 << term.width]
    if edges in ([], [0]):
        return TRUE if edges else FALSE
    if term.op == NUMBER:
        return TRUE if _passes(edges, term.numbers[0]) else FALSE
    if term.op == SUM and term.numbers[:-1] == (1,):
        return within(term.operands[0], _rotated(edges, -term.numbers[-1], term.width))
    if term.op == CHOICE:
        test, if_so, if_not = term.operands
        return either(test, within(if_so, edges), within(if_not, edges))
    if term.op == MASKED:
        return _within_masked(term, edges)
    return BitVector(WITHIN, 1, (term,), tuple(edges))


def either(test: BitVector, if_so: BitVector, if_not: BitVector) -> BitVector:
    """`test ? if_so : if_not`, of tests."""
    if FALSE in (if_so, if_not):
        return combined(ALL, [test, if_so] if if_not == FALSE else [negated(test), if_not])
    if TRUE in (if_so, if_not):
        return combined(ANY, [test, if_not] if if_so == TRUE else [negated(test), if_so])
    return combined(ANY, [combined(ALL, [test, if_so]), combined(ALL, [negated(test), if_not])])


def _has_bits(term: BitVector, mask: int, wanted: int) -> BitVector:
    part = masked(term, mask)
    if part.op in BITWISE and part.width == 1:
        tests = [within(operand, [1]) for operand in part.operands]
        if part.op == "^":
            is_set = tests[0]
            for test in tests[1:]:
                is_set = either(test, negated(is_set), is_set)
        else:
            is_set = combined(ALL if part.op == "&" else ANY, tests)
        return is_set if wanted else negated(is_set)
    if part.op == MASKED and part.numbers[1] > 0:  # A narrower operation gives these bits, from its bit 0.
        return _has_bits(part.operands[0], part.numbers[0], wanted >> part.numbers[1])
    return within(part, [wanted, wanted + 1])


def _within_masked(term: BitVector, edges: Edges) -> BitVector:
    """The bits are tested where they lie, and against the values that they can have: `x >> 4 & 3 == 1` is
    `(x & 0x30) == 0x10`. A mask is dropped or narrowed if that changes nothing: `x >> 3 == 0` is `x <= 7`.
    """
    source = term.operands[0]
    mask, shift = term.numbers
    step = step_of(term)
    unshifted = [-(-edge >> shift) if shift >= 0 else edge << -shift for edge in edges]
    rounded = _merged(ANY, [[edge + -edge % step for edge in unshifted]])
    rounded = [edge for edge in rounded if edge <= mask]
    top = 1 << mask.bit_length() - 1
    if rounded in ([], [0]):
        return TRUE if rounded else FALSE
    if mask + step == 1 << source.width:
        return within(source, rounded)
    if rounded in ([top], [0, top]):
        mask = LOW_HALF if top.bit_length() == LOW_HALF.bit_length() else top  # The sign of an `int`.
    return BitVector(WITHIN, 1, (BitVector(MASKED, mask.bit_length(), (source,), (mask, 0)),), tuple(rounded))


def step_of(term: BitVector) -> int:
    """The distance between neighbouring values of the operand of a `WITHIN`."""
    return term.numbers[0] & -term.numbers[0] if term.op == MASKED else 1


def _passes(edges: Edges, value: int) -> bool:
    return sum(edge <= value for edge in edges) % 2 == 1


def _merged(op: str, sets: Sequence[Edges]) -> list[int]:
    rule = all if op == ALL else any
    edges: list[int] = []
    for value in sorted({edge for one in sets for edge in one}):
        if rule(_passes(one, value) for one in sets) != len(edges) % 2:
            edges.append(value)
    return edges


def _rotated(edges: Edges, distance: int, width: int) -> list[int]:
    """The set with a distance added to each value, which wraps at the width."""
    size = 1 << width
    points = sorted({0, size, *((edge + distance) % size for edge in (0, *edges))})
    passing = [(low, end) for low, end in pairwise(points) if _passes(edges, (low - distance) % size)]
    return _merged(ANY, passing)
