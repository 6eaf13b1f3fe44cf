"""Keep the workers busy with the jobs of a bounded number of files."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from anefw.pipeline.batch import Work
from anefw.pipeline.jobs import AnalyzeJob, Job, Result
from anefw.pipeline.runs import Waiting
from anefw.pipeline.workers.pool import Pool

_TICK_SECONDS = 0.25
_SPARE_PARTS = 1
"""Waiting in the pool, so that a worker that ends one part need not wait for the next."""


@dataclass
class _Wait:
    """A coroutine, and the results that it has got of what it waits for."""

    work: Waiting[Any]
    expected: int
    results: dict[int, Any]
    awaited_as: "_Slot | None"


class _Slot(NamedTuple):
    """Where a result goes."""

    waiting: _Wait
    position: int


def run_all(works: Iterator[Work | None], pool: Pool, tick: Callable[[list[Job]], None]) -> None:
    """Run until `works` has nothing for now and no job is out. `tick` gets the jobs that are running."""
    ready: deque[tuple[_Slot, Job]] = deque()
    out: dict[Future[Result], tuple[_Slot, Job]] = {}
    done: SimpleQueue[Future[Result]] = SimpleQueue()

    def advance(work: Waiting[Any], results: list[Any] | None, awaited_as: _Slot | None) -> None:
        try:
            wanted = next(work) if results is None else work.send(results)
            while not wanted:
                wanted = work.send([])
        except StopIteration as end:
            if awaited_as:
                deliver(awaited_as, end.value)
            return
        waiting = _Wait(work, len(wanted), {}, awaited_as)
        for position, one in enumerate(wanted):
            if isinstance(one, Generator):
                advance(one, None, _Slot(waiting, position))
            elif isinstance(one, AnalyzeJob) and one.results is not None:
                # It cannot be spread over the workers, so it runs while the others still have parts to do.
                ready.appendleft((_Slot(waiting, position), one))
            else:
                ready.append((_Slot(waiting, position), one))

    def deliver(slot: _Slot, result: object) -> None:
        waiting = slot.waiting
        waiting.results[slot.position] = result
        if len(waiting.results) == waiting.expected:
            results = [waiting.results[position] for position in range(waiting.expected)]
            advance(waiting.work, results, waiting.awaited_as)

    while True:
        workers = pool.workers
        room = pool.queued_per_worker * workers - len(out)
        while len(ready) < room and (work := next(works)):
            advance(work, None, None)
        parts_out = sum(_is_part(job) for _, job in out.values())
        going = list(islice(_in_order(ready, workers + _SPARE_PARTS - parts_out), max(room, 0)))
        for entry, future in zip(going, pool.submit([job for _, job in going]), strict=True):
            out[future] = entry
            future.add_done_callback(done.put)
        tick(list(islice(pool.in_turn(job for _, job in out.values()), workers)))
        if not out:
            return
        for future in _drain(done):
            slot, _ = out.pop(future)
            deliver(slot, future.result())


def _in_order(ready: deque[tuple[_Slot, Job]], most_parts: int) -> Iterator[tuple[_Slot, Job]]:
    """Take jobs up to the first part that is too many. Nothing can overtake a job once the pool has it."""
    while ready:
        if _is_part(ready[0][1]):
            if most_parts <= 0:
                return
            most_parts -= 1
        yield ready.popleft()


def _is_part(job: Job) -> bool:
    return isinstance(job, AnalyzeJob) and job.part is not None


def _drain(done: SimpleQueue[Future[Result]]) -> Iterator[Future[Result]]:
    """Wait a moment for one, then take all that are there."""
    with suppress(Empty):
        yield done.get(timeout=_TICK_SECONDS)
        while True:
            yield done.get_nowait()
