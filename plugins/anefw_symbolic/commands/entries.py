"""Handlers that the function finder passes over. In stripped code, only their dispatcher shows where they start."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from anefw import CodeImage, Function
from anefw_symbolic.arm64 import CONTINUES, NOP, Flow, flow, read_words


def hidden_entries(image: CodeImage, functions: Sequence[Function]) -> Iterator[Function]:
    """Code after a break in control flow that a relocation points to, or that another function jumps to."""
    known = {function.address for function in functions}
    targets = set() if image.pointer_slots is None else set(image.pointers.values())
    for function in functions:
        for index, (kind, distance) in enumerate(map(flow, read_words(image, function.address, function.size))):
            if kind is Flow.JUMP and not 0 <= 4 * index + distance < function.size:
                targets.add(function.address + 4 * index + distance)
    ordered = sorted(functions, key=lambda function: function.address)
    limits = sorted({*targets, *(function.address for function in functions if function.found_by != "gap")})
    for target in sorted(targets - known):
        section, before = image.section_at(target), image.read_integer(target - 4, 4)
        position = bisect_right(ordered, target, key=lambda function: function.address)
        if not section or not section.executable or target % 4 or not position:
            continue
        host = ordered[position - 1]
        is_inside = target < host.address + host.size
        falls_in = before is not None and before != NOP and flow(before)[0] in CONTINUES
        if is_inside and (falls_in or host.found_by == "symbol"):
            continue
        following = bisect_right(limits, target)
        end = min([section.end, *limits[following : following + 1]])
        yield replace(host, address=target, size=end - target, name=f"sub_{target:x}", found_by="gap")
