"""Conditions as comparisons. No flags are kept: an instruction that sets them works out what will be asked of them.

cmp  w0, #5             hi = w0 > 5
ccmp w1, #0, #4, hi     ne = hi && w1 != 0
b.ne there              if (ne) goto there
"""

from collections.abc import Iterator

from anefw.arm64 import Flow, Instruction
from anefw_symbolic.listing.lifting.ail import CONDITIONS, EARLIER, Ail, Expression, Statement
from anefw_symbolic.listing.recovery.operands import ZERO, Operand, operands_of
from anefw_symbolic.listing.recovery.routine import Kind, Step

_CODES = ("eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al", "nv")
"""Each odd one is the opposite of the one before it."""

_SUBTRACTIONS = ("cmp", "subs", "negs", "ccmp")
_ADDITIONS = ("cmn", "adds", "ccmn")
_LOGIC = ("tst", "ands", "bics")
_WITH_CARRY = ("adc", "adcs", "sbc", "sbcs", "ngc", "ngcs")
_FLOAT = ("fcmp", "fcmpe", "fccmp", "fccmpe")
_SETTERS = (*_SUBTRACTIONS, *_ADDITIONS, *_LOGIC, *_FLOAT, "adcs", "sbcs", "ngcs")
_CHAINED = ("ccmp", "ccmn", "fccmp", "fccmpe")
_SELECTS = ("csel", "fcsel", "csinc", "csinv", "csneg", "cset", "csetm", "cinc", "cinv", "cneg")
_UNSIGNED = {"eq": "EQ", "ne": "NE", "hs": "GE", "lo": "LT", "hi": "GT", "ls": "LE"}
_SIGNED = {"ge": "GE", "lt": "LT", "gt": "GT", "le": "LE"}
_SIGN = {"mi": "LT", "pl": "GE"}
_FLOAT_TESTS = {
    "eq": "equal",
    "mi": "less",
    "gt": "greater",
    "ge": "greaterequal",
    "ls": "lessequal",
    "vs": "unordered",
}
_FLOAT_TESTS["lo"] = "less"


def tested(instruction: Instruction) -> str | None:
    """The condition that it reads from the flags."""
    name = instruction.mnemonic
    if name in _WITH_CARRY:
        return "hs"
    if name in _SELECTS or name in _CHAINED:
        return instruction.operands.rpartition(" ")[2]
    return name.partition(".")[2] or None


def is_conditional(instruction: Instruction) -> bool:
    """Whether `conditional` stands for it, in place of VEX."""
    return instruction.flow is Flow.NEXT and (tested(instruction) is not None or instruction.mnemonic in _FLOAT)


def holds(ail: Ail, code: str) -> Expression:
    return ail.number(1, 1) if code in ("al", "nv") else ail.get(Operand(CONDITIONS + _CODES.index(code), 1))


def branch_condition(ail: Ail, instruction: Instruction) -> Expression:
    if code := tested(instruction):
        return holds(ail, code)
    value = ail.get(operands_of(instruction).reads[0])
    is_zero = instruction.mnemonic in ("cbz", "tbz")
    if instruction.mnemonic.startswith("tb"):
        if instruction.immediate == value.bits - 1:
            return ail.binary("CmpGE" if is_zero else "CmpLT", value, 0, signed=True)
        value = ail.binary("And", value, 1 << instruction.immediate)
    return ail.binary("CmpEQ" if is_zero else "CmpNE", value, 0)


def after_arithmetic(ail: Ail, step: Step) -> Iterator[Statement]:
    """What follows VEX's statements for an instruction. VEX keeps the operands of one that sets flags."""
    if step.instruction.mnemonic in _SETTERS:
        bits = 32 if step.instruction.operands.startswith("w") else 64
        for code in _asked(step):
            left, right = (ail.resized(ail.named(name), bits) for name in ("cc_dep1", "cc_dep2"))
            yield ail.put(
                CONDITIONS + _CODES.index(code), _comparison(ail, step.instruction.mnemonic, code, left, right)
            )


def conditional(ail: Ail, step: Step) -> Iterator[Statement]:
    instruction = step.instruction
    name = instruction.mnemonic
    code = tested(instruction)
    if code:
        yield ail.put(EARLIER, holds(ail, code))
    if name in _SETTERS:
        for asked in _asked(step):
            yield ail.put(CONDITIONS + _CODES.index(asked), _flag(ail, instruction, asked))
    for result in step.operands.writes:
        if result.number != ZERO:
            value = _selected(ail, instruction) if name in _SELECTS else _with_carry(ail, instruction)
            yield ail.put(result.number, value)


def _asked(setter: Step) -> list[str]:
    codes = set()
    seen = set()
    pending = list(setter.successors)
    while pending:
        step = pending.pop()
        if step not in seen:
            seen.add(step)
            codes.add(tested(step.instruction))
            if step.instruction.mnemonic not in _SETTERS and step.kind is not Kind.CALL:
                pending += step.successors
    return [code for code in _CODES if code in codes]


def _earlier(ail: Ail) -> Expression:
    return ail.get(Operand(EARLIER, 1))


def _flag(ail: Ail, instruction: Instruction, code: str) -> Expression:
    name = instruction.mnemonic
    left, *rest = map(ail.get, operands_of(instruction).reads)
    if name in _WITH_CARRY:
        return ail.resized(ail.pure(f"{name}_{code}", [left, *rest, ail.resized(_earlier(ail), 32)], 32), 1)
    right = rest[0] if rest else ail.number(0 if name in _FLOAT else instruction.immediate, left.bits)
    comparison = _comparison(ail, name, code, left, right)
    if name not in _CHAINED:
        return comparison
    flags = int(instruction.operands.split(", ")[2].lstrip("#"), 0)
    if _holds_for(code, flags):
        return ail.binary("LogicalOr", ail.unary("Not", _earlier(ail)), comparison)
    return ail.binary("LogicalAnd", _earlier(ail), comparison)


def _holds_for(code: str, flags: int) -> bool:
    n, z, c, v = (bool(flags >> bit & 1) for bit in (3, 2, 1, 0))
    pair, is_opposite = divmod(_CODES.index(code), 2)
    return (z, c, n, v, c and not z, n == v, n == v and not z, True)[pair] != bool(is_opposite)


def _comparison(ail: Ail, name: str, code: str, left: Expression, right: Expression) -> Expression:
    if name in _FLOAT:
        test = _FLOAT_TESTS.get(code) or _FLOAT_TESTS.get(_CODES[_CODES.index(code) ^ 1], code)
        return ail.binary("CmpNE" if code in _FLOAT_TESTS else "CmpEQ", ail.pure(f"is{test}", [left, right], 32), 0)
    if code in _SIGN:
        result = left if name in _LOGIC else ail.binary("Sub" if name in _SUBTRACTIONS else "Add", left, right)
        return ail.binary(f"Cmp{_SIGN[code]}", result, 0, signed=True)
    if name in _ADDITIONS and code in ("hs", "lo"):  # The carry of a sum.
        return ail.binary("CmpGT" if code == "hs" else "CmpLE", left, ail.unary("BitwiseNeg", right))
    if name in _ADDITIONS and code not in ("vs", "vc"):
        right = ail.binary("Sub", ail.number(0, right.bits), right)
    if code in _SIGNED or code in ("eq", "ne") or (code in _UNSIGNED and name not in _LOGIC):
        return ail.binary(f"Cmp{(_UNSIGNED | _SIGNED)[code]}", left, right, signed=code in _SIGNED)
    return ail.binary("CmpNE", ail.pure(f"{name}_{code}", [left, right], 32), 0)


def _selected(ail: Ail, instruction: Instruction) -> Expression:
    name = instruction.mnemonic
    operands = operands_of(instruction)
    bits = operands.writes[0].bits
    if name == "cset":
        return ail.resized(_earlier(ail), bits)
    if name == "csetm":
        return ail.choice(_earlier(ail), ail.number(-1, bits), ail.number(0, bits))
    plain, changed = ail.get(operands.reads[0]), ail.get(operands.reads[-1])
    if name.endswith("inc"):
        changed = ail.binary("Add", changed, 1)
    elif name.endswith(("inv", "neg")):
        changed = ail.unary("BitwiseNeg" if name.endswith("inv") else "Neg", changed)
    # The aliases with one source name the condition under which it is changed.
    choices = (changed, plain) if len(operands.reads) == 1 else (plain, changed)
    return ail.choice(_earlier(ail), *choices)


def _with_carry(ail: Ail, instruction: Instruction) -> Expression:
    *first, right = map(ail.get, operands_of(instruction).reads)
    left = first[0] if first else ail.number(0, right.bits)
    if instruction.mnemonic.startswith("adc"):
        return ail.binary("Add", ail.binary("Add", left, right), ail.resized(_earlier(ail), right.bits))
    borrow = ail.resized(ail.unary("Not", _earlier(ail)), right.bits)
    return ail.binary("Sub", ail.binary("Sub", left, right), borrow)
