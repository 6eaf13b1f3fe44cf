"""What a function does with a register's value: the bits it tests or changes, and how it polls.

write(read() & ~0xf0 | 0x10)     sets 0x10 and clears 0xe0
while (!(read() >> 3 & 1))       polls until register & 8 == 8
write(q << 8 | (p & 0x1f))       packs 0xffffff00 and 0x1f
"""

from collections.abc import Iterator

from anefw import Comparison
from anefw_symbolic.engine.algebra import NEGATIONS
from anefw_symbolic.engine.bits import follow
from anefw_symbolic.engine.terms import Term, Value, mask, ones, options, walk
from anefw_symbolic.mmio.survey import Change, Poll

_COMPARISONS: dict[str, Comparison] = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_MIRRORED: dict[Comparison, Comparison] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def change(written: Value, read: Term, width: int) -> Change | None:
    bits = follow(written, read)
    register = mask(8 * width)
    if not bits.kept & register or bits.shift:
        return None
    replaced = ~(bits.kept & ~bits.inverted | bits.one | bits.zero)
    result = Change(bits.one & register, bits.zero & register, replaced & register)
    # With a mask known only at run time, "no bits change" would be a false claim.
    return result if bits.exact or any(result) else None


def packed(written: Value, width: int, kept: set[Term]) -> tuple[int, ...]:
    """A part that is not masked ends where the next begins. `kept` are the register's own earlier values."""
    register = mask(8 * width)
    parts = sorted({bits & register for bits in _parts(written, kept)} - {0}, key=lambda bits: bits & -bits)
    starts = [bits & -bits for bits in parts]
    is_arithmetic = isinstance(written, Term) and written.op == "sum" and not _is_disjoint(written)
    if is_arithmetic or starts in ([], [1]) or len(set(starts)) < len(starts):
        return ()
    fields = [bits & following - 1 for bits, following in zip(parts, [*starts[1:], register + 1], strict=True)]
    is_contiguous = all(not (bits + start) & bits for bits, start in zip(fields, starts, strict=True))
    return tuple(fields) if is_contiguous else ()


def _parts(value: Value, kept: set[Term]) -> Iterator[int]:
    """The bits that each operand of its `or`s may set."""
    if isinstance(value, int):
        return
    if value.op == "or":
        yield from (bits for part in value.args for bits in _parts(part, kept))
    elif value.op == "and" and isinstance(limit := value.args[1], int):
        yield from (bits & limit for bits in _parts(value.args[0], kept))
    elif value.op == "sum" and _is_disjoint(value):
        for atom, coefficient in zip(value.args, value.info[0], strict=True):
            yield from (bits * coefficient for bits in _parts(atom, kept))
    elif not kept.intersection(walk(value, into_loads=False)):
        yield value.ones


def _is_disjoint(total: Term) -> bool:
    """Whether a sum is of shifted values that have no bit in common, and so no arithmetic."""
    coefficients, constant = total.info
    shifted = [constant, *(ones(atom) * factor for atom, factor in zip(total.args, coefficients, strict=True))]
    are_shifts = constant >= 0 and all(factor > 0 and factor.bit_count() == 1 for factor in coefficients)
    return are_shifts and sum(shifted).bit_count() == sum(bits.bit_count() for bits in shifted)


def test_of(condition: Value, read: Term) -> Poll | None:
    """A condition as a comparison of the register's own bits, if it is one."""
    if not isinstance(condition, Term) or condition.op not in NEGATIONS:
        return None
    comparison = _COMPARISONS[condition.op[-2:]]
    for (tested, other), mirrored in ((condition.args, False), (condition.args[::-1], True)):
        # A loop may test the value read before it, and then those read in it.
        bits = next((bits for option in options(tested) if (bits := follow(option, read)).kept), None)
        if bits is None:
            continue
        kept = bits.kept & mask(condition.info)
        if other == 0 and condition.op in ("slt", "sge") and not mirrored:
            kept &= 1 << condition.info - 1
            comparison = "!=" if condition.op == "slt" else "=="
        if not kept:
            return None
        comparison = _MIRRORED.get(comparison, comparison) if mirrored else comparison
        expected = bits.to_source((other ^ bits.inverted) & kept) if isinstance(other, int) else None
        if not bits.exact:
            return Poll(None, comparison, 0 if other == 0 and not bits.inverted else None)
        if comparison == "!=" and kept.bit_count() == 1 and expected is not None:
            comparison, expected = "==", expected ^ bits.to_source(kept)
        return Poll(bits.to_source(kept), comparison, expected)
    return None
