"""Mend the edges that one sweep gets wrong, as where a function with no frame lies among those that it jumps to."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest

from anefw import CodeImage, Function
from anefw.arm64 import NOP, Flow
from anefw_symbolic.instructions import instruction_at, read_code


def mended(image: CodeImage, functions: Sequence[Function]) -> list[Function]:
    """In address order, and none overlapping another."""
    joined = _joined(image, functions, set())
    kept: set[int] = set()
    jumps_out = cache(partial(_jumps_out, image))
    for _ in range(2):  # a hidden dispatcher shows its handlers in turn
        jumped_to = {target for function in joined for target in jumps_out(function.address, function.size)}
        hidden = list(_hidden_entries(image, joined, jumped_to))
        kept |= {function.address for function in hidden}
        joined = _joined(image, [*joined, *hidden], kept)
    followers = [function.address for function in joined[1:]]
    return [_ended(image, function, limit) for function, limit in zip_longest(joined, followers)]


def _ended(image: CodeImage, function: Function, limit: int | None) -> Function:
    """Before the next function, and before the padding that leads up to it."""
    if function.found_by == "symbol":
        return function
    size = function.size if limit is None else min(function.size, limit - function.address)
    while size > 4 and image.read_integer(function.address + size - 4, 4) in (0, NOP):
        size -= 4
    return function if size == function.size else replace(function, size=size)


def _joined(image: CodeImage, functions: Sequence[Function], kept: set[int]) -> list[Function]:
    """The functions in address order, with the false ones merged into their predecessors.

    A function that was found only because no other covered its code is weak evidence. If the function before it
    branches into it, it is that function's tail, since a compiler does not branch so between functions.
    """
    joined: list[Function] = []
    for function in sorted(functions, key=lambda function: function.address):
        if (
            joined
            and function.found_by == "gap"
            and function.address not in kept
            and _enters(image, joined[-1], function)
        ):
            joined[-1] = replace(joined[-1], size=function.address + function.size - joined[-1].address)
        else:
            joined.append(function)
    return joined


def _enters(image: CodeImage, function: Function, piece: Function) -> bool:
    code = read_code(image, function.address, min(function.size, piece.address - function.address))
    for index, instruction in enumerate(code):
        kind, target = instruction.flow, function.address + 4 * index + instruction.distance
        is_onward = function.address + 4 * len(code) <= target < piece.address + piece.size
        if is_onward and (kind is Flow.BRANCH or (kind is Flow.JUMP and _is_fallen_into(image, target))):
            return True
    # A linker that shortens `adrp` leaves a `nop`, even at a function's start.
    return {instruction.word for instruction in code} == {NOP}


def _is_fallen_into(image: CodeImage, address: int) -> bool:
    before = instruction_at(image, address - 4)
    return before.word != NOP and before.flow in (Flow.NEXT, Flow.BRANCH)


def _jumps_out(image: CodeImage, address: int, size: int) -> list[int]:
    """Where a function's plain jumps go, if that is outside it."""
    jump = Flow.JUMP
    code = read_code(image, address, size)
    offsets = [4 * index + instruction.distance for index, instruction in enumerate(code) if instruction.flow is jump]
    return [address + offset for offset in offsets if not 0 <= offset < size]


def _hidden_entries(image: CodeImage, functions: Sequence[Function], jumped_to: set[int]) -> Iterator[Function]:
    """Code after a break in control flow that a relocation points to, or that another function jumps to."""
    known = {function.address for function in functions}
    targets = jumped_to if image.pointer_slots is None else jumped_to | set(image.pointers.values())
    limits = sorted({*targets, *(function.address for function in functions if function.found_by != "gap")})
    for target in sorted(targets - known):
        section = image.section_at(target)
        position = bisect_right(functions, target, key=lambda function: function.address)
        if not section or not section.executable or target % 4 or not position:
            continue
        host = functions[position - 1]
        is_inside = target < host.address + host.size
        if is_inside and (_is_fallen_into(image, target) or host.found_by == "symbol"):
            continue
        following = bisect_right(limits, target)
        end = min([section.end, *limits[following : following + 1]])
        yield Function(
            evidence="inferred",
            address=target,
            size=end - target,
            name=f"sub_{target:x}",
            section=section.name,
            section_offset=target - section.address,
            found_by="gap",
        )
