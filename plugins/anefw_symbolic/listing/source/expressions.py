"""Expressions as C. All values are unsigned, and sums count bytes. A cast stands wherever C would do otherwise."""

from collections.abc import Callable, Container
from typing import NamedTuple

from anefw_symbolic.listing.source.names import CNames, field_name, integer_type
from anefw_symbolic.listing.source.tree import COMPARISONS, Node, offset_from, signed

_ATOM, UNARY, _CHOICE = 15, 14, 3
_PRECEDENCE = {"*": 13, "/": 13, "%": 13, "+": 12, "-": 12, "<<": 11, ">>": 11, "<": 10, "<=": 10, ">": 10, ">=": 10}
_PRECEDENCE |= {"==": 9, "!=": 9, "&": 8, "^": 7, "|": 6, "&&": 5, "||": 4}
_SHIFTS = ("<<", ">>")
_BITWISE = ("&", "|", "^", *_SHIFTS)
_OVERFLOWS = ("+", "-", "*", "<<")
_INT = 32
_LARGEST_DECIMAL = 255
_LARGEST_ERROR = 4095
_LARGEST_FIELD = 1 << 24


class Text(NamedTuple):
    text: str
    precedence: int = _ATOM
    bits: int = 64
    """Of its type in C. Below 32, C computes with it as an `int`."""
    is_signed: bool = False
    """Whether C may take it for a negative number."""

    def within(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"

    def cast(self, bits: int, *, is_signed: bool = False) -> "Text":
        return Text(f"({integer_type(bits, is_signed=is_signed)}){self.within(UNARY)}", UNARY, bits, is_signed)


def literal(value: int, bits: int, *, is_mask: bool = False) -> Text:
    if bits >= _INT and -_LARGEST_ERROR <= signed(value, bits) < 0:
        text = f"~{(1 << bits) - 1 - value:#x}" if is_mask else str(signed(value, bits))
        return Text(text, UNARY, _INT, is_signed=True)
    is_decimal = value <= (9 if is_mask else _LARGEST_DECIMAL) or (not is_mask and value % 100 == 0 and value % 256)
    # C gives a number the first type that holds it, and only one that fills its type makes that unsigned.
    return Text(str(value) if is_decimal and value < 1 << 31 else hex(value), _ATOM, max(value.bit_length(), 1))


class Expressions:
    """`pointers` are the variables that are used as such. `callee` names a call's function, if that is known."""

    def __init__(self, names: CNames, pointers: Container[int], callee: Callable[[Node], str | None]) -> None:
        self._names, self._pointers, self._callee = names, pointers, callee

    def text(self, node: Node) -> Text:
        match node.op:
            case "number":
                is_address = node.bits == 64 and node.value in self._names.addresses
                return _address(self._names.address(node.value)) if is_address else literal(node.value, node.bits)
            case "stack":
                return _address(f"&{self._names.on_stack(node.value)}")
            case "variable":
                parameter = self._names.parameters.get(node.value)
                return Text(self._names.variable(node), _ATOM, node.bits, bool(parameter and parameter.is_signed))
            case "load":
                return self.place(node.args[0], node.bits)
            case "call" | "intrinsic" | "pure":
                return self._call(node)
            case "zero_extend":
                return self._exact(node.args[0])
            case "sign_extend":
                return self._signed(node.args[0]).cast(node.bits, is_signed=True)
            case "truncate":
                inner = self.text(node.args[0])
                return Text(f"{inner.within(UNARY)} & 1", _PRECEDENCE["&"]) if node.bits == 1 else inner.cast(node.bits)
            case "&&" | "||":
                return self._logical(node)
            case "choice":
                return self._choice(node)
            case "!":
                return Text(f"!{self.text(node.args[0]).within(UNARY)}", UNARY, 1)
            case "~" | "negate":
                inner = self._widened(self.text(node.args[0]), node.bits)
                text = f"{'~' if node.op == '~' else '-'}{inner.within(_ATOM if inner.text[0] == '-' else UNARY)}"
                return _wrapped(
                    Text(text, UNARY, inner.bits, inner.is_signed or node.args[0].op == "zero_extend"), node.bits
                )
        return self._comparison(node) if node.op in COMPARISONS else self._binary(node)

    def condition(self, node: Node) -> Text:
        """Where only its truth counts."""
        if node.op in ("==", "!=") and node.args[1].op == "number" and node.args[1].value == 0:
            inner = self.text(node.args[0])
            return inner if node.op == "!=" else Text(f"!{inner.within(UNARY)}", UNARY, 1)
        return self.text(node)

    def value(self, node: Node) -> str:
        """What is assigned, passed or returned. A pointer plus a constant is the address of a field."""
        base, offset = offset_from(node)
        is_pointer = base.op == "variable" and base.value in self._pointers
        if is_pointer and node.bits == 64 and 0 < offset < _LARGEST_FIELD and offset not in self._names.addresses:
            return f"&{self.text(base).text}->{self._field(base, offset, None)}"
        return self.text(node).text

    def place(self, address: Node, bits: int) -> Text:
        base, offset = offset_from(address)
        if address.op == "stack":
            return Text(self._names.on_stack(address.value, bits), _ATOM, bits)
        if address.op == "number" and address.value in self._names.addresses:
            return Text(self._names.in_image(address.value, bits), _ATOM, bits)
        if offset and offset % (1 << 64) in self._names.addresses:  # It is a table, and the rest is the index.
            base, offset = address, 0
        if not offset and (element := self._element(base, bits)):
            return element
        if 0 <= offset < _LARGEST_FIELD and base.op != "number" and (offset or base.op != "+"):
            return Text(f"{self.text(base).within(_ATOM)}->{self._field(base, offset, bits)}", _ATOM, bits)
        return Text(f"*({integer_type(bits)} *){self.text(address).within(UNARY)}", UNARY, bits)

    def _choice(self, node: Node) -> Text:
        sides = [self.text(side) for side in node.args[1:]]
        is_signed = any(side.is_signed for side in sides)
        if is_signed and max(side.bits for side in sides) <= _INT < node.bits:
            sides = [side if side.is_signed or side.text.isdigit() else side.cast(node.bits) for side in sides]
        test, first, second = (part.within(_CHOICE + 1) for part in (self.condition(node.args[0]), *sides))
        return Text(f"{test} ? {first} : {second}", _CHOICE, max(side.bits for side in sides), is_signed)

    def _element(self, address: Node, bits: int) -> Text | None:
        if address.op != "+":
            return None
        for start, scaled in (address.args, address.args[::-1]):
            if scaled.op == "<<" and scaled.args[1].op == "number" and 8 << scaled.args[1].value == bits:
                array = f"(({integer_type(bits)} *){self.text(start).within(UNARY)})"
                return Text(f"{array}[{self.text(scaled.args[0]).text}]", _ATOM, bits)
        return None

    def _field(self, base: Node, offset: int, bits: int | None) -> str:
        parameter = self._names.parameters.get(base.value) if base.op == "variable" else None
        known = parameter.fields.items() if parameter else ()
        names = (name for (at, width), name in known if at == offset and bits in (None, width))
        return next(names, None) or field_name(offset, bits)

    def _call(self, node: Node) -> Text:
        arguments = node.args
        name = self._callee(node) if node.op == "call" else node.name
        if name is None:
            name = f"(*{self.text(arguments[0]).within(UNARY)})"
            arguments = arguments[1:]
        return Text(f"{name}({', '.join(map(self.value, arguments))})", _ATOM, node.bits)

    def _unsigned(self, node: Node) -> Text:
        text = self.text(node)
        if text.is_signed and node.op == "number":
            return Text(hex(node.value), _ATOM, node.bits)
        return text.cast(node.bits) if text.is_signed else text

    def _exact(self, node: Node) -> Text:
        """Where the high bits would matter. A callee may return more bits than its caller reads."""
        text = self._unsigned(node)
        return text.cast(node.bits) if node.op == "call" and node.bits < 64 else text

    def _signed(self, node: Node) -> Text:
        if node.op == "number" and abs(value := signed(node.value, node.bits)) < 1 << 31:
            return Text(f"{'-' if value < 0 else ''}{literal(abs(value), 64).text}", UNARY, _INT, is_signed=True)
        if node.bits == 1:
            return Text(f"-{self.text(node).within(_ATOM)}", UNARY, _INT, is_signed=True)
        text = self.text(node.args[0]) if node.op == "truncate" else self.text(node)
        is_right = node.op in ("sign_extend", "variable", "s>>", "s/") and text.is_signed and text.bits == node.bits
        return text if is_right else text.cast(node.bits, is_signed=True)

    def _widened(self, text: Text, bits: int) -> Text:
        return text.cast(bits) if max(text.bits, _INT) < bits else text

    def _comparison(self, node: Node) -> Text:
        op = node.op.removeprefix("s")
        if op != node.op:
            left, right = map(self._signed, node.args)
        elif op in ("==", "!="):
            left, right = map(self._unsigned, node.args)
        else:
            left, right = map(self._exact, node.args)
        if op in ("==", "!=") and node.args[1].op == "number" and left.bits == node.args[0].bits:
            right = self.text(node.args[1])
        return Text(f"{left.within(_PRECEDENCE['<<'])} {op} {right.within(_PRECEDENCE['<<'])}", _PRECEDENCE[op], 1)

    def _logical(self, node: Node) -> Text:
        precedence = _PRECEDENCE[node.op]
        sides = (
            self.condition(one).within(precedence if one.op == node.op else _PRECEDENCE["=="]) for one in node.args
        )
        return Text(f" {node.op} ".join(sides), precedence, 1)

    def _binary(self, node: Node) -> Text:
        op, left, right = self._operands(node)
        # A shift has the type of its left side alone.
        typed = [left] if op in _SHIFTS else [left, right]
        has_sign = any(side.is_signed for side in typed)
        if max(_INT, *(side.bits for side in typed)) < node.bits and (op in (*_OVERFLOWS, ">>") or has_sign):
            left = typed[0] = left.cast(node.bits, is_signed=node.op.startswith("s"))
        bits = max(side.bits for side in typed)
        is_unsigned = any(side.bits == bits >= _INT and not side.is_signed for side in typed)
        precedence = _PRECEDENCE[op]
        # Brackets that C does not need still help where bitwise operators meet others.
        least = UNARY if op in _BITWISE else precedence
        first = left.within(precedence if node.args[0].op == op else least)
        text = f"{first} {op} {right.within(max(least, precedence + 1))}"
        result = Text(text, precedence, bits, not is_unsigned and (has_sign or op in _OVERFLOWS))
        return _wrapped(result, node.bits) if op in _OVERFLOWS else result

    def _operands(self, node: Node) -> tuple[str, Text, Text]:
        """With C's operator. To add a negative number is to subtract."""
        op = node.op.removeprefix("s")
        first, second = node.args
        if op != node.op:
            operand = self._signed
        elif op in (">>", "/", "%"):
            operand = self._exact
        else:
            operand = self.text
        if op in _SHIFTS:
            return op, operand(first), self._unsigned(second)
        if second.op == "number" and second.value not in self._names.addresses:
            if op in _BITWISE:
                return op, operand(first), literal(second.value, node.bits, is_mask=True)
            if op == "+" and second.value > 1 << node.bits - 1:
                return "-", operand(first), literal((1 << node.bits) - second.value, node.bits)
        return op, operand(first), operand(second)


def _address(text: str) -> Text:
    return Text(text, UNARY if text.startswith("&") else _ATOM)


def _wrapped(text: Text, bits: int) -> Text:
    """C computes in `int` at least."""
    return text.cast(bits) if bits < _INT else text._replace(bits=max(text.bits, _INT))
