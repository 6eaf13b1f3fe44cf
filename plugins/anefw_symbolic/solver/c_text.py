"""Write a normal form as C. The text holds for unknowns that are unsigned and 64 bits wide."""

from collections.abc import Iterator, Mapping

from anefw_symbolic.solver import terms
from anefw_symbolic.solver.predicates import ALL, ANY, LOW_HALF, NOT, WITHIN, Edges, complement, step_of
from anefw_symbolic.solver.terms import BitVector, ones

_LARGEST_DECIMAL = 255
_C_WIDTHS = (8, 16, 32, 64)
_OPERATORS = {
    "__mul__": "*",
    "__floordiv__": "/",
    "SDiv": "/",
    "__mod__": "%",
    "SMod": "%",
    "__lshift__": "<<",
    "__rshift__": ">>",
    "LShR": ">>",
}
_SIGNED_OPERANDS = {"SDiv": 2, "SMod": 2, "__rshift__": 1}
_WRAPPING = ("__mul__", "__lshift__", *_SIGNED_OPERANDS)
_COMPARISONS = ("==", "!=", "<", "<=")


def c_text(test: BitVector, names: Mapping[str, str]) -> str:
    return _Writer(names).test(test)[1]


class _Writer:
    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names

    def test(self, test: BitVector) -> tuple[str | None, str]:
        """The operator that joins its parts, if it has several, and its text."""
        if test.op in (ALL, ANY):
            parts = sorted((self.test(part) for part in test.operands), key=lambda part: part[1])
            return _joined(test.op, parts)
        if test.op == WITHIN:
            return self._within(test.operands[0], test.numbers)
        if test.op in _COMPARISONS:
            sides = [self._value(side) for side in test.operands]
            if test.numbers:
                sides = [_signed(side, test.numbers[0]) for side in sides]
            return None, f" {test.op} ".join(sorted(sides) if test.op in ("==", "!=") else sides)
        return None, self._value(test)

    def _within(self, term: BitVector, edges: Edges) -> tuple[str | None, str]:
        """Bounds always include their ends: `>= 12`, and never `> 11`."""
        text = self._compared(term)
        step = step_of(term)
        top = term.numbers[0] if term.op == terms.MASKED else ones(term.width)
        passing = list(_spans(edges, top, step))
        failing = list(_spans(complement(edges), top, step))
        if _are_single_values(failing) and not _are_single_values(passing):
            return _joined(ALL, [(None, f"{text} != {_number(low)}") for low, _ in failing])
        if len(passing) == 2 and len(failing) == 1 and top == ones(term.width) and term.width in _C_WIDTHS:
            low, high = failing[0]
            if high == top // 2:
                return None, f"{_signed(text, term.width)} <= {_number(low - 1)}"
            if low == top // 2 + 1:
                return None, f"{_signed(text, term.width)} >= -{_number(top - high)}"
        return _joined(ANY, [_bounds(text, low, high, top) for low, high in passing])

    def _compared(self, term: BitVector) -> str:
        """An unknown of 64 bits is taken for an `int` where a number is compared with only its low half."""
        is_low_half = term.op == terms.MASKED and term.numbers == (LOW_HALF, 0)
        return self._value(term.operands[0] if is_low_half and term.operands[0].op == terms.UNKNOWN else term)

    def _value(self, term: BitVector) -> str:
        """In brackets, unless it is a name, a number or a cast."""
        op = term.op
        if op == terms.UNKNOWN:
            return self._names.get(term.name, term.name)
        if op == terms.NUMBER:
            return _number(term.numbers[0])
        if op in (ALL, ANY, WITHIN, *_COMPARISONS):
            return f"({self.test(term)[1]})"
        parts = [self._value(operand) for operand in term.operands]
        if op == terms.MASKED:
            return _masked(parts[0], term.operands[0].width, *term.numbers)
        if op == terms.SUM:
            return _wrapped(_sum(parts, term), term.width)
        if op == terms.EXTENDED:
            return _wrapped(_signed(parts[0], term.numbers[0]), term.width, is_signed=True)
        if op == terms.CHOICE:
            return "({} ? {} : {})".format(*parts)
        if op == NOT:
            return f"!{parts[0]}"
        if op in (terms.JOINED, *terms.BITWISE):
            parts.sort(key=lambda part: (part[0].isdigit(), part))
            return "(" + (" | " if op == terms.JOINED else f" {op} ").join(parts) + ")"
        if op in _OPERATORS:
            return _operation(term, parts)
        return term.name or f"{op}({', '.join(parts)})"


def _joined(op: str, parts: list[tuple[str | None, str]]) -> tuple[str | None, str]:
    if len(parts) == 1:
        return parts[0]
    return op, f" {op} ".join(text if own in (None, op) else f"({text})" for own, text in parts)


def _spans(edges: Edges, top: int, step: int) -> Iterator[tuple[int, int]]:
    for low, end in zip(edges[::2], [*edges[1::2], top + step], strict=False):
        if low <= top:
            yield low, end - step


def _are_single_values(spans: list[tuple[int, int]]) -> bool:
    return all(low == high for low, high in spans)


def _bounds(text: str, low: int, high: int, top: int) -> tuple[str | None, str]:
    if low == high:
        return None, f"{text} == {_number(low)}"
    bounds: list[tuple[str | None, str]] = []
    if low > 0:
        bounds.append((None, f"{text} >= {_number(low)}"))
    if high < top:
        bounds.append((None, f"{text} <= {_number(high)}"))
    return _joined(ALL, bounds)


def _masked(text: str, width: int, mask: int, shift: int) -> str:
    if shift < 0:
        shifted = f"{text} >> {-shift}"
        return f"({shifted})" if mask >> -shift == ones(width + shift) else f"({shifted} & {mask >> -shift:#x})"
    if mask != ones(width):
        text = f"({text} & {mask:#x})"
    return f"({_widened(text)} << {shift})" if shift else text


def _sum(parts: list[str], term: BitVector) -> str:
    """What is added comes first, and the constant last. A number in the upper half counts as negative."""
    *factors, constant = (n - (1 << term.width) if n > 1 << term.width - 1 else n for n in term.numbers)
    addends = []
    for part, factor in zip(parts, factors, strict=True):
        part = _widened(part) if term.width > 32 else part
        addends.append(("-" if factor < 0 else "+", part if abs(factor) == 1 else f"{part} * {_number(abs(factor))}"))
    addends.sort()
    if constant:
        addends.append(("-" if constant < 0 else "+", _number(abs(constant))))
    total = " ".join(f"{sign} {text}" for sign, text in addends)
    return f"({total[2:]})" if total.startswith("+") else f"(0 {total})"


def _operation(term: BitVector, parts: list[str]) -> str:
    signed = _SIGNED_OPERANDS.get(term.op, 0)
    parts = [_signed(part, term.width) for part in parts[:signed]] + parts[signed:]
    if term.op == "__mul__":
        parts.sort()
    if term.width > 32 and not signed:
        parts[0] = _widened(parts[0])
    text = "(" + f" {_OPERATORS[term.op]} ".join(parts) + ")"
    return _wrapped(text, term.width, is_signed=bool(signed)) if term.op in _WRAPPING else text


def _number(value: int) -> str:
    return str(value) if value <= _LARGEST_DECIMAL else hex(value)


def _widened(text: str) -> str:
    """C would compute with a narrow cast or a small number in 32 bits."""
    return f"(u64){text}" if text.startswith(("(u8)", "(u16)", "(u32)")) or text[0].isdigit() else text


def _signed(text: str, bits: int) -> str:
    if text.isdecimal() and int(text) < 1 << bits - 1:
        return text
    if bits in _C_WIDTHS:
        return f"(s{bits}){text.removeprefix(f'(u{bits})')}"
    return f"((s64)({_widened(text)} << {64 - bits}) >> {64 - bits})"


def _wrapped(text: str, bits: int, *, is_signed: bool = False) -> str:
    """Cut a result to its width. Some have widths that C lacks, such as 3 bits."""
    if bits > 64 or (bits == 64 and not is_signed):
        return text
    return f"(u{bits}){text}" if bits in _C_WIDTHS else f"({text} & {ones(bits):#x})"
