"""Reuse scratch memory: pieces that are never needed at the same time share their bytes.

A piece lives from the first task that touches it to the last. The largest is placed first, at the lowest offset that is
free for all of its life.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace

from anefw.isa import View
from anefw_compile.emit import Pass
from anefw_compile.storage import Storage


def reuse_scratch(storage: Storage, passes: Sequence[Pass]) -> tuple[list[Pass], int, Callable[[int], int]]:
    """The passes with their new addresses, the bytes that they need, and the new offset for each old one."""
    ends = storage.scratch_ends
    lives: dict[int, range] = {}
    for time, step in enumerate(passes):

        def note(offset: int, time: int = time) -> int:
            piece = bisect_right(ends, offset) - 1
            lives[piece] = range(lives[piece].start if piece in lives else time, time + 1)
            return offset

        _moved(step, storage.scratch_slot, note)
    sizes = {piece: ends[piece + 1] - ends[piece] for piece in lives}
    starts: dict[int, int] = {}
    placed_at_time: list[list[int]] = [[] for _ in passes]
    for piece in sorted(lives, key=lambda piece: -sizes[piece]):
        start = 0
        for other in sorted({other for time in lives[piece] for other in placed_at_time[time]}, key=starts.__getitem__):
            if starts[other] < start + sizes[piece]:
                start = max(start, starts[other] + sizes[other])
        starts[piece] = start
        for time in lives[piece]:
            placed_at_time[time].append(piece)

    def relocate(offset: int) -> int:
        piece = bisect_right(ends, offset) - 1
        return starts[piece] + offset - ends[piece]

    size = max((starts[piece] + sizes[piece] for piece in starts), default=0)
    return [_moved(step, storage.scratch_slot, relocate) for step in passes], size, relocate


def _moved(step: Pass, slot: int, move: Callable[[int], int]) -> Pass:
    def view(one: View) -> View:
        return one._replace(offset=move(one.offset)) if one.slot == slot else one

    operation, neural = step.operation, step.operation.neural
    if neural and neural.weights and neural.weights.slot == slot:
        cores = tuple((move(offset), size) for offset, size in neural.weights.cores)
        operation = replace(operation, neural=replace(neural, weights=replace(neural.weights, cores=cores)))
    return with_views(step._replace(operation=operation), view)


def with_views(step: Pass, change: Callable[[View], View]) -> Pass:
    operation = step.operation
    assert operation.result is not None
    operation = replace(operation, sources=tuple(map(change, operation.sources)), result=change(operation.result))
    counterparts = {name: change(view) for name, view in step.counterparts.items()}
    return step._replace(operation=operation, counterparts=counterparts)
