"""Which functions never return, from their own code and from the code around the calls to them.

    fail:   bl halt         the compiler put nothing after this call, so it knew that `halt` never returns
    halt:   wfi
            b halt          and no path leads to a `ret`

No name counts, so this holds for stripped code and for any system's imports.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from anefw.arm64 import NOP, Flow, Instruction, decode_all, flow_changes
from anefw.model.code import CodeImage
from anefw.model.findings import Address, Finding

# In C++, the landing pad of an exception often follows a throw, and nothing in the code branches to it.
_LANDING_PADS_PER_ENDING = 4
_PADDING = (0, NOP)
_BRANCHES = (Flow.BRANCH, Flow.JUMP)


@dataclass(frozen=True, kw_only=True)
class NoReturn(Finding):
    """A function or an import that never returns, such as a panic. What follows a call to it is other code."""

    view = "no_return_functions"
    subject = "{address:#x}"
    summary = "never returns, by its {basis}"

    address: Address
    """Of the function, the import, or a stub for either."""
    basis: Literal["code", "callers", "notes"]
    """No path through its `code` returns, its `callers` end with the call, or the `notes` say so."""


def never_returning(image: CodeImage, functions: Iterable[range]) -> Iterator[NoReturn]:
    """`functions` are the addresses of each function's code."""
    bodies = {span.start: _Body(image, span) for span in functions if span.start not in image.stubs}
    notes = image.notes.by_address("function")
    noted = {address for address, note in notes.items() if note.no_return is not None}
    by_notes = {address for address in noted if notes[address].no_return}
    by_callers = _ending_callers(image, bodies.values()) - noted
    settled = {*noted, *by_callers, *image.imports}
    followed = {start: body for start, body in bodies.items() if start not in settled}
    by_code = followed.keys() - _returning(image, followed, by_callers | by_notes)
    stubs = {stub for stub, target in image.stubs.items() if target in by_code or target in by_notes} - noted
    for address in sorted(by_notes):
        yield NoReturn(evidence="documented", address=address, basis="notes")
    for address in sorted({*by_callers, *by_code, *stubs}):
        yield NoReturn(evidence="inferred", address=address, basis="callers" if address in by_callers else "code")


class _Body:
    """One function. Positions in it are word indices."""

    def __init__(self, image: CodeImage, span: range) -> None:
        self.start = span.start
        self.code = decode_all(image.read(span.start, span.stop - span.start) or b"")
        while self.code and self.code[-1].word in _PADDING:
            self.code = self.code[:-1]
        changes = flow_changes(self.code)
        self._stops = [*(index for index, _ in changes), len(self.code)]
        self.calls = [(index, instruction) for index, instruction in changes if instruction.flow is Flow.CALL]
        self.branch_targets = {
            index + instruction.distance // 4 for index, instruction in changes if instruction.flow in _BRANCHES
        }

    def next_stop(self, index: int) -> int:
        """The first position from here on where the flow may change, or else the function's end."""
        return self._stops[bisect_left(self._stops, index)]

    def target(self, index: int, instruction: Instruction) -> int:
        return self.start + 4 * index + instruction.distance

    def falls_through(self, index: int) -> bool:
        """Whether the next instruction may run after this change of flow, whatever any known callee does."""
        flow = self.code[index].flow
        if flow is Flow.TRAP:  # Linux goes on after the trap of a warning.
            return self.goes_on_after(index)
        if flow is Flow.INDIRECT_CALL:
            return index + 1 < len(self.code)
        return flow is Flow.BRANCH

    def goes_on_after(self, index: int) -> bool:
        """Whether the next instruction is there only for when this one is done."""
        following = index + 1
        while following < len(self.code) and self.code[following].word == NOP:
            following += 1
        return following < len(self.code) and following not in self.branch_targets


def _ending_callers(image: CodeImage, bodies: Iterable[_Body]) -> set[int]:
    """The callees that some function ends with, unless other calls show that the compiler expects them back."""

    def identity(callee: int) -> int | str:
        return image.imports.get(callee) or image.stubs.get(callee, callee)

    endings: Counter[int | str] = Counter()
    continuations: Counter[int | str] = Counter()
    for body in bodies:
        for index, instruction in body.calls:
            callee = identity(body.target(index, instruction))
            if index + 1 == len(body.code):
                endings[callee] += 1
            elif body.goes_on_after(index) and body.code[index + 1].flow is not Flow.TRAP:
                continuations[callee] += 1
    # Code that is in sight speaks for itself, so only an import gets the benefit of the doubt.
    found = {
        callee
        for callee, count in endings.items()
        if continuations[callee] <= (_LANDING_PADS_PER_ENDING * count if isinstance(callee, str) else 0)
    }
    aliases = {address for address in (*image.imports, *image.stubs) if identity(address) in found}
    return aliases | {callee for callee in found if isinstance(callee, int)}


def _returning(image: CodeImage, bodies: dict[int, _Body], dead_ends: set[int]) -> set[int]:
    """A path waits at a call until the callee is seen to return, so each instruction is visited once."""
    returning: set[int] = set()
    waiting: dict[int, list[tuple[_Body, int]]] = defaultdict(list)
    seen = {start: bytearray(len(body.code)) for start, body in bodies.items()}
    pending = [(body, 0) for body in bodies.values()]
    leaves = -1  # The position of a path that has returned.

    def after(callee: int, body: _Body, index: int) -> None:
        callee = image.stubs.get(callee, callee)
        if callee in bodies and callee not in returning:
            waiting[callee].append((body, index))
        elif callee not in dead_ends:
            pending.append((body, index))

    while pending:
        body, index = pending.pop()
        if body.start in returning:
            continue
        if index == leaves or (index := body.next_stop(index)) == len(body.code):
            returning.add(body.start)
            pending += waiting.pop(body.start, [])
            continue
        if seen[body.start][index]:
            continue
        seen[body.start][index] = True
        instruction = body.code[index]
        flow = instruction.flow
        if body.falls_through(index):
            pending.append((body, index + 1))
        if flow in _BRANCHES:
            position = index + instruction.distance // 4
            if 0 <= position < len(body.code):
                pending.append((body, position))
            else:
                after(body.target(index, instruction), body, leaves)
        elif flow is Flow.CALL:
            after(body.target(index, instruction), body, index + 1)
        elif flow in (Flow.RETURN, Flow.INDIRECT_JUMP, Flow.INVALID):
            pending.append((body, leaves))
    return returning
