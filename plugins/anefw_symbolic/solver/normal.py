"""Bring one of claripy's formulas into the normal form of `terms` and `predicates`."""

from functools import partial, reduce

from anefw_symbolic.solver import predicates, terms
from anefw_symbolic.solver.formulas import Formula, TooHard, claripy, operands
from anefw_symbolic.solver.predicates import ALL, ANY, FALSE, TRUE, negated
from anefw_symbolic.solver.terms import ONE, ZERO, Bit, BitVector, bits_of, packed

_MOST_NODES = 1500
"""With each shared part counted as often as it would be written. The flags of three `ccmp` in a row stay below it."""
_DEEPEST = 100
_BITWISE = {"__and__": "&", "__or__": "|", "__xor__": "^"}
_SHIFTS = ("__lshift__", "LShR", "__rshift__")
_ORDERS = ("ULT", "ULE", "UGT", "UGE", "SLT", "SLE", "SGT", "SGE")
_FLOAT_NAMES = {"bvToFP": "fpToFP", "fpToFp": "fpToFP", "fpToFPSigned": "fpToFP", "fpIsNan": "fpIsNaN"}
"""angr 10's, as 9.2 has them."""


def normal_form(condition: Formula) -> BitVector:
    """Raises `TooHard` for one that is too large for anyone to read."""
    if condition.depth > _DEEPEST or _size(condition, {}) > _MOST_NODES:
        raise TooHard
    return _test(condition)


def _size(formula: Formula, sizes: dict[int, int]) -> int:
    if formula.hash() not in sizes:
        sizes[formula.hash()] = 1 + sum(_size(part, sizes) for part in operands(formula))
    return sizes[formula.hash()]


def _test(formula: Formula) -> BitVector:
    op = formula.op
    parts = operands(formula)
    if op == "BoolV":
        return TRUE if formula.args[0] else FALSE
    if op == "Not":
        return negated(_test(parts[0]))
    if op in ("And", "Or"):
        return predicates.combined(ALL if op == "And" else ANY, map(_test, parts))
    if op == "If":
        return predicates.either(*map(_test, parts))
    if op in ("__eq__", "__ne__"):
        return _equality(*parts) if op == "__eq__" else negated(_equality(*parts))
    if op in _ORDERS:
        left, right = map(_value, parts if op[1:] in ("LT", "GE") else reversed(parts))
        is_less = predicates.less(left, right, parts[0].size(), is_signed=op.startswith("S"))
        return is_less if op.endswith("T") else negated(is_less)
    return _opaque(formula, 1)


def _equality(left: Formula, right: Formula) -> BitVector:
    if isinstance(left, claripy.ast.Bool):
        return predicates.either(_test(left), _test(right), negated(_test(right)))
    return predicates.equal(_value(left), _value(right), left.size())


def _value(formula: Formula) -> BitVector:
    return _test(formula) if isinstance(formula, claripy.ast.Bool) else packed(_bits(formula))


def _bits(formula: Formula) -> list[Bit]:
    op = formula.op
    width = formula.size()
    parts = operands(formula)
    if op == "Extract":
        high, low = formula.args[:2]
        return _bits(parts[0])[low : high + 1]
    if op == "Concat":
        return [bit for part in reversed(parts) for bit in _bits(part)]
    if op in ("ZeroExt", "SignExt"):
        bits = _bits(parts[0])
        return bits + [ZERO if op == "ZeroExt" else bits[-1]] * (width - len(bits))
    if op == "Reverse":
        bits = _bits(parts[0])
        return [bit for low in reversed(range(0, width, 8)) for bit in bits[low : low + 8]]
    if op in _SHIFTS and parts[1].op == "BVV":
        return _shifted(op, _bits(parts[0]), min(parts[1].args[0], width))
    if op in _BITWISE:
        return reduce(partial(terms.bitwise, _BITWISE[op]), map(_bits, parts))
    if op == "__invert__":
        return terms.bitwise("^", _bits(parts[0]), [ONE] * width)
    if op == "If":
        return _choice(_test(parts[0]), _bits(parts[1]), _bits(parts[2]))
    return bits_of(_computed(formula, parts), width)


def _shifted(op: str, bits: list[Bit], distance: int) -> list[Bit]:
    if op == "__lshift__":
        return ([ZERO] * distance + bits)[: len(bits)]
    return bits[distance:] + [ZERO if op == "LShR" else bits[-1]] * distance


def _choice(test: BitVector, if_so: list[Bit], if_not: list[Bit]) -> list[Bit]:
    """`a ? x : y` and `!a ? y : x` are the same."""
    if test in (TRUE, FALSE):
        return if_so if test == TRUE else if_not
    if packed(if_so) < packed(if_not):
        return terms.chosen(negated(test), if_not, if_so)
    return terms.chosen(test, if_so, if_not)


def _computed(formula: Formula, parts: list[Formula]) -> BitVector:
    op = formula.op
    width = formula.size()
    if op == "BVS":
        return BitVector(terms.UNKNOWN, width, name=formula.args[0])
    if op == "BVV":
        return terms.number(formula.args[0])
    if op == "FPV":
        return BitVector("float", width, name=repr(formula.args[0]))
    if op in ("__add__", "__sub__", "__neg__"):
        first_sign = -1 if op == "__neg__" else 1
        other_sign = -1 if op == "__sub__" else 1
        first, *rest = map(_value, parts)
        return terms.summed([(first, first_sign), *((other, other_sign) for other in rest)], 0, width)
    if op == "__mul__":
        return _product([_value(part) for part in parts], width)
    return _opaque(formula, width)


def _product(factors: list[BitVector], width: int) -> BitVector:
    scale = 1
    for factor in factors:
        scale *= factor.numbers[0] if factor.op == terms.NUMBER else 1
    unknown = sorted(factor for factor in factors if factor.op != terms.NUMBER)
    if not unknown:
        return terms.number(scale & terms.ones(width))
    product = unknown[0] if len(unknown) == 1 else BitVector("__mul__", width, tuple(unknown))
    if scale.bit_count() == 1:
        return packed(_shifted("__lshift__", bits_of(product, width), scale.bit_length() - 1))
    return terms.summed([(product, scale)], 0, width)


def _opaque(formula: Formula, width: int) -> BitVector:
    return BitVector(_FLOAT_NAMES.get(formula.op, formula.op), width, tuple(map(_value, operands(formula))))
