"""Build terms, folding constants and keeping sums flat.

Sums with small constants do not wrap, and widening a symbolic value changes nothing. That is wrong only on
overflow, and lets a 32-bit index or counter stay linear.

    (arg0 + 8) + (arg1 << 2) - 8     is     arg0 + 4 * arg1
    (load & 0xff) & 0xf0             is     load & 0xf0
"""

import operator
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache, lru_cache

from anefw.isa import signed
from anefw_symbolic.engine.terms import ALL_ONES, Term, Value, mask, ones, term

# Merging paths multiplies values. Past this many, a value tells no more than an unknown does.
_MAX_OPTIONS = 16

# In 32 bits, any other addend is a device's address or the start of a range of ids, and its sign is no guide.
_SMALL_ADDENDS = range(-(1 << 16), 1 << 28)

_ORDERINGS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_OPPOSITES = {"eq": "ne", "ult": "uge", "ule": "ugt", "slt": "sge", "sle": "sgt"}
NEGATIONS = _OPPOSITES | {opposite: name for name, opposite in _OPPOSITES.items()}
"""Every comparison, with its opposite. A comparison is 0 or 1."""

_ARITHMETIC: dict[str, Callable[[int, int, int], int]] = {
    "add": lambda a, b, bits: a + b,
    "sub": lambda a, b, bits: a - b,
    "mul": lambda a, b, bits: a * b,
    "and": lambda a, b, bits: a & b,
    "or": lambda a, b, bits: a | b,
    "xor": lambda a, b, bits: a ^ b,
    "shl": lambda a, b, bits: a << b % bits,
    "shr": lambda a, b, bits: a >> b % bits,
    "sar": lambda a, b, bits: signed(a, bits) >> b % bits,
    "udiv": lambda a, b, bits: a // b if b else 0,
    "sdiv": lambda a, b, bits: int(Fraction(signed(a, bits), signed(b, bits))) if b else 0,
    "eq": lambda a, b, bits: int(a == b),
    "ne": lambda a, b, bits: int(a != b),
}
BINARY = frozenset(_ARITHMETIC) | frozenset(NEGATIONS)


def linear(value: Value, bits: int = 64) -> tuple[dict[Term, int], int]:
    """A value as atoms with their coefficients, and a signed constant."""
    if isinstance(value, int):
        return {}, signed(value, bits)
    if value.op == "sum":
        return dict(zip(value.args, value.info[0], strict=True)), value.info[1]  # type: ignore[arg-type]
    return {value: 1}, 0


def weighted_sum(parts: Iterable[tuple[Value, int]], constant: int = 0, bits: int = 64) -> Value:
    atoms: dict[Term, int] = {}
    for value, weight in parts:
        inner, offset = linear(value, bits)
        constant += offset * weight
        for atom, coefficient in inner.items():
            atoms[atom] = atoms.get(atom, 0) + coefficient * weight
    atoms = {atom: signed(coefficient, 64) for atom, coefficient in atoms.items() if coefficient & ALL_ONES}
    if not atoms:
        return constant & mask(bits)
    coefficients = tuple(atoms.values())
    constant = signed(constant, 64)
    if coefficients == (1,) and not constant:
        return next(iter(atoms))
    return term("sum", tuple(atoms), (coefficients, constant), _sum_ones(atoms, constant))


@lru_cache(maxsize=1 << 14)
def displaced(value: Term, distance: int) -> Value:
    """By far the commonest sum: a field, or a stack slot."""
    return weighted_sum(((value, 1),), distance)


def _sum_ones(atoms: dict[Term, int], constant: int) -> int:
    lowest = highest = constant
    for atom, coefficient in atoms.items():
        lowest |= coefficient * (atom.ones & -atom.ones)
        highest += coefficient * atom.ones
    negative = constant < 0 or min(atoms.values()) < 0
    return (ALL_ONES if negative else mask(min(highest.bit_length(), 64))) & -(lowest & -lowest)


def binary(op: str, a: Value, b: Value, bits: int) -> Value:
    """One of `BINARY`, on operands of that many bits."""
    if isinstance(a, int):
        if isinstance(b, int):
            return fold(op, a, b, bits)
        if op in ("add", "mul", "and", "or", "xor", "eq", "ne"):
            a, b = b, a
    if op in ("add", "sub"):
        if isinstance(a, Term) and isinstance(b, int):
            distance = signed(b if op == "add" else -b, bits)
            if bits == 32 and distance not in _SMALL_ADDENDS:
                return binary("and", displaced(a, distance & mask(32)), mask(32), 64)
            return displaced(a, distance)
        return weighted_sum(((a, 1), (b, 1 if op == "add" else -1)), bits=bits)
    if isinstance(a, Term) and isinstance(b, int):
        simpler = _with_constant(op, a, b & mask(bits), bits)
        if simpler is not None:
            return simpler
    elif a is b and op in ("and", "or", "xor"):
        return 0 if op == "xor" else a
    elif op == "or" and not ones(b):  # VEX writes `index << 5` as `index << 5 | index >> 59`, though no bit comes round
        return a
    return term(op, (a, b), bits, _binary_ones(op, a, b, bits))


def fold(op: str, a: int, b: int, bits: int) -> int:
    return folder(op, bits)(a, b)


@cache
def folder(op: str, bits: int) -> Callable[[int, int], int]:
    """One of `BINARY`, as a function of two constants."""
    limit = mask(bits)
    if compute := _ARITHMETIC.get(op):
        return lambda a, b: compute(a & limit, b & limit, bits) & limit
    compare = _ORDERINGS[op[1:]]
    if op[0] == "s":
        return lambda a, b: int(compare(signed(a, bits), signed(b, bits)))
    return lambda a, b: int(compare(a & limit, b & limit))


def _with_constant(op: str, a: Term, b: int, bits: int) -> Value | None:
    if op in ("mul", "shl"):
        return weighted_sum(((a, signed(b, bits) if op == "mul" else 1 << b % bits),), bits=bits)
    if b == 0 and op in ("or", "xor", "shr", "sar"):
        return a
    if a.op in NEGATIONS and (op, b) in (("ne", 0), ("eq", 1)):
        return a
    if a.op in NEGATIONS and (op, b) in (("eq", 0), ("ne", 1), ("xor", 1)):
        return negate(a)
    if op != "and":
        return None
    if not a.ones & b:
        return 0
    if not a.ones & ~b:
        return a
    if a.op == "and" and isinstance(a.args[1], int):
        return binary("and", a.args[0], a.args[1] & b, bits)
    if a.op == "or":  # VEX writes every bit-field move as a rotation and a mask
        for kept, dropped in (a.args, a.args[::-1]):
            if not ones(dropped) & b:
                return binary("and", kept, b, bits)
    return None


def _binary_ones(op: str, a: Value, b: Value, bits: int) -> int:
    if op in NEGATIONS:
        return 1
    if op == "and":
        return ones(a) & ones(b) & mask(bits)
    if op in ("or", "xor"):
        return (ones(a) | ones(b)) & mask(bits)
    if op == "shr" and isinstance(b, int):
        return (ones(a) & mask(bits)) >> b % bits
    return mask(bits)


def widened(value: Value) -> Value:
    """A bit field is one term, whether it is cut with 32-bit instructions or with 64-bit ones."""
    if isinstance(value, Term) and value.op in ("and", "shr") and value.info == 32:
        inner, constant = value.args
        if isinstance(constant, int) and (value.op == "and" or ones(inner) >> 32 == 0):
            return binary(value.op, widened(inner), constant, 64)
    return value


def negate(condition: Value) -> Value:
    if isinstance(condition, Term) and condition.op in NEGATIONS:
        return term(NEGATIONS[condition.op], condition.args, condition.info, 1)
    return binary("eq", condition, 0, 64)


def select(condition: Value, then: Value, otherwise: Value) -> Value:
    if isinstance(condition, int) or then == otherwise:
        return then if condition else otherwise
    if (then, otherwise) in ((1, 0), (0, 1)):
        return condition if then else negate(condition)
    return term("select", (condition, then, otherwise), None, ones(then) | ones(otherwise))


def choice(values: Iterable[Value], where: object = None) -> Value:
    """Any one of the values, or a value unknown at `where` if they are too many."""
    flat: dict[Value, None] = {}
    for value in values:
        flat.update(dict.fromkeys(value.args if isinstance(value, Term) and value.op == "choice" else (value,)))
    if len(flat) == 1:
        return next(iter(flat))
    if len(flat) > _MAX_OPTIONS:
        return term("unknown", info=where)
    possible = 0
    for option in flat:
        possible |= ones(option)
    return term("choice", tuple(flat), None, possible)


def rebuild(old: Term, args: tuple[Value, ...]) -> Value:
    """The same operation on other operands."""
    if args == old.args:
        return old
    if old.op == "sum":
        return weighted_sum(zip(args, old.info[0], strict=True), old.info[1])
    if old.op == "choice":
        return choice(args)
    if old.op == "select":
        return select(*args)
    if old.op in BINARY:
        return binary(old.op, args[0], args[1], old.info)
    return term(old.op, args, old.info, old.ones)


class Substitution:
    """Rewrites values. `replace` gives a term's replacement, or None to rewrite its operands instead."""

    def __init__(self, replace: Callable[[Term], Value | None]) -> None:
        self._replace = replace
        self._done: dict[Term, Value] = {}

    def __call__(self, value: Value) -> Value:
        if isinstance(value, int):
            return value
        if value not in self._done:
            new = self._replace(value)
            self._done[value] = rebuild(value, tuple(map(self, value.args))) if new is None else new
        return self._done[value]
