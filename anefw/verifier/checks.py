"""The conditions of rules that no value of a field can state. Each yields its tasks, with what it found."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from math import prod
from operator import itemgetter

from anefw.isa.operations import View
from anefw.isa.program import Program
from anefw.isa.registers import register_value
from anefw.isa.stream import align
from anefw.spec.model import Rule
from anefw.verifier.accesses import Access
from anefw.verifier.footprints import Pages, common, without
from anefw.verifier.history import Step

Found = Iterator[tuple[Step, str]]

_SOURCES = ("source1", "source2")
_NE, _PE = 1, 2
"""The engines, as a source numbers the one that it follows."""


def _column(program: Program, rule: Rule, steps: list[Step], name: str) -> list[int]:
    """For each task, a field that the rule `reads`. One that it lacks, or that the task does not write, counts as 0."""
    term = rule.reads.get(name)
    if term is None:
        return [0] * len(steps)
    words = [register_value(program.spec, step.task, term.address, term.in_header) or 0 for step in steps]
    mask = term.mask
    shift = (term.mask & -term.mask).bit_length() - 1
    scale = term.field.scale if term.field else 1
    return [((word & mask) >> shift) * scale for word in words]


def _too_early(step: Step, read: Access, write: Access) -> tuple[Step, str]:
    place = step.memories.spell(read, read.earlier[write])
    return step, f"{read} reads {place} with no wait for task {write.task}, which writes them"


def _last_writer(read: Access) -> Access | None:
    return max(read.earlier, key=lambda write: write.task, default=None)


def fetch_without_wait(program: Program, rule: Rule, steps: list[Step]) -> Found:
    """Sources are fetched in order, and results leave in order. So one wait also covers what was written earlier."""
    fetching = [step for step in steps if any(view.space == "slot" for view in step.operation.sources)]
    column = partial(_column, program, rule, fetching)
    ports = [(column(source), column(f"{source}_skip")) for source in _SOURCES]
    finished = -1
    for row, step in enumerate(fetching):
        for view, (waits, skips) in zip(step.operation.sources, ports, strict=False):
            if view.space == "slot" and waits[row]:
                finished = max(finished, step.number - 1 - skips[row])
        for read in step.reads:
            is_fetched = read.view.space == "slot" and read.operand != "weights"
            if is_fetched and (write := _last_writer(read)) and write.task > finished:
                yield _too_early(step, read, write)


def weights_without_wait(program: Program, rule: Rule, steps: list[Step]) -> Found:
    """Weights are fetched ahead of their task, so a source's wait does not cover them."""
    columns = (_column(program, rule, steps, name) for name in ("waits", "task", "id"))
    finished = -1
    by_id = dict[int, int]()
    for step, waits, awaited, own_id in zip(steps, *columns, strict=True):
        if waits and awaited not in by_id:
            yield step, f"it waits for the task with id {awaited}, and none before it has that id"
        elif waits:
            finished = max(finished, by_id[awaited])
        by_id[own_id] = step.number
        for read in step.reads:
            if read.operand == "weights" and (write := _last_writer(read)) and write.task > finished:
                yield _too_early(step, read, write)
                break


def l2_without_wait(program: Program, rule: Rule, steps: list[Step]) -> Found:
    """Each engine runs its own tasks in order, and a wait is for all of the earlier tasks of one engine."""
    if not any(read.view.space == "l2" for step in steps for read in step.reads):
        return
    column = partial(_column, program, rule, steps)
    ports = [(column(f"{source}_follows"), column(f"{source}_ne"), column(f"{source}_pe")) for source in _SOURCES]
    engines = [_NE if step.operation.neural else _PE for step in steps]
    finished = {_NE: -1, _PE: -1}
    for row, step in enumerate(steps):
        if step.operation.reason:  # Its engine and its waits are not known.
            finished = {_NE: row, _PE: row}
        for view, (follows, waits_for_ne, waits_for_pe) in zip(step.operation.sources, ports, strict=False):
            if waits_for_ne[row] or follows[row] == _NE:
                finished[_NE] = row - 1
            if waits_for_pe[row] or follows[row] == _PE:
                finished[_PE] = row - 1
            if view.space == "chain":
                finished[engines[row - 1]] = row - 1
        for read in step.reads:
            if read.view.space != "l2":
                continue
            for write in read.earlier:
                if write.kind == "write" and write.task > finished[engines[write.task]]:
                    yield _too_early(step, read, write)
                    break


def never_written(program: Program, rule: Rule, steps: list[Step]) -> Found:
    """Reads of L2 or scratch that no task has written. Inputs and outputs are exempt: the caller may fill those."""
    for step in steps:
        for read in step.reads:
            if read.unwritten and step.all_seen and read.view.slot in (None, *step.memories.scratch):
                yield step, f"{read} reads {step.memories.spell(read, read.unwritten)}, which no task has written"
                break


def broken_chain(program: Program, rule: Rule, steps: list[Step]) -> Found:
    ends = [None, *steps, None]
    for before, after in pairwise(ends):
        if (before and before.operation.reason) or (after and after.operation.reason):
            continue
        result = before.operation.result if before else None
        sent = {result.offset} if result and result.space == "chain" else set()
        taken = {view.offset for view in after.operation.sources if view.space == "chain"} if after else set()
        if after and taken - sent:
            yield after, f"it reads a chain at {min(taken - sent):#x} of L2, which the task before does not write"
        elif before and sent - taken:
            yield before, f"it writes a chain at {min(sent):#x} of L2, which the next task does not read"


def overwritten(program: Program, rule: Rule, steps: list[Step]) -> Found:
    """No task says how long its result is needed, so a loss shows only in how later tasks read."""
    by_view: dict[View, Access] = {}
    for step in steps:
        for read in step.reads:
            if loss := _mixed(read) or _replaced(read, by_view.get(read.view)):
                write, pages = loss
                place = step.memories.spell(write, pages)
                yield steps[write.task], f"{write} overwrites {place}, which {read} of task {read.task} still needs"
        by_view |= {write.view: write for write in step.writes if write.kind != "tile"}


def _mixed(read: Access) -> tuple[Access, Pages] | None:
    """A write that the read gets where it expects another: a tile, or one that has cut into the rest of its data."""
    for write, pages in read.earlier.items():
        if write.kind == "tile":
            return write, pages
        if len(read.earlier) > 1:
            for older, replaced in write.earlier.items():
                if older in read.earlier and (lost := common(pages, replaced)) and not _is_inset(write, older):
                    return write, lost
    return None


def _replaced(read: Access, original: Access | None) -> tuple[Access, Pages] | None:
    """The read has just the layout of the `original`, and gets a tensor with other strides."""
    if original is None or original in read.earlier:
        return None
    if original.readers and read.view.space == "slot":  # Slices and reshapes in a slot often fit an old layout.
        return None
    for write, pages in read.earlier.items():
        if _has_same_strides(write, read):
            continue
        if not original.readers or without(write.footprint.pages, read.footprint.pages):
            return write, pages
    return None


def result_lost(program: Program, rule: Rule, steps: list[Step]) -> Found:
    """Only in L2. In a slot, a slice may well leave out all that one task has written."""
    for step in steps:
        for write in step.writes:
            for older, pages in write.earlier.items():
                is_unread = older.kind == "write" and older.view.space == "l2" and not older.readers
                if is_unread and older.task != step.number and not _is_inset(write, older):
                    place = step.memories.spell(write, pages)
                    yield step, f"{write} overwrites {place}, the result of task {older.task}, which nothing has read"


def _has_same_strides(one: Access, other: Access) -> bool:
    """An axis of one step has no stride."""
    return all(a == b or not (a and b) for a, b in zip(one.view.strides, other.view.strides, strict=True))


def _is_inset(write: Access, older: Access) -> bool:
    """It replaces a part of a tensor in that tensor's own layout, as when an image is set into a frame of padding."""
    if older.view.space == "l2" and older.readers and older.readers[0] < write.task and write.task not in older.readers:
        return False  # It has served already, so what is left of it is stale.
    is_smaller = write.kind == older.kind == "write" and write.footprint.lines < older.footprint.lines
    return is_smaller and _has_same_strides(write, older) and not without(write.footprint.pages, older.footprint.pages)


def own_operands_overlap(program: Program, rule: Rule, steps: list[Step]) -> Found:
    """A task writes while it still reads. Only a result that replaces its source, place by place, is safe."""
    for step in steps:
        for position, write in enumerate(step.writes):
            for other in (*step.reads, *step.writes[:position]):
                if other.view.slot != write.view.slot:
                    continue
                if (pages := common(write.footprint.pages, other.footprint.pages)) and not _in_place(
                    step, write, other
                ):
                    yield step, f"{write} and {other} share {step.memories.spell(write, pages)}"
                    break


def _in_place(step: Step, write: Access, other: Access) -> bool:
    is_same = write.footprint.pages == other.footprint.pages and other.operand != "weights"
    return is_same and write.kind == "write" and step.operation.window[:2] == (1, 1)


def result_overlaps_itself(program: Program, rule: Rule, steps: list[Step]) -> Found:
    for step in steps:
        for write in step.writes:
            if write.footprint.repeats and write.kind == "write":
                strides = ", ".join(f"{stride:#x}" for stride in write.view.strides[:4])
                cause = f"its strides of group, depth, channel and row are {strides}"
                yield step, f"{write} writes some of {step.memories.spell(write)} twice: {cause}"


def larger_than_l2(program: Program, rule: Rule, steps: list[Step]) -> Found:
    """Addresses wrap at the end of L2, so it is the span that counts."""
    limit = rule.limits["bytes"]
    for step in steps:
        for access in (*step.reads, *step.writes):
            view = access.view
            if view.space == "l2" and (size := access.footprint.span) > limit:
                yield step, f"{access} spans {size:#x} bytes from {view.offset:#x} of L2, which has {limit:#x}"


def core_overfull(program: Program, rule: Rule, steps: list[Step]) -> Found:
    limit = rule.limits["bytes"]
    for step in steps:
        operation = step.operation
        weights = operation.neural.weights if operation.neural else None
        if not (weights and operation.output):
            continue
        offset, size = max(weights.cores, key=itemgetter(1))
        groups = 1 if weights.shared or weights.round_stride is not None else operation.output.groups
        if size > limit * groups and prod(operation.positions) > rule.limits["pixels"]:
            place = f"bytes {offset:#x} to {offset + size:#x} of slot {weights.slot}"
            yield step, f"a core fetches {size:#x} bytes of weights, {place}, and holds {limit:#x}"


def stride_past_buffer(program: Program, rule: Rule, steps: list[Step]) -> Found:
    """It counts even where its axis has one step."""
    page = program.spec.datapath.page_bytes
    moving = [step for step in steps if any(view.slot is not None for view in step.operation.operands.values())]
    for name, term in rule.reads.items():
        operand = name.partition("_")[0]
        for step, stride in zip(moving, _column(program, rule, moving, name), strict=True):
            view = step.operation.operands.get(operand) if stride else None
            binding = program.slots.get(view.slot) if view and view.slot is not None else None
            if binding and stride > align(binding.size, page):
                place = f"the {binding.size:#x} bytes of {binding.name} (slot {binding.slot})"
                yield step, f"{term.name} = {stride:#x} is more than {place}"


CHECKS: Mapping[str, Callable[[Program, Rule, list[Step]], Found]] = {
    check.__name__: check
    for check in (
        fetch_without_wait,
        weights_without_wait,
        l2_without_wait,
        never_written,
        broken_chain,
        overwritten,
        result_lost,
        own_operands_overlap,
        result_overlaps_itself,
        larger_than_l2,
        core_overfull,
        stride_past_buffer,
    )
}
