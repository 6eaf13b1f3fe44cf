"""A look at the instructions alone, which spares most functions the lifting."""

from collections import Counter

from anefw import Function
from anefw.arm64 import Flow, Instruction
from anefw_symbolic.commands.code import Code
from anefw_symbolic.instructions import is_table_jump
from anefw_symbolic.strings import references

_REACH = 8
_FEWEST_LINKS = 2
_EMPTY_START = 256
_INDEXED_LOADS = ("ldr x, [x, x, lsl #]", "ldr x, [x, x, sxtx #]", "ldr x, [x, w, uxtw #]", "ldr x, [x, w, sxtw #]")
_INDIRECT = (Flow.INDIRECT_CALL, Flow.INDIRECT_JUMP)


def may_dispatch(code: Code, function: Function) -> bool:
    listing = code.instructions(function)
    indirect = [index for index, instruction in enumerate(listing) if instruction.flow in _INDIRECT]
    if any(is_table_jump(listing, index) or _loads_by_index(listing, index) for index in indirect):
        return True
    if indirect and any(_takes_function_table(code, user) for user in (function, *_lookups(code, function))):
        return True
    links = Counter(
        register
        for index, instruction in enumerate(listing)
        if (register := _compared(instruction)) is not None
        for following in _next_comparisons(listing, index + (instruction.flow is Flow.NEXT), _REACH)
        if following != index and _compared(listing[following]) == register
    )
    return max(links.values(), default=0) >= _FEWEST_LINKS


def _compared(instruction: Instruction) -> int | None:
    """The register that an instruction compares with something."""
    name = instruction.mnemonic
    if name in ("cmp", "subs") or (name in ("cmn", "adds") and "x, #" in instruction.form.replace("w", "x")):
        return instruction.rn
    return instruction.rd if instruction.form in ("cbz w, #", "cbnz w, #") else None


def _next_comparisons(listing: tuple[Instruction, ...], start: int, reach: int) -> set[int]:
    """Those that follow closely on either side of a branch, as the nodes of a compare tree do."""
    found, pending = set(), [(start, reach)]
    while pending:
        index, left = pending.pop()
        if not left or not 0 <= index < len(listing):
            continue
        kind, distance = listing[index].flow, listing[index].distance
        if index != start and _compared(listing[index]) is not None:
            found.add(index)
            continue
        if kind in (Flow.NEXT, Flow.BRANCH):
            pending.append((index + 1, left - 1))
        if kind in (Flow.JUMP, Flow.BRANCH):
            pending.append((index + distance // 4, left - 1))
    return found


def _loads_by_index(listing: tuple[Instruction, ...], call: int) -> bool:
    return any(before.form in _INDEXED_LOADS for before in listing[max(call - _REACH, 0) : call])


def _lookups(code: Code, function: Function) -> list[Function]:
    listing = enumerate(code.instructions(function))
    callees = {function.address + 4 * index + one.distance for index, one in listing if one.flow is Flow.CALL}
    return [code.functions[callee] for callee in callees if code.is_small_leaf(callee)]


def _takes_function_table(code: Code, function: Function) -> bool:
    mentions = references(code.image, function)[0]
    return any(code.is_beside_function(mention.target, _EMPTY_START) for mention in mentions)
