"""A look at the instruction words alone, which spares most functions the lifting."""

from collections import Counter

from anefw import Function
from anefw_symbolic.arm64 import Flow, flow, is_table_jump
from anefw_symbolic.commands.code import Code
from anefw_symbolic.strings import references

_REACH = 8
_FEWEST_LINKS = 2
_EMPTY_START = 256
_INDIRECT = (Flow.INDIRECT_CALL, Flow.INDIRECT_JUMP)


def may_dispatch(code: Code, function: Function) -> bool:
    words = code.words(function)
    indirect = [index for index, word in enumerate(words) if flow(word)[0] in _INDIRECT]
    if any(is_table_jump(words, index) or _loads_by_index(words, index) for index in indirect):
        return True
    if indirect and any(_takes_function_table(code, user) for user in (function, *_lookups(code, function))):
        return True
    links = Counter(
        register
        for index, word in enumerate(words)
        if (register := _compared(word)) is not None
        for following in _next_comparisons(words, index + (flow(word)[0] is Flow.NEXT), _REACH)
        if following != index and _compared(words[following]) == register
    )
    return max(links.values(), default=0) >= _FEWEST_LINKS


def _compared(word: int) -> int | None:
    if word & 0x3F800000 == 0x31000000 or word & 0x7F200000 == 0x6B000000:  # subs, adds
        return word >> 5 & 31
    return word & 31 if word & 0xFE000000 == 0x34000000 else None  # cbz


def _next_comparisons(words: tuple[int, ...], start: int, reach: int) -> set[int]:
    """Those that follow closely on either side of a branch, as the nodes of a compare tree do."""
    found, pending = set(), [(start, reach)]
    while pending:
        index, left = pending.pop()
        if not left or not 0 <= index < len(words):
            continue
        kind, distance = flow(words[index])
        if index != start and _compared(words[index]) is not None:
            found.add(index)
            continue
        if kind in (Flow.NEXT, Flow.BRANCH):
            pending.append((index + 1, left - 1))
        if kind in (Flow.JUMP, Flow.BRANCH):
            pending.append((index + distance // 4, left - 1))
    return found


def _loads_by_index(words: tuple[int, ...], call: int) -> bool:
    return any(word & 0xFFE01C00 == 0xF8601800 for word in words[max(call - _REACH, 0) : call])  # ldr x, [x, i, lsl 3]


def _lookups(code: Code, function: Function) -> list[Function]:
    flows = enumerate(map(flow, code.words(function)))
    callees = {function.address + 4 * index + distance for index, (kind, distance) in flows if kind is Flow.CALL}
    return [code.functions[callee] for callee in callees if code.is_small_leaf(callee)]


def _takes_function_table(code: Code, function: Function) -> bool:
    mentions = references(code.image, function)[0]
    return any(code.is_beside_function(mention.target, _EMPTY_START) for mention in mentions)
