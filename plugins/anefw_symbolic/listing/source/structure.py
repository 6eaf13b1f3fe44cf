"""Nest blocks into `if`, loops and `switch`. Each block is placed once, under the one that dominates it.

At first every edge is a `goto`. Those that only lead to the next statement are then dropped, and others become
`break` or `continue`. So control flow is right whatever the graph's shape, and at worst has more `goto`s than it needs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import networkx

from anefw_symbolic.listing.source.tree import CBlock, Statement, in_order, negated, predecessors_of


class CLabel(NamedTuple):
    block: CBlock


class Leave(NamedTuple):
    """`goto`, `break` or `continue`. With no word, control has ended already, as after a panic."""

    word: str
    block: CBlock | None = None


class If(NamedTuple):
    test: Statement
    then: list[Item]
    otherwise: list[Item]


class Loop(NamedTuple):
    head: CBlock
    body: list[Item]
    test: Statement | None = None
    tests_last: bool = False


class CSwitch(NamedTuple):
    test: Statement
    cases: list[tuple[list[int], list[Item]]]
    """The default has no values."""


Item = Statement | CLabel | Leave | If | Loop | CSwitch


class _Exits(NamedTuple):
    """Where control goes at the end of a sequence, on `break`, and on `continue`."""

    end: CBlock | None = None
    on_break: CBlock | None = None
    on_continue: CBlock | None = None


def structured(entry: CBlock) -> list[Item]:
    items = _tidied(_Placement(entry).sequence(entry), _Exits())
    wanted = {item.block for item in walk(items) if isinstance(item, Leave)}
    return _pruned(items, wanted)


def walk(items: list[Item]) -> Iterator[Item]:
    pending = items[::-1]
    while pending:
        item = pending.pop()
        yield item
        pending += [inner for part in reversed(_parts(item)) for inner in reversed(part)]


def _parts(item: Item) -> list[list[Item]]:
    if isinstance(item, If):
        return [item.then, item.otherwise]
    if isinstance(item, CSwitch):
        return [body for _, body in item.cases]
    return [item.body] if isinstance(item, Loop) else []


class _Placement:
    """A block with one way in goes where the branch to it is. Any other follows its dominator, or that one's loop."""

    def __init__(self, entry: CBlock) -> None:
        blocks = in_order(entry)
        self._rank = {block: position for position, block in enumerate(blocks)}
        self._predecessors = predecessors_of(blocks)
        graph = networkx.DiGraph({block: block.successors for block in blocks})
        self._dominators = networkx.immediate_dominators(graph, entry)
        self._loops = {head: body for head in blocks if (body := self._loop(head))}
        self._after_block: dict[CBlock, list[CBlock]] = defaultdict(list)
        self._after_loop: dict[CBlock, list[CBlock]] = defaultdict(list)
        self._placed = {entry}
        for block in blocks[1:]:
            if sum(self._rank[before] < self._rank[block] for before in self._predecessors[block]) > 1:
                self._place_join(block)
        for head, body in self._loops.items():
            self._place_exit(head, body)

    def _loop(self, head: CBlock) -> set[CBlock]:
        pending = [latch for latch in self._predecessors[head] if self._dominates(head, latch)]
        body = {head} if pending else set()
        while pending:
            if (block := pending.pop()) not in body:
                body.add(block)
                pending += self._predecessors[block]
        return body

    def _dominates(self, first: CBlock, second: CBlock) -> bool:
        while self._rank[second] > self._rank[first]:
            second = self._dominators[second]
        return first is second

    def _place_join(self, block: CBlock) -> None:
        owner = self._dominators[block]
        outermost = next((head for head, body in self._loops.items() if owner in body and block not in body), None)
        (self._after_loop[outermost] if outermost else self._after_block[owner]).append(block)
        self._placed.add(block)

    def _place_exit(self, head: CBlock, body: set[CBlock]) -> None:
        """Choose the block to write after a loop: the exit of its last test, or failing that of its first."""
        latches = [block for block in self._predecessors[head] if block in body]
        blocks = [*latches, *sorted(body, key=self._rank.__getitem__)]
        after = next((to for block in blocks for to in block.successors if to not in body), head)
        if not self._after_loop[head] and after not in self._placed and self._rank[after] > self._rank[head]:
            self._after_loop[head].append(after)
            self._placed.add(after)

    def sequence(self, block: CBlock) -> list[Item]:
        items = [*block.statements, *self._ending(block)]
        items += [item for follower in self._after_block[block] for item in self.sequence(follower)]
        if block in self._loops:
            items = [Loop(block, items), *(item for after in self._after_loop[block] for item in self.sequence(after))]
        return [CLabel(block), *items] if block in self._placed or len(self._predecessors[block]) > 1 else items

    def _ending(self, block: CBlock) -> list[Item]:
        if not block.successors:
            return [block.ending or Leave("")]
        if block.ending is None:
            return self._edge(block, block.successors[0])
        if block.cases is not None:
            values: dict[CBlock, list[int]] = defaultdict(list)
            for value, case in block.cases.items():
                values[case].append(value)
            if block.default:
                values.pop(block.default, None)
                values[block.default] = []
            return [CSwitch(block.ending, [(own, self._edge(block, case)) for case, own in values.items()])]
        if block.successors[0] is block.successors[1]:
            effects = [block.ending] if block.ending.source.effects() else []
            return [*effects, *self._edge(block, block.successors[0])]
        return [If(block.ending, *(self._edge(block, successor) for successor in block.successors))]

    def _edge(self, source: CBlock, target: CBlock) -> list[Item]:
        is_placed = target in self._placed or self._rank[target] <= self._rank[source]
        return [Leave("goto", target)] if is_placed else self.sequence(target)


def _tidied(items: list[Item], exits: _Exits) -> list[Item]:
    backward: list[Item] = []
    for item in reversed(items):
        backward += reversed(_tidied_item(item, exits))
        exits = exits._replace(end=item.block if isinstance(item, CLabel) else None)
    return backward[::-1]


def _tidied_item(item: Item, exits: _Exits) -> list[Item]:
    if isinstance(item, Leave) and item.block:
        return _jump(item.block, exits)
    if isinstance(item, If):
        return _guarded(item.test, _tidied(item.then, exits), _tidied(item.otherwise, exits))
    if isinstance(item, Loop):
        return [_with_test(item.head, _tidied(item.body, _Exits(item.head, exits.end, item.head)))]
    if isinstance(item, CSwitch):
        inner = _Exits(None, exits.end, exits.on_continue)
        return [CSwitch(item.test, [(values, _tidied(body, inner)) for values, body in item.cases])]
    return [item]


def _jump(target: CBlock, exits: _Exits) -> list[Item]:
    if target is exits.end:
        return []
    if target is exits.on_break:
        return [Leave("break")]
    if not target.statements and not target.successors and target.ending and not target.ending.source.effects():
        return [target.ending]
    return [Leave("continue") if target is exits.on_continue else Leave("goto", target)]


def _guarded(test: Statement, then: list[Item], otherwise: list[Item]) -> list[Item]:
    """A side that leaves needs no `else` after it. If both leave, the shorter comes first."""

    def rank(side: list[Item]) -> tuple[bool, bool, int]:
        return not side, not _leaves(side), sum(1 for _ in walk(side))

    if rank(otherwise) < rank(then):
        test, then, otherwise = _opposite(test), otherwise, then
    return [If(test, then, []), *otherwise] if _leaves(then) else [If(test, then, otherwise)]


def _opposite(test: Statement) -> Statement:
    return test._replace(source=negated(test.source))


def _leaves(items: list[Item]) -> bool:
    last = items[-1] if items else None
    return isinstance(last, Leave) or (isinstance(last, Statement) and last.source.op == "return")


def _with_test(head: CBlock, body: list[Item]) -> Loop:
    def exit_test(item: Item) -> Statement | None:
        is_exit = isinstance(item, If) and item.then == [Leave("break")] and not item.otherwise
        return _opposite(item.test) if is_exit and isinstance(item, If) else None

    if body and (test := exit_test(body[0])):
        return Loop(head, body[1:], test)
    # In a `do` loop, `continue` would run the test.
    if body and (test := exit_test(body[-1])) and Leave("continue") not in walk(body):
        return Loop(head, body[:-1], test, tests_last=True)
    return Loop(head, body)


def _pruned(items: list[Item], wanted: set[CBlock | None]) -> list[Item]:
    """Without the labels that no `goto` names, and a `return` that every way to it has a copy of."""
    kept: list[Item] = []
    for item in items:
        if isinstance(item, CLabel) and item.block not in wanted:
            continue
        if isinstance(item, Statement) and _leaves([item]) and _leaves(kept):
            continue
        for part in _parts(item):
            part[:] = _pruned(part, wanted)
        kept.append(item)
    return kept
