"""A look at the instructions alone, which spares most functions the lifting."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from anefw import Function
from anefw.arm64 import SP, Flow, Instruction
from anefw_symbolic.commands.code import Code
from anefw_symbolic.instructions import is_table_jump
from anefw_symbolic.strings import references

# In instructions: from one comparison of a tree to the next, and from the load of a handler to its call.
_REACH = 8
# Three comparisons, for the three handlers that a dispatcher has at least.
_FEWEST_LINKS = 2
# In bytes. A table of handlers may start with empty slots.
_EMPTY_START = 256
_FRAME_POINTER = 29
_INDEXED_LOADS = ("ldr x, [x, x, lsl #]", "ldr x, [x, x, sxtx #]", "ldr x, [x, w, uxtw #]", "ldr x, [x, w, sxtw #]")
_INDIRECT = (Flow.INDIRECT_CALL, Flow.INDIRECT_JUMP)
# gcc makes each large constant of a tree from the one before.
_MAKES_CONSTANT = ("mov r, #", "movk r, #", "movz r, #", "movn r, #", "add r, r, #", "sub r, r, #", "orr r, r, #")

Listing = tuple[Instruction, ...]


def may_dispatch(code: Code, function: Function) -> bool:
    if code.is_stub(function):
        return False
    listing = code.instructions(function)
    indirect = [index for index, instruction in enumerate(listing) if instruction.flow in _INDIRECT]
    if any(is_table_jump(listing, index) or _loads_by_index(listing, index) for index in indirect):
        return True
    if indirect and any(_takes_function_table(code, user) for user in (function, *_lookups(code, function))):
        return True
    return _has_compare_tree(listing) or _has_outlined_comparisons(listing)


def _has_outlined_comparisons(listing: Listing) -> bool:
    """Only an outlined function returns with flags that its caller branches on."""
    pairs = pairwise(listing)
    return sum(1 for call, then in pairs if call.flow is Flow.CALL and then.mnemonic.startswith("b.")) >= _FEWEST_LINKS


def _has_compare_tree(listing: Listing) -> bool:
    """Whether one value is compared with one constant after another."""
    compared = dict(_comparisons(listing))
    links: Counter[int] = Counter()
    for index, register in compared.items():
        links[register] += len(_next_comparisons(listing, index, compared))
    return max(links.values(), default=0) >= _FEWEST_LINKS


def _comparisons(listing: Listing) -> Iterator[tuple[int, int]]:
    """The position of each comparison with a constant, and the register that it tests."""
    constants: set[int] = set()
    for index, instruction in enumerate(listing):
        if instruction.form in ("cbz w, #", "cbnz w, #"):
            yield index, instruction.rd
        elif instruction.mnemonic in ("cmp", "subs", "cmn", "adds") and (
            "#" in instruction.form or not constants.isdisjoint(instruction.registers[-1:])
        ):
            yield index, instruction.rn
        if not instruction.outputs:
            continue
        if instruction.form.replace(" w", " r").replace(" x", " r").startswith(_MAKES_CONSTANT):
            constants.update(instruction.outputs)
        else:
            constants.difference_update(instruction.outputs)


def _next_comparisons(listing: Listing, first: int, compared: dict[int, int]) -> set[int]:
    """Those of the same value that follow closely, on either side of a branch."""
    register = compared[first]
    earlier = {instruction.word for instruction in listing[max(first - _REACH, 0) : first]}
    found = set()
    pending = [(first, _REACH)]
    while pending:
        index, left = pending.pop()
        if left < 0 or not 0 <= index < len(listing):
            continue
        instruction = listing[index]
        if left < _REACH and index in compared:
            if index != first and compared[index] == register:
                found.add(index)
            continue
        if index != first and register in instruction.outputs and not _loads_again(instruction, earlier):
            continue
        if instruction.flow in (Flow.NEXT, Flow.BRANCH):
            pending.append((index + 1, left - 1))
        if instruction.flow in (Flow.JUMP, Flow.BRANCH):
            pending.append((index + instruction.distance // 4, left - 1))
    return found


def _loads_again(instruction: Instruction, earlier: set[int]) -> bool:
    """Code that is not optimised loads the id for each comparison, from the stack or as it did before."""
    return instruction.is_load_or_store and (instruction.rn in (SP, _FRAME_POINTER) or instruction.word in earlier)


def _loads_by_index(listing: Listing, call: int) -> bool:
    return any(before.form in _INDEXED_LOADS for before in listing[max(call - _REACH, 0) : call])


def _lookups(code: Code, function: Function) -> list[Function]:
    listing = enumerate(code.instructions(function))
    callees = {function.address + 4 * index + one.distance for index, one in listing if one.flow is Flow.CALL}
    return [code.functions[callee] for callee in callees if code.is_small_leaf(callee)]


def _takes_function_table(code: Code, function: Function) -> bool:
    mentions = references(code.image, function)[0]
    return any(code.is_beside_function(mention.target, _EMPTY_START) for mention in mentions)
