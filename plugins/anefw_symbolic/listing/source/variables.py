"""Turn phis into assignments, and give one variable to values that are copied and never needed at once."""

from collections import defaultdict
from collections.abc import Container
from itertools import count

from anefw_symbolic.listing.source.algebra import substituted
from anefw_symbolic.listing.source.tree import CBlock, Node, Statement, in_order, variable


def without_phis(entry: CBlock, parameters: Container[int], fixed: Container[int]) -> None:
    """A variable that is `fixed` is merged with no other. One that holds a parameter keeps its number."""
    _insert_copies(in_order(entry))
    blocks = in_order(entry)
    conflicts = _conflicts(blocks)
    merged: dict[int, int] = {}

    def find(identity: int) -> int:
        while identity in merged:
            identity = merged[identity]
        return identity

    for target, source, _ in (statement for block in reversed(blocks) for statement in block.statements):
        if target and source.op == "variable":
            kept, other = find(source.value), find(target.value)
            if other in parameters:
                kept, other = other, kept
            is_free = other not in parameters and kept not in fixed
            if kept != other and is_free and kept not in map(find, conflicts[other]):
                merged[other] = kept
                conflicts[kept] |= conflicts.pop(other)

    def renamed(node: Node) -> Node:
        return variable(find(node.value), node.bits)

    for block in blocks:
        block.rewrite(lambda node: substituted(node, renamed))
        statements = (one._replace(target=one.target and renamed(one.target)) for one in block.statements)
        block.statements = [one for one in statements if one.target != one.source]


def _insert_copies(blocks: list[CBlock]) -> None:
    """Each phi goes through a new variable, so that the order of the copies cannot matter."""
    fresh = count(-1, -1)
    for block in blocks:
        edges: dict[CBlock, CBlock] = {}
        for target, sources in block.phis:
            carrier = variable(next(fresh), target.bits)
            block.statements.insert(0, Statement(target, carrier))
            for before, source in sources.items():
                edge = edges.setdefault(before, CBlock(f"{block.label}_in{len(edges)}", successors=[block]))
                edge.statements.append(Statement(carrier, source))
        for before, edge in edges.items():
            before.redirect({block: edge})
        block.phis = []


def _conflicts(blocks: list[CBlock]) -> dict[int, set[int]]:
    """For each variable, those that are still needed where it is assigned, and the other way round."""
    live_in: dict[CBlock, set[int]] = {block: set() for block in blocks}
    conflicts: dict[int, set[int]] = defaultdict(set)
    copied = {
        node.value
        for block in blocks
        for target, source, _ in block.statements
        if target and source.op == "variable"
        for node in (target, source)
    }
    read = {block: [copied.intersection(one.source.variables()) for one in block.all_statements] for block in blocks}
    is_settled = False
    while not is_settled:
        is_settled = True
        for block in reversed(blocks):
            live = set().union(*(live_in[successor] for successor in block.successors))
            for (target, source, _), used in zip(reversed(block.all_statements), reversed(read[block]), strict=True):
                if target and target.value in copied:
                    live.discard(target.value)
                    # A copy does not conflict with its source, since both hold one value.
                    conflicting = live - used if source.op == "variable" else live
                    for other in conflicting:
                        conflicts[target.value].add(other)
                        conflicts[other].add(target.value)
                live |= used
            if live != live_in[block]:
                live_in[block], is_settled = live, False
    for identity in live_in[blocks[0]]:  # These have their values from the start.
        conflicts[identity] |= live_in[blocks[0]] - {identity}
    return conflicts
