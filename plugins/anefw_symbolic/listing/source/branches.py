"""Join branches into what the source had: one switch for comparisons of one value, and `&&` or `||` for others."""

from collections import Counter
from itertools import pairwise

from anefw_symbolic.listing.source.algebra import evaluated
from anefw_symbolic.listing.source.tree import (
    COMPARISONS,
    CBlock,
    Node,
    in_order,
    negated,
    offset_from,
    predecessors_of,
)

_FEWEST_CASES = 3
_MOST_VALUES = 1024


def join_branches(entry: CBlock) -> None:
    _skip_empty_blocks(entry)
    predecessors = predecessors_of(in_order(entry))
    absorbed: set[CBlock] = set()
    for block in predecessors:
        if block not in absorbed:
            absorbed |= _make_switch(block, predecessors)
    while _join_conditions(in_order(entry)):
        pass


def _skip_empty_blocks(entry: CBlock) -> None:
    def past_empty(block: CBlock) -> CBlock:
        seen = set()
        while not block.statements and not block.ending and len(block.successors) == 1 and block not in seen:
            seen.add(block)
            block = block.successors[0]
        return block

    for block in in_order(entry):
        block.redirect({successor: past_empty(successor) for successor in block.successors})


def _join_conditions(blocks: list[CBlock]) -> bool:
    predecessors = predecessors_of(blocks)
    touched: set[CBlock] = set()
    for block in filter(_is_two_way, reversed(blocks)):
        for side, inner in enumerate(block.successors):
            shared = block.successors[1 - side]
            is_bare = _is_two_way(inner) and not inner.statements and predecessors[inner] == [block]
            if (
                is_bare
                and shared in inner.successors
                and not touched & {block, inner}
                and block.ending
                and inner.ending
            ):
                first = negated(block.ending.source) if side else block.ending.source
                is_second_shared = inner.successors[1] is shared
                second = inner.ending.source if is_second_shared else negated(inner.ending.source)
                block.ending = block.ending._replace(source=Node("&&", 1, (first, second), site=inner.ending.site))
                block.successors = [inner.successors[0 if is_second_shared else 1], shared]
                touched |= {block, inner}
                break
    return bool(touched)


def _is_two_way(block: CBlock) -> bool:
    return block.cases is None and len(set(block.successors)) == 2


def _subject(block: CBlock) -> tuple[Node, int] | None:
    """The value that a block's ending tests against constants, and what it adds to that first."""
    if block.ending is None or not block.successors:
        return None
    test = block.ending.source
    if block.cases is not None:
        return offset_from(test.args[0] if test.op == "zero_extend" else test)
    return offset_from(test.args[0]) if test.op in COMPARISONS and test.args[1].op == "number" else None


def _make_switch(head: CBlock, predecessors: dict[CBlock, list[CBlock]]) -> set[CBlock]:
    """The blocks that the switch takes the place of, if one is made."""
    found = _subject(head)
    if found is None or head.ending is None:
        return set()
    subject = found[0]
    tests = {head: found[1]}
    pending = [] if subject.effects() else list(head.successors)
    while pending:
        block = pending.pop()
        inner = _subject(block)
        is_inside = block not in tests and not block.statements and all(one in tests for one in predecessors[block])
        if is_inside and inner and inner[0] == subject:
            tests[block] = inner[1]
            pending += block.successors
    spans = [(span, _destination(head, tests, span.start, subject.bits)) for span in _spans(tests, subject.bits)]
    sizes: Counter[CBlock] = Counter()
    for span, destination in spans:
        sizes[destination] += span.stop - span.start
    ((default, largest),) = sizes.most_common(1)
    has_table = any(test.cases is not None for test in tests)
    if sizes.total() - largest > _MOST_VALUES or (len(sizes) <= _FEWEST_CASES and not has_table):
        return set()
    head.cases = {value: case for span, case in spans if case is not default for value in span}
    head.default, head.successors = default, list(dict.fromkeys([*head.cases.values(), default]))
    head.ending = head.ending._replace(source=subject)
    return set(tests)


def _spans(tests: dict[CBlock, int], bits: int) -> list[range]:
    """Every test comes out the same for all values of one span."""
    starts = {0}
    for block, added in tests.items():
        assert block.ending
        limits = [block.ending.source.args[1].value] if block.cases is None else list(block.cases)
        edges = {0, 1 << bits - 1, *limits, *(limit + 1 for limit in limits)}
        starts |= {(edge - added) % (1 << bits) for edge in edges}
    return [range(start, stop) for start, stop in pairwise([*sorted(starts), 1 << bits])]


def _destination(head: CBlock, tests: dict[CBlock, int], value: int, bits: int) -> CBlock:
    block = _successor(head, value + tests[head], bits)
    while block is not head and block in tests:
        block = _successor(block, value + tests[block], bits)
    return block


def _successor(block: CBlock, value: int, bits: int) -> CBlock:
    value %= 1 << bits
    if block.cases is not None or block.ending is None:
        return (block.cases or {}).get(value) or block.default or block.successors[0]
    test = block.ending.source
    return block.successors[0 if evaluated(test.op, value, test.args[1].value, bits) else 1]
