"""Keep the workers busy with the jobs of a bounded number of files."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from anefw.pipeline.batch import Work
from anefw.pipeline.jobs import Job, Result
from anefw.pipeline.pool import LocalPool

_QUEUED_PER_WORKER = 2
_TICK_SECONDS = 0.25


@dataclass
class _Wait:
    work: Work
    expected: int
    results: dict[int, Result]


def run_all(works: Iterator[Work | None], pool: LocalPool, tick: Callable[[list[Job]], None]) -> None:
    """Run until `works` has nothing for now and no job is out. `tick` gets the jobs that are out."""
    ready: deque[tuple[_Wait, int, Job]] = deque()
    out: dict[Future[Result], tuple[_Wait, int, Job]] = {}

    def advance(work: Work, results: list[Result] | None) -> None:
        try:
            jobs = next(work) if results is None else work.send(results)
        except StopIteration:
            return
        waiting = _Wait(work, len(jobs), {})
        ready.extend((waiting, position, job) for position, job in enumerate(jobs))

    while True:
        while len(out) < _QUEUED_PER_WORKER * pool.workers:
            if ready:
                out[pool.submit(ready[0][2])] = ready[0]
                ready.popleft()
            elif work := next(works):
                advance(work, None)
            else:
                break
        tick([job for _, _, job in out.values()])
        if not out:
            return
        for future in wait(out, _TICK_SECONDS, FIRST_COMPLETED).done:
            waiting, position, _ = out.pop(future)
            waiting.results[position] = pool.result(future)
            if len(waiting.results) == waiting.expected:
                advance(waiting.work, [waiting.results[position] for position in range(waiting.expected)])
