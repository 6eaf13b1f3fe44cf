"""What a command's conditions mean, whatever its fields are called and however the code spreads its tests.

    `count != 0` and `count <= 8`      mean the same as      `n >= 1 && n <= 8`,  if `count` and `n` are one field

The solver has written each condition in a normal form, with brackets round every operation. This reads that text.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from anefw_symbolic.solver.predicates import ALL, ANY, combined, complement, within
from anefw_symbolic.solver.terms import UNKNOWN, BitVector

_NAME = re.compile(r"(?<![\w.$])[A-Za-z_][\w.$]*")
_OWN_WORDS = re.compile(r"length|register|formula_of|[us](8|16|32|64)|(arg|x)\d+|field_[0-9a-f]+")
_BOUND = re.compile(r"(.+) (==|!=|<=|>=|<|>) (0x[0-9a-f]+|\d+)")
_LOOSEST_FIRST = ("||", "&&", "?", "==", "!=", "<=", ">=", "<", ">", "|", "^", "&", "<<", ">>", "-", "+", "*")
_COMMUTATIVE = ("||", "&&", "==", "!=", "|", "^", "&", "+", "*")
"""The solver sorts their operands by name."""


class Requirement(NamedTuple):
    """All that a command asks of some values."""

    meaning: BitVector
    text: str


def requirements(conditions: Iterable[str], fields: Mapping[str, str]) -> dict[frozenset[str], Requirement]:
    """By the fields that they are about. `fields` gives each name the one that it has in both images."""

    def common(name: re.Match[str]) -> str:
        # Only an image with symbols has names for its state.
        return fields.get(name[0]) or (name[0] if _OWN_WORDS.fullmatch(name[0]) else "state")

    groups: dict[frozenset[str], dict[str, BitVector]] = defaultdict(dict)
    for condition in conditions:
        has_alternatives = len(_split(condition, ANY)) != 1
        conjuncts = [condition] if has_alternatives else _split(condition, ALL)
        for part in conjuncts:
            text = _NAME.sub(common, part)
            groups[frozenset(_NAME.findall(text))][_unwrapped(part)] = _meaning(text)
    return {
        names: Requirement(combined(ALL, parts.values()), _conjunction(list(parts))) for names, parts in groups.items()
    }


def _conjunction(texts: list[str]) -> str:
    return " && ".join(f"({text})" if len(texts) > 1 and " || " in text else text for text in texts)


def _meaning(text: str) -> BitVector:
    text = _unwrapped(text)
    for op in (ANY, ALL):
        if len(parts := _split(text, op)) > 1:
            return combined(op, map(_meaning, parts))
    bound = _BOUND.fullmatch(text)
    if bound is None:
        return BitVector(UNKNOWN, 1, name=_sorted(text))
    value = int(bound[3], 0)
    edges = {"==": [value, value + 1], ">=": [value], ">": [value + 1]}
    opposite = {"!=": "==", "<": ">=", "<=": ">"}.get(bound[2])
    operand = BitVector(UNKNOWN, 64, name=_sorted(bound[1]))
    return within(operand, complement(edges[opposite]) if opposite else edges[bound[2]])


def _sorted(text: str) -> str:
    """With the operands of each commutative operation in one order."""
    for operator in _LOOSEST_FIRST:
        if len(parts := _split(text, operator)) > 1:
            parts = [_sorted(part) for part in parts]
            return f" {operator} ".join(sorted(parts) if operator in _COMMUTATIVE else parts)
    cast, bracket, inner = re.sub(r"^\(([us]\d+)\)", r"\1:", text).partition("(")
    return f"{cast}({_sorted(inner[:-1])})" if bracket and inner.endswith(")") else text


def _split(text: str, operator: str) -> list[str]:
    """At the operators that no brackets hold."""
    parts: list[str] = []
    for piece in text.split(f" {operator} "):
        if parts and _depth(parts[-1]):
            parts[-1] += f" {operator} {piece}"
        else:
            parts.append(piece)
    return parts


def _depth(text: str) -> int:
    return text.count("(") + text.count("[") - text.count(")") - text.count("]")


def _unwrapped(text: str) -> str:
    is_wrapped = text.startswith("(") and all(_depth(text[:end]) for end in range(1, len(text)))
    return text[1:-1] if is_wrapped else text
