"""Expressions, statements and blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

EFFECTS = ("load", "store", "call", "intrinsic", "parameter")
_OPPOSITES = {"==": "!=", "<": ">=", ">": "<=", "s<": "s>=", "s>": "s<=", "&&": "||"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
COMPARISONS = tuple(op for op in _OPPOSITES if op not in ("&&", "||"))


class Node(NamedTuple):
    """An unsigned value. `op` is C's operator, with an `s` before it if it is signed, or a word.

    `value` is that of a `number`, the number of a `variable` or of a call's step, or an intrinsic's name.
    """

    op: str
    bits: int
    args: tuple[Node, ...] = ()
    value: int = 0
    name: str = ""
    site: int | None = None
    """For an effect, the instruction that it came from."""

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += node.args

    def variables(self) -> list[int]:
        return [node.value for node in self.walk() if node.op == "variable"]

    def effects(self) -> list[Node]:
        return [node for node in self.walk() if node.op in EFFECTS]


def number(value: int, bits: int) -> Node:
    return Node("number", bits, value=value % (1 << bits))


def variable(identity: int, bits: int) -> Node:
    return Node("variable", bits, value=identity)


def negated(condition: Node) -> Node:
    if condition.op == "!":
        return condition.args[0]
    if condition.op not in _OPPOSITES:
        return Node("!", 1, (condition,))
    args = condition.args if condition.op in COMPARISONS else tuple(map(negated, condition.args))
    return condition._replace(op=_OPPOSITES[condition.op], args=args)


def signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def offset_from(node: Node) -> tuple[Node, int]:
    """A sum as its base and its constant."""
    if node.op == "+" and node.args[1].op == "number":
        return node.args[0], signed(node.args[1].value, node.bits)
    return node, 0


class Statement(NamedTuple):
    target: Node | None
    source: Node
    site: int | None = None


@dataclass(eq=False, repr=False)
class CBlock:
    """With two successors, `ending` is the condition for the first. With none, it is a `return` or nothing."""

    label: str
    statements: list[Statement] = field(default_factory=list)
    ending: Statement | None = None
    successors: list[CBlock] = field(default_factory=list)
    cases: dict[int, CBlock] | None = None
    """Of a switch on `ending`. Any other value leads to `default`."""
    default: CBlock | None = None
    phis: list[tuple[Node, dict[CBlock, Node]]] = field(default_factory=list)
    """The variables whose value depends on the block that control came from."""

    @property
    def all_statements(self) -> list[Statement]:
        return [*self.statements, self.ending] if self.ending else self.statements

    def rewrite(self, change: Callable[[Node], Node]) -> None:
        """Change each of its expressions."""
        self.statements = [one._replace(source=change(one.source)) for one in self.statements]
        self.rewrite_ends(change)

    def rewrite_ends(self, change: Callable[[Node], Node]) -> None:
        if self.ending:
            self.ending = self.ending._replace(source=change(self.ending.source))
        for _, sources in self.phis:
            sources.update({block: change(source) for block, source in sources.items()})

    def redirect(self, replacements: Mapping[CBlock, CBlock]) -> None:
        self.successors = [replacements.get(successor, successor) for successor in self.successors]
        if self.cases is not None:
            self.cases = {value: replacements.get(case, case) for value, case in self.cases.items()}
            self.default = self.default and replacements.get(self.default, self.default)


def in_order(entry: CBlock) -> list[CBlock]:
    """Reverse postorder: each block comes before its successors, except along the edges that close loops."""
    seen = {entry}
    finished = []
    path = [(entry, iter(entry.successors))]
    while path:
        following = next((block for block in path[-1][1] if block not in seen), None)
        if following is None:
            finished.append(path.pop()[0])
        else:
            seen.add(following)
            path.append((following, iter(following.successors)))
    return finished[::-1]


def predecessors_of(blocks: list[CBlock]) -> dict[CBlock, list[CBlock]]:
    found: dict[CBlock, list[CBlock]] = {block: [] for block in blocks}
    for block in blocks:
        for successor in dict.fromkeys(block.successors):
            found[successor].append(block)
    return found
