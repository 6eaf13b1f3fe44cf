"""Follow the bits of one loaded value through masks and shifts.

This is a known-bits analysis. For `x & ~0x30 | 0x10`, bit 4 is known to be one, bit 5 to be zero, and the rest are x's.
"""

from functools import reduce
from typing import NamedTuple

from anefw_symbolic.engine.terms import ALL_ONES, Term, Value, mask, ones, options


class Bits(NamedTuple):
    """What is known of each bit of a value."""

    one: int
    zero: int
    kept: int = 0
    """The bits that come from the source: bit n is the source's bit n + shift."""
    shift: int = 0
    inverted: int = 0
    exact: bool = True
    """False if a value known only at run time is combined with the kept bits."""

    def to_source(self, bits: int) -> int:
        return _shifted(bits, self.shift)


def follow(value: Value, source: Term) -> Bits:
    if isinstance(value, int):
        return Bits(value, ~value & ALL_ONES)
    unknown = Bits(0, ~value.ones & ALL_ONES)
    if value is source:
        return unknown._replace(kept=value.ones)
    if value.op in ("choice", "select"):
        return reduce(_either, (follow(option, source) for option in options(value)))
    if value.op == "sum":
        return _sum(value, source) or unknown
    if value.op in ("and", "or", "xor"):
        a, b = (follow(arg, source) for arg in value.args)
        return _within({"and": _and, "or": _or, "xor": _xor}[value.op](a, b), mask(value.info))
    if value.op in ("shr", "sar") and isinstance(value.args[1], int):
        moved = _moved(_within(follow(value.args[0], source), mask(value.info)), -value.args[1])
        return moved._replace(zero=moved.zero & unknown.zero) if value.op == "sar" else moved
    return unknown


def _shifted(bits: int, left: int) -> int:
    return (bits << left if left >= 0 else bits >> -left) & ALL_ONES


def _moved(bits: Bits, left: int) -> Bits:
    zero = ~_shifted(~bits.zero & ALL_ONES, left) & ALL_ONES
    one, kept, inverted = (_shifted(part, left) for part in (bits.one, bits.kept, bits.inverted))
    return Bits(one, zero, kept, bits.shift - left, inverted, bits.exact)


def _within(bits: Bits, limit: int) -> Bits:
    return bits._replace(one=bits.one & limit, zero=(bits.zero | ~limit) & ALL_ONES, kept=bits.kept & limit)


def _passing(a: Bits, b: Bits, blocks: tuple[int, int], passes: tuple[int, int]) -> Bits:
    """The kept bits that get through an operation, given the bits of `a` and `b` that block and pass."""
    from_a, from_b = a.kept & ~blocks[1], b.kept & ~blocks[0]
    if from_a and from_b and a.shift != b.shift:
        from_a, from_b = (from_a, 0) if abs(a.shift) < abs(b.shift) else (0, from_b)
    exact = a.exact and b.exact and not (from_a & ~(passes[1] | from_b) or from_b & ~(passes[0] | from_a))
    inverted = a.inverted & from_a | b.inverted & from_b
    return Bits(0, 0, from_a | from_b, a.shift if from_a else b.shift, inverted, exact)


def _and(a: Bits, b: Bits) -> Bits:
    return _passing(a, b, (a.zero, b.zero), (a.one, b.one))._replace(one=a.one & b.one, zero=a.zero | b.zero)


def _or(a: Bits, b: Bits) -> Bits:
    return _passing(a, b, (a.one, b.one), (a.zero, b.zero))._replace(one=a.one | b.one, zero=a.zero & b.zero)


def _xor(a: Bits, b: Bits) -> Bits:
    through = _passing(a, b, (0, 0), (a.zero | a.one, b.zero | b.one))
    return through._replace(
        one=a.one & b.zero | a.zero & b.one,
        zero=a.one & b.one | a.zero & b.zero,
        inverted=through.inverted ^ (a.one | b.one) & through.kept,
    )


def _either(a: Bits, b: Bits) -> Bits:
    kept = a.kept & b.kept & ~(a.inverted ^ b.inverted) if a.shift == b.shift else 0
    return Bits(a.one & b.one, a.zero & b.zero, kept, a.shift, a.inverted & kept, a.exact and b.exact)


def _sum(value: Term, source: Term) -> Bits | None:
    """A sum of shifted values with no bit in common is an `or`."""
    coefficients, constant = value.info
    taken = constant & ALL_ONES
    result = follow(taken, source)
    for atom, coefficient in zip(value.args, coefficients, strict=True):
        left = coefficient.bit_length() - 1
        if coefficient != 1 << left or taken & ones(atom) << left:
            return None
        taken |= ones(atom) << left
        result = _or(result, _moved(follow(atom, source), left))
    return result
