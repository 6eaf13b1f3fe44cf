"""Keep the workers busy with the jobs of a bounded number of files."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from anefw.pipeline.batch import Work
from anefw.pipeline.jobs import Job, Result
from anefw.pipeline.pool import Pool

_QUEUED_PER_WORKER = 4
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
        while len(out) < _QUEUED_PER_WORKER * workers:
            if ready:
                future = pool.submit(ready[0][2])
                out[future] = ready.popleft()
                future.add_done_callback(done.put)
            elif work := next(works):
                advance(work, None)
            else:
                break
        tick([job for _, _, job in out.values()][:workers])  # Jobs start in the order that they went out.
        if not out:
            return
        try:
            future = done.get(timeout=_TICK_SECONDS)
        except Empty:
            continue
        waiting, position, _ = out.pop(future)
        waiting.results[position] = future.result()
        if len(waiting.results) == waiting.expected:
            advance(waiting.work, [waiting.results[position] for position in range(waiting.expected)])
