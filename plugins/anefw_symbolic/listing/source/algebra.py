"""Build expressions in their simplest form. Every rule keeps the value, for all inputs."""

import operator
from collections.abc import Callable

from anefw_symbolic.listing.source.tree import COMPARISONS, Node, negated, number, signed

_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_COMMUTATIVE = ("+", "*", "&", "|", "^", "==", "!=")
_FROM_LOW_BITS = ("+", "-", "*", "&", "|", "^", "~", "negate")
"""The low bits of their results need only those of their operands."""
_FROM_ZEROS = ("&", "|", "^", "==", "!=", "<", "<=", ">", ">=", "choice")
"""They give the same on values that were filled with zeros as on the values themselves."""
_WORD = 32


def evaluated(op: str, left: int, right: int, bits: int) -> int:
    if op.startswith("s"):
        left, right = signed(left, bits), right if op == "s>>" else signed(right, bits)
    return int(_OPERATIONS[op.removeprefix("s")](left, right))


def substituted(node: Node, replacement: Callable[[Node], Node]) -> Node:
    """`replacement` gives what stands for each variable."""
    if node.op == "variable":
        return replacement(node)
    args = tuple(substituted(arg, replacement) for arg in node.args)
    return node if all(map(operator.is_, args, node.args)) else simplest(node._replace(args=args))


def resized(node: Node, bits: int) -> Node:
    """Cut, or filled with zeros."""
    if node.bits == bits:
        return node
    if node.op == "number":
        return number(node.value, bits)
    if node.op == "zero_extend":
        return resized(node.args[0], bits)
    if bits > node.bits:
        return Node("zero_extend", bits, (node,))
    if node.op == "truncate" or (node.op == "sign_extend" and bits <= node.args[0].bits):
        return resized(node.args[0], bits)
    if node.op == "sign_extend":
        return node._replace(bits=bits)
    if bits >= _WORD and node.op in (*_FROM_LOW_BITS, "choice"):
        kept = node.args[: node.op == "choice"]
        return simplest(Node(node.op, bits, (*kept, *(resized(arg, bits) for arg in node.args[len(kept) :]))))
    if bits >= _WORD and node.op == "<<" and node.args[1].op == "number" and node.args[1].value < bits:
        return Node("<<", bits, (resized(node.args[0], bits), node.args[1]))
    return Node("truncate", bits, (node,))


def simplest(node: Node) -> Node:
    """Its operands are in their simplest form already."""
    first = node.args[0] if node.args else node
    match node.op:
        case "truncate" | "zero_extend":
            return resized(first, node.bits)
        case "sign_extend" if first.op == "number":
            return number(signed(first.value, first.bits), node.bits)
        case "sign_extend" if first.op in ("sign_extend", "zero_extend"):
            return first._replace(bits=node.bits)
        case "~" | "negate" if first.op == "number":
            return number(~first.value if node.op == "~" else -first.value, node.bits)
        case "!":
            return number(not first.value, 1) if first.op == "number" else negated(first)
        case "choice":
            return _before_extension(node)
    return _binary(node) if node.op.removeprefix("s") in _OPERATIONS else node


def _binary(node: Node) -> Node:
    op = node.op
    (left, right) = node.args
    if left.op == right.op == "number":
        return number(evaluated(op, left.value, right.value, left.bits), node.bits)
    if left.op == "number" and op in _COMMUTATIVE:
        return _binary(node._replace(args=(right, left)))
    if op == "-" and left == number(0, node.bits):
        return Node("negate", node.bits, (right,))
    return (right.op == "number" and _with_number(node)) or _before_extension(node)


def _with_number(node: Node) -> Node | None:
    op, bits, left, value = node.op, node.bits, node.args[0], node.args[1].value
    ones = (1 << bits) - 1
    inner = left.args[1].value if len(left.args) == 2 and left.args[1].op == "number" else None
    if op == "-":
        return _binary(Node("+", bits, (left, number(-value, bits))))
    if op == "+" and left.op == "stack":
        return left._replace(value=left.value + signed(value, bits))
    if (value == 0 and op in ("+", "|", "^", "<<", ">>", "s>>")) or (op, value) in (("*", 1), ("&", ones)):
        return left
    if op == left.op and op in ("+", "&", "|") and inner is not None:
        return _binary(Node(op, bits, (left.args[0], number(evaluated(op, inner, value, bits), bits))))
    if (op, value) == ("&", (1 << _WORD) - 1):
        return resized(resized(left, _WORD), bits)
    if op in ("s>>", ">>") and left.op == "<<" and inner == value and bits - value in (8, 16, _WORD):
        low = resized(left.args[0], bits - value)
        return simplest(Node("sign_extend" if op == "s>>" else "zero_extend", bits, (low,)))
    if op in COMPARISONS and op.startswith("s") and left.op == "zero_extend" and value >> left.bits - 1 == 0:
        return _binary(node._replace(op=op[1:]))  # Neither side can be negative.
    if op in ("==", "!=") and left.bits == 1:
        return left if (op == "==") == bool(value) else negated(left)
    if op in ("==", "!=") and left.op == "+" and inner is not None:
        return _binary(Node(op, 1, (left.args[0], number(value - inner, left.bits))))
    return None


def _before_extension(node: Node) -> Node:
    *kept, left, right = node.args
    bits = max((side.args[0].bits for side in (left, right) if side.op == "zero_extend"), default=0)
    if (
        not bits
        or node.op not in _FROM_ZEROS
        or not all(side.op == "zero_extend" or fits(side, bits) for side in (left, right))
    ):
        return node
    args = (*kept, resized(left, bits), resized(right, bits))
    return resized(simplest(Node(node.op, 1 if node.op in COMPARISONS else bits, args)), node.bits)


def fits(node: Node, bits: int) -> bool:
    """Whether it is a number with no more bits."""
    return node.op == "number" and node.value >> bits == 0
