"""Keep the workers busy with the jobs of a bounded number of files."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue

from anefw.pipeline.batch import Work
from anefw.pipeline.jobs import Job, Result
from anefw.pipeline.workers.pool import Pool

_TICK_SECONDS = 0.25


@dataclass
class _Wait:
    work: Work
    expected: int
    results: dict[int, Result]


def run_all(works: Iterator[Work | None], pool: Pool, tick: Callable[[list[Job]], None]) -> None:
    """Run until `works` has nothing for now and no job is out. `tick` gets the jobs that are running."""
    ready: deque[tuple[_Wait, int, Job]] = deque()
    out: dict[Future[Result], tuple[_Wait, int, Job]] = {}
    done: SimpleQueue[Future[Result]] = SimpleQueue()

    def advance(work: Work, results: list[Result] | None) -> None:
        try:
            jobs = next(work) if results is None else work.send(results)
        except StopIteration:
            return
        waiting = _Wait(work, len(jobs), {})
        ready.extend((waiting, position, job) for position, job in enumerate(jobs))

    while True:
        workers = pool.workers
        room = pool.queued_per_worker * workers - len(out)
        while len(ready) < room and (work := next(works)):
            advance(work, None)
        going = [ready.popleft() for _ in range(min(room, len(ready)))]
        for entry, future in zip(going, pool.submit([job for _, _, job in going]), strict=True):
            out[future] = entry
            future.add_done_callback(done.put)
        tick(list(islice(pool.in_turn(job for _, _, job in out.values()), workers)))
        if not out:
            return
        for future in _drain(done):
            waiting, position, _ = out.pop(future)
            waiting.results[position] = future.result()
            if len(waiting.results) == waiting.expected:
                advance(waiting.work, [waiting.results[position] for position in range(waiting.expected)])


def _drain(done: SimpleQueue[Future[Result]]) -> Iterator[Future[Result]]:
    """Wait a moment for one, then take all that are there."""
    with suppress(Empty):
        yield done.get(timeout=_TICK_SECONDS)
        while True:
            yield done.get_nowait()
