"""Follow a program's bytes from task to task: whose data each read gets, and whose each write replaces."""

from collections import defaultdict
from typing import NamedTuple

from anefw.isa.operations import Operation
from anefw.isa.program import Program
from anefw.isa.stream import Task
from anefw.verifier.accesses import Access, Memories
from anefw.verifier.footprints import TooLong

_Owners = dict[tuple[int | None, int], dict[Access, int]]
"""By slot and page: the lines that each write still holds, oldest first."""


class Step(NamedTuple):
    number: int
    task: Task
    operation: Operation
    reads: list[Access]
    writes: list[Access]
    obstacle: str | None
    """Why its reads and writes are not known."""
    all_seen: bool
    """Each task up to this one could be followed, so nothing else has been written."""
    memories: Memories


def follow(program: Program) -> list[Step]:
    memories = Memories(program)
    steps = []
    all_seen = True
    owners: _Owners = defaultdict(dict)
    for task, operation in zip(program.seen_tasks, program.operations, strict=True):
        obstacle = _obstacle(operation)
        try:
            reads, writes = ([], []) if obstacle else memories.accesses(operation)
        except TooLong:
            reads, writes, obstacle = [], [], "an operand spans more than any buffer can"
        if obstacle:  # It may have read and written anything.
            owners.clear()
            all_seen = False
        for read in reads:
            _meet(owners, read)
            for write in read.earlier:
                write.readers.append(read.task)
        for write in writes:
            _meet(owners, write)
            _take_over(owners, write)
        steps.append(Step(operation.task, task, operation, reads, writes, obstacle, all_seen, memories))
    return steps


def _obstacle(operation: Operation) -> str | None:
    return operation.reason or next((doubt.message for doubt in operation.doubts if doubt.effect == "unknown"), None)


def _meet(owners: _Owners, access: Access) -> None:
    slot, earlier = access.view.slot, access.earlier
    for page, wanted in access.footprint.pages.items():
        for write, held in reversed(owners[slot, page].items()):
            if shared := wanted & held:
                earlier.setdefault(write, {})[page] = shared
                if shared == wanted:
                    break
                wanted ^= shared
        else:
            access.unwritten[page] = wanted


def _take_over(owners: _Owners, write: Access) -> None:
    slot = write.view.slot
    for older, pages in write.earlier.items():
        for page, lines in pages.items():
            held = owners[slot, page]
            if held[older] == lines:
                del held[older]
            else:
                held[older] ^= lines
    for page, lines in write.footprint.pages.items():
        owners[slot, page][write] = lines
