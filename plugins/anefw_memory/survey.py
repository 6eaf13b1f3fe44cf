"""Turn a program's accesses into findings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from anefw import Finding, Lint
from anefw.isa import Program
from anefw_memory.accesses import CHAIN, L2, Access, accesses, place_name
from anefw_memory.dataflow import Flow, OutOfSteps, flows
from anefw_memory.findings import BufferUsage, Dataflow, L2Occupancy, MemoryAccess, PageRun
from anefw_memory.patterns import Pattern, TooIrregular, grains_of, grains_touched, use_counts


class Survey:
    def __init__(self, program: Program, page_size: int, max_steps: int) -> None:
        self._program, self._page_size, self._max_steps = program, page_size, max_steps
        # A base address drops its low bits, so data moves in lines of that size.
        bases = (program.spec.roles.get(role) for role in ("source1.base", "source1.l2_base"))
        self._slot_line, self._l2_line = (fields[0].scale if fields else 1 for fields in bases)

    def findings(self) -> Iterator[Finding]:
        program = self._program
        if unknown := [operation.task for operation in program.operations if operation.kind == "unknown"]:
            message = f"{len(unknown)} tasks could not be lifted, so the memory figures may lack their accesses"
            yield Lint(rule="memory-incomplete", location=f"task {unknown[0]}", message=message)
        every = [access for operation in program.operations for access in accesses(operation)]
        by_place: dict[int | str, list[tuple[Access, MemoryAccess]]] = defaultdict(list)
        for access in every:
            if access.place != CHAIN:
                by_place[access.place].append((access, self._access(access)))
                yield by_place[access.place][-1][1]
        yield from (self._usage(place, measured) for place, measured in by_place.items())
        for place, measured in by_place.items():
            if isinstance(place, int):
                yield from self._page_runs(place_name(program, place), place, [access for access, _ in measured])
        found: list[Flow] = []
        try:
            found += flows(every, self._max_steps)
        except OutOfSteps as stop:
            message = "dataflow is missing from here on, and so is L2 occupancy; raise memory.max_steps"
            yield Lint(rule="memory-incomplete", location=f"task {stop.args[0]}", message=message)
        else:
            yield from _l2_occupancy(every, found)
        for write, read, size in found:
            buffer = place_name(program, read.place)
            yield Dataflow(producer=write.task, consumer=read.task, operand=read.operand, buffer=buffer, bytes=size)

    def _access(self, access: Access) -> MemoryAccess:
        pattern = access.pattern
        slot = None if isinstance(access.place, str) else access.place
        line = self._l2_line if slot is None else self._slot_line
        size, lines = _grains(pattern, 1), _grains(pattern, line)
        return MemoryAccess(
            task=access.task,
            operand=access.operand,
            direction="write" if access.is_write else "read",
            buffer=place_name(self._program, access.place),
            slot=slot,
            offset=pattern.offset,
            span=pattern.end - pattern.offset,
            bytes=size,
            padding=None if size is None or lines is None else lines * line - size,
            pages=None if slot is None else _grains(pattern, self._page_size),
            pattern=str(pattern),
        )

    def _usage(self, place: int | str, measured: list[tuple[Access, MemoryAccess]]) -> BufferUsage:
        program = self._program
        slot = None if isinstance(place, str) else place
        patterns = [access.pattern for access, _ in measured]
        read = _total(found.bytes for access, found in measured if not access.is_write)
        distinct = _touched([access.pattern for access, _ in measured if not access.is_write], 1)
        return BufferUsage(
            buffer=place_name(program, place),
            slot=slot,
            size=program.slots[slot].size if slot in program.slots and slot is not None else None,
            bytes_read=read,
            bytes_written=_total(found.bytes for access, found in measured if access.is_write),
            bytes_touched=_touched(patterns, 1),
            padding=_total(found.padding for _, found in measured),
            pages=None if slot is None else _touched(patterns, self._page_size),
            page_size=self._page_size,
            reuse=read / distinct if read and distinct else None,
        )

    def _page_runs(self, buffer: str, slot: int, uses: list[Access]) -> list[Finding]:
        reads, writes = ([use.pattern for use in uses if use.is_write == is_write] for is_write in (False, True))
        try:
            runs = use_counts(reads, writes, self._page_size)
        except TooIrregular:
            return [Lint(rule="memory-incomplete", location=buffer, message="its pages are too scattered to list")]
        return [
            PageRun(buffer=buffer, slot=slot, first_page=start, pages=end - start, reads=read, writes=written)
            for (start, end), read, written in runs
        ]


def _l2_occupancy(every: list[Access], found: list[Flow]) -> Iterator[L2Occupancy]:
    """Data is live from the task that writes it to the last one that reads it."""
    last_use = {access: access.task for access in every if access.place == L2 and access.is_write}
    last_use |= {flow.write: flow.read.task for flow in found if flow.write.place == L2}
    live: dict[int, list[Pattern]] = defaultdict(list)
    for write, last in last_use.items():
        for task in range(write.task, last + 1):
            live[task].append(write.pattern)
    for task, patterns in sorted(live.items()):
        yield L2Occupancy(task=task, bytes=_touched(patterns, 1), top=max(pattern.end for pattern in patterns))


def _grains(pattern: Pattern, grain: int) -> int | None:
    try:
        return grains_of(pattern, grain)
    except TooIrregular:
        return None


def _touched(patterns: list[Pattern], grain: int) -> int | None:
    try:
        return grains_touched(patterns, grain)
    except TooIrregular:
        return None


def _total(counts: Iterable[int | None]) -> int | None:
    listed = list(counts)
    return None if None in listed else sum(filter(None, listed))
