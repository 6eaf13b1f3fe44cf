"""The normal form of a value.

A compiler has many ways to write one value, and each version of claripy rewrites it in its own way. Whatever only
moves bits is therefore followed bit by bit, and then written as masks and shifts. Sums are collected, and operands
are sorted:

    Concat(0, x[7:0])    ZeroExt(24, x[7:0])    LShR(x << 24, 24)        all give    x & 0xff
    (x + 4 - y)[15:0]    x[15:0] - (y[15:0] + 0xfffc)                    both give   (u16)(x - y + 4)

A term stands for a number that is not negative, so leading zeros are no part of it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple


class BitVector(NamedTuple):
    op: str
    """One of the names below, a bitwise operator of C, or claripy's name for any other operation."""
    width: int
    """In bits. A test has 1."""
    operands: tuple[BitVector, ...] = ()
    numbers: tuple[int, ...] = ()
    name: str = ""


UNKNOWN = "unknown"
"""Has a `name`."""
NUMBER = "number"
MASKED = "masked"
"""Its numbers are a mask for its operand, and how far the result is then shifted left."""
JOINED = "joined"
"""Its operands have no bit in common."""
EXTENDED = "extended"
"""The sign of its operand is repeated. Its number is the width that the operand is taken to have."""
SUM = "sum"
"""Its numbers are a factor for each operand, and then a constant."""
CHOICE = "choice"
"""A test, the value if that holds, and the value if not."""
BITWISE = ("&", "|", "^")


class Bit(NamedTuple):
    term: BitVector | None
    position: int
    """With no term, the bit's value."""


ZERO = Bit(None, 0)
ONE = Bit(None, 1)
Bits = Sequence[Bit]
"""The lowest first."""


def ones(width: int) -> int:
    return (1 << width) - 1


def number(value: int) -> BitVector:
    return BitVector(NUMBER, value.bit_length(), numbers=(value,))


def value_of(term: BitVector) -> int | None:
    return term.numbers[0] if term.op == NUMBER else None


def bits_of(term: BitVector, width: int) -> list[Bit]:
    """Cut to this width, or filled with zeros."""
    if term.op == NUMBER:
        bits = [Bit(None, term.numbers[0] >> position & 1) for position in range(term.width)]
    elif term.op == MASKED:
        mask, shift = term.numbers
        source = bits_of(term.operands[0], mask.bit_length())
        kept = [bit if mask >> position & 1 else ZERO for position, bit in enumerate(source)]
        bits = [ZERO] * shift + kept if shift >= 0 else kept[-shift:]
    elif term.op == JOINED:
        columns = zip(*(bits_of(part, term.width) for part in term.operands), strict=True)
        bits = [next((bit for bit in column if bit != ZERO), ZERO) for column in columns]
    elif term.op == EXTENDED:
        bits = bits_of(term.operands[0], term.numbers[0])
        bits += bits[-1:] * (term.width - len(bits))
    else:
        bits = [Bit(term, position) for position in range(term.width)]
    return bits[:width] + [ZERO] * (width - len(bits))


def packed(bits: Bits) -> BitVector:
    """The term that has these bits."""
    bits = list(bits)
    while bits and bits[-1] == ZERO:
        bits.pop()
    if len(bits) > 1 and bits[-1].term and bits[-1] == bits[-2]:
        signed_width = len(bits)
        while signed_width > 1 and bits[signed_width - 2] == bits[-1]:
            signed_width -= 1
        return BitVector(EXTENDED, len(bits), (packed(bits[:signed_width]),), (signed_width,))
    parts = [masked(term, mask, shift) for (term, shift), mask in sources(bits).items()]
    fixed = sum(1 << position for position, bit in enumerate(bits) if bit == ONE)
    if fixed or not parts:
        parts.append(number(fixed))
    if len(parts) == 1:
        return parts[0]
    return BitVector(JOINED, max(part.width for part in parts), tuple(sorted(parts)))


def sources(bits: Bits) -> dict[tuple[BitVector, int], int]:
    """For each term and each distance by which its bits have moved left, the mask of those bits."""
    masks: dict[tuple[BitVector, int], int] = defaultdict(int)
    for position, bit in enumerate(bits):
        if bit.term:
            masks[bit.term, position - bit.position] |= 1 << bit.position
    return masks


def masked(term: BitVector, mask: int, shift: int = 0) -> BitVector:
    """`(term & mask) << shift`. The term is computed no wider than the mask needs."""
    if mask == ones(term.width) and not shift:
        return term
    low = (mask & -mask).bit_length() - 1
    narrow = _narrowed(term, low, mask.bit_length())
    if narrow is None:
        return BitVector(MASKED, mask.bit_length() + shift, (term,), (mask, shift))
    kept = [bit if mask >> position & 1 else ZERO for position, bit in enumerate(narrow)]
    return packed([ZERO] * shift + kept if shift >= 0 else kept[-shift:])


def _narrowed(term: BitVector, low: int, end: int) -> list[Bit] | None:
    """Its bits up to `end`, right from `low` on, if a narrower operation gives them."""
    if term.op == SUM and end < term.width:
        return bits_of(summed(zip(term.operands, term.numbers, strict=False), term.numbers[-1], end), end)
    if (low, end) == (0, term.width):
        return None
    if term.op in BITWISE:
        first, *rest = (bits_of(operand, end)[low:] for operand in term.operands)
        for other in rest:
            first = bitwise(term.op, first, other)
        return [ZERO] * low + first
    if term.op == CHOICE:
        test, *values = term.operands
        if_so, if_not = (bits_of(value, end)[low:] for value in values)
        return [ZERO] * low + chosen(test, if_so, if_not)
    return None


def summed(addends: Iterable[tuple[BitVector, int]], constant: int, width: int) -> BitVector:
    """Each term times its factor, plus the constant, cut to the width."""
    factors: Counter[BitVector] = Counter()
    pending = list(addends)
    while pending:
        term, factor = pending.pop()
        if term.width > width:
            term = packed(bits_of(term, width))
        if term.op == NUMBER:
            constant += factor * term.numbers[0]
        elif term.op == SUM and term.width == width:
            pending += [(part, factor * own) for part, own in zip(term.operands, term.numbers, strict=False)]
            constant += factor * term.numbers[-1]
        else:
            factors[term] += factor
    kept = sorted((term, factor & ones(width)) for term, factor in factors.items() if factor & ones(width))
    constant &= ones(width)
    if not kept:
        return number(constant)
    if len(kept) == 1 and kept[0][1] == 1 and not constant:
        return kept[0][0]
    return BitVector(SUM, width, tuple(term for term, _ in kept), (*(factor for _, factor in kept), constant))


def bitwise(op: str, left: Bits, right: Bits) -> list[Bit]:
    """The operation is kept only for the stretches of bits that it really computes."""
    result: list[Bit] = []
    for is_computed, group in groupby(zip(left, right, strict=True), lambda pair: _decided(op, *pair) is None):
        pairs = list(group)
        if not is_computed:
            result += [_decided(op, *pair) or ZERO for pair in pairs]
            continue
        parts: list[BitVector] = []
        for side in map(packed, zip(*pairs, strict=True)):
            parts += side.operands if side.op == op else [side]
        result += bits_of(BitVector(op, len(pairs), tuple(sorted(parts))), len(pairs))
    return result


def _decided(op: str, a: Bit, b: Bit) -> Bit | None:
    if a == b:
        return ZERO if op == "^" else a
    neutral = ONE if op == "&" else ZERO
    if neutral in (a, b):
        return b if a == neutral else a
    if op != "^" and not (a.term and b.term):
        return ZERO if op == "&" else ONE
    return None


def chosen(test: BitVector, if_so: Bits, if_not: Bits) -> list[Bit]:
    """The bits at either end that are the same on both sides are no part of the choice."""
    differing = [position for position, pair in enumerate(zip(if_so, if_not, strict=True)) if pair[0] != pair[1]]
    if not differing:
        return list(if_so)
    low = differing[0]
    end = differing[-1] + 1
    choice = BitVector(CHOICE, end - low, (test, packed(if_so[low:end]), packed(if_not[low:end])))
    return [*if_so[:low], *bits_of(choice, choice.width), *if_so[end:]]
