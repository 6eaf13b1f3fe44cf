"""Write a condition as C.

A compiler turns `q >= 1 && q <= 5` into `q - 1 <= 4`. So a condition on a few unknowns is worded from the values that
satisfy it. Other conditions, and those that are too hard for the solver, are worded from their formula.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from anefw_symbolic.solver.formulas import (
    Formula,
    TooHard,
    can_hold,
    claripy,
    greatest,
    known,
    least,
    solutions,
    substituted,
)

_LONGEST = 400
_DEEPEST = 12
_MOST_BOUNDED = 3
_LARGEST_DECIMAL = 255
_OPERATORS = {
    "__add__": "+",
    "__sub__": "-",
    "__mul__": "*",
    "__floordiv__": "/",
    "SDiv": "/",
    "__mod__": "%",
    "SMod": "%",
    "__and__": "&",
    "__or__": "|",
    "__xor__": "^",
    "__lshift__": "<<",
    "__rshift__": ">>",
    "LShR": ">>",
    "__eq__": "==",
    "__ne__": "!=",
    "And": "&&",
    "Or": "||",
    "ULT": "<",
    "ULE": "<=",
    "UGT": ">",
    "UGE": ">=",
    "SLT": "<",
    "SLE": "<=",
    "SGT": ">",
    "SGE": ">=",
}
_COMMUTATIVE = {"And", "Or", "__add__", "__mul__", "__and__", "__or__", "__xor__"}
_PREFIXES = {"Not": "!", "__invert__": "~", "__neg__": "-"}
_WRAPPING = {
    "__add__",
    "__sub__",
    "__mul__",
    "__lshift__",
    "__rshift__",
    "__invert__",
    "__neg__",
    "SDiv",
    "SMod",
    "SignExt",
}
_C_WIDTHS = (8, 16, 32, 64)


def worded(alternatives: Sequence[Formula], symbols: Mapping[str, Formula], names: Mapping[str, str]) -> str:
    texts = sorted({_condition(one, symbols, names) for one in alternatives})
    text = " || ".join(f"({text})" if len(texts) > 1 and " && " in text else text for text in texts)
    return text if len(text) <= _LONGEST else text[:_LONGEST] + " ..."


def used_part(condition: Formula, symbol: Formula) -> Formula:
    """The low half of a 64-bit unknown, if the condition does not depend on the rest."""
    return symbol[31:0] if symbol.size() == 64 and not _depends(condition, symbol, 0xFFFFFFFF << 32) else symbol


def _condition(condition: Formula, symbols: Mapping[str, Formula], names: Mapping[str, str]) -> str:
    variables = sorted(condition.variables)
    with suppress(TooHard):
        if len(variables) <= _MOST_BOUNDED:
            values = {names[name]: used_part(condition, symbols[name]) for name in variables}
            if text := _by_range(condition, values):
                return text
        if len(variables) == 1 and (text := _by_mask(condition, symbols[variables[0]], names[variables[0]])):
            return text
    texts = (_unwrapped(_expression(form, names, _DEEPEST)) for form in (claripy.simplify(condition), condition))
    return min(texts, key=lambda text: ("..." in text, len(text)))


def _by_range(condition: Formula, values: Mapping[str, Formula]) -> str | None:
    """If it holds exactly while each value is within bounds, or exactly while not all are."""
    sides = [(True, condition), (False, claripy.Not(condition))]
    for holds, formula in sorted(sides, key=lambda side: len(solutions(claripy.Concat(*values.values()), side[1:], 2))):
        bounds = {name: (least(value, [formula]), greatest(value, [formula])) for name, value in values.items()}
        within = [claripy.ULE(values[name] - low, high - low) for name, (low, high) in bounds.items()]
        if not can_hold(claripy.And(*within, claripy.Not(formula))):
            tests = (test for name in values for test in _tests(name, *bounds[name], values[name].size(), holds))
            return (" && " if holds else " || ").join(tests)
    return None


def _tests(name: str, low: int, high: int, bits: int, is_within: bool) -> Iterator[str]:
    equal, above, below = ("==", ">=", "<=") if is_within else ("!=", "<", ">")
    if low == high:
        yield f"{name} {equal} {_number(low)}"
        return
    if low:
        yield f"{name} {above} {_number(low)}"
    if high != (1 << bits) - 1:
        yield f"{name} {below} {_number(high)}"


def _by_mask(condition: Formula, symbol: Formula, name: str) -> str | None:
    mask = sum(1 << bit for bit in range(symbol.size()) if _depends(condition, symbol, 1 << bit))
    for sign, formula in (("==", condition), ("!=", claripy.Not(condition))):
        if len(found := solutions(symbol & mask, [formula], 2)) == 1:
            return f"({name} & {mask:#x}) {sign} {_number(found[0])}"
    return None


def _depends(condition: Formula, symbol: Formula, mask: int) -> bool:
    cleared = substituted(condition, [(symbol, symbol & (~mask % (1 << symbol.size())))])
    return can_hold(
        claripy.Or(claripy.And(condition, claripy.Not(cleared)), claripy.And(cleared, claripy.Not(condition)))
    )


def _number(value: int) -> str:
    return str(value) if value <= _LARGEST_DECIMAL else hex(value)


def _expression(formula: Formula, names: Mapping[str, str], depth: int) -> str:
    """In brackets, unless it is a name or a number. It holds for unsigned operands of 64 bits."""
    op, arguments = formula.op, formula.args
    if op == "BVS":
        return names[arguments[0]]
    if not formula.symbolic:
        return _number(known(formula) or 0) if op != "BoolV" else str(int(formula.is_true()))
    if not depth:
        return "..."
    parts = [_expression(part, names, depth - 1) for part in arguments if hasattr(part, "op")]
    if op in _COMMUTATIVE:  # The solver's order differs from run to run, and `diff` compares these texts.
        parts.sort(key=lambda part: (part[0].isdigit(), part))
    if op in _OPERATORS:
        signed = len(parts) if op.startswith("S") else int(op == "__rshift__")
        parts[:signed] = (_signed(part, arguments[0].size()) for part in parts[:signed])
        return _wrapped(formula, "(" + f" {_OPERATORS[op]} ".join(parts) + ")")
    if op in _PREFIXES:
        return _wrapped(formula, _PREFIXES[op] + parts[0])
    if op == "If":
        return "({} ? {} : {})".format(*parts)
    if op == "Extract":
        high, low = arguments[:2]
        return f"({parts[0]}{f' >> {low}' if low else ''} & {(1 << high - low + 1) - 1:#x})"
    if op == "Concat":
        shifts = [sum(later.size() for later in arguments[n + 1 :]) for n in range(len(parts))]
        pieces = [
            f"{part} << {shift}" if shift else part for part, shift in zip(parts, shifts, strict=True) if part != "0"
        ]
        return pieces[0] if pieces == parts[-1:] else f"({' | '.join(pieces)})"
    if op == "SignExt":
        return _wrapped(formula, _signed(parts[0], arguments[1].size()))
    return parts[0] if op == "ZeroExt" else f"{op}({', '.join(parts)})"


def _signed(text: str, bits: int) -> str:
    if text.isdecimal() and int(text) < 1 << bits - 1:
        return text
    return f"(s{bits}){text}" if bits in _C_WIDTHS else f"((s64)({text} << {64 - bits}) >> {64 - bits})"


def _wrapped(formula: Formula, text: str) -> str:
    """Cut a result to its width, if it can pass it. The solver's sums have widths that C lacks, such as 3 bits."""
    if formula.op not in _WRAPPING or (bits := formula.size()) >= 64:
        return text
    return f"(u{bits}){text}" if bits in _C_WIDTHS else f"({text} & {(1 << bits) - 1:#x})"


def _unwrapped(text: str) -> str:
    depth = 0
    for letter in text[:-1]:
        depth += (letter == "(") - (letter == ")")
        if not depth:
            return text
    return text[1:-1]
