"""Run jobs in local worker processes. A crash, a hang or too much memory costs only its own job."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from anefw.environment import Environment
from anefw.errors import describe_failure
from anefw.pipeline.jobs import Failure, Files, Job, Result
from anefw.pipeline.workers import bundles, child
from anefw.pipeline.workers.host import private_memory, worker_context

DEFAULT_JOB_SECONDS = 600.0

_WATCH_SECONDS = 0.05
_SHARE_OF_MEMORY = 0.75
_TRIES = 3
_CHANNEL_FAULT = 1
"""The exit code of a pebble worker that waited in vain for the channel, whose lock a killed worker still holds."""


class Limits(NamedTuple):
    """For one job."""

    seconds: float
    memory: int | None
    """Bytes. By default the workers share three quarters of the machine's."""


class Pool(Protocol):
    @property
    def workers(self) -> int: ...

    queued_per_worker: int

    def submit(self, jobs: Sequence[Job]) -> list[Future[Result]]:
        """A job that fails has a `Failure` as its result."""

    def in_turn(self, out: Iterable[Job]) -> Iterable[Job]:
        """The unfinished jobs, given as they were submitted, in the order in which workers take them."""


class _Ticket(NamedTuple):
    job: Job
    result: Future[Result]
    tries_left: int = _TRIES
    """Of those that a broken pool may cost."""


class _Flight(NamedTuple):
    """Jobs that a pool of processes has been given."""

    tickets: list[_Ticket]
    sent: Files | None
    processes: Any


class LocalPool:
    """Its processes start with the first job."""

    queued_per_worker = 3 * bundles.MAX_JOBS

    def __init__(self, environment: Environment, workers: int, limits: Limits, *, may_fork: bool = True) -> None:
        self.workers = workers
        self._environment = environment
        self._limits = limits
        self._context = worker_context(may_fork)
        self._processes: Any = None
        self._lock = threading.Lock()
        self._retries = ThreadPoolExecutor(1)  # Workers die with the thread that starts them, so it must last.
        self._closed = threading.Event()
        self._pace = bundles.Pace()
        self._flights: dict[Future[Any], _Flight] = {}
        self._killed: dict[int, str] = {}
        self._watcher: threading.Thread | None = None

    def submit(self, jobs: Sequence[Job], sent: Files | None = None) -> list[Future[Result]]:
        tickets = [_Ticket(job, Future()) for job in jobs]
        quick: list[_Ticket] = []
        for ticket in tickets:
            if len(tickets) > 1 and self._pace.is_quick(ticket.job):
                quick.append(ticket)
            else:
                self._schedule([ticket], sent)
        for start in range(0, len(quick), bundles.MAX_JOBS):
            self._schedule(quick[start : start + bundles.MAX_JOBS], sent)
        return [ticket.result for ticket in tickets]

    def in_turn(self, out: Iterable[Job]) -> Iterable[Job]:
        """A job that a bundle handed back has gone to the end of the queue."""
        return (flight.tickets[0].job for flight in self._flights.copy().values())

    def close(self) -> None:
        self._closed.set()
        self._retries.shutdown(cancel_futures=True)
        if self._processes:
            self._processes.stop()
            self._processes.join()

    def _schedule(self, tickets: list[_Ticket], sent: Files | None) -> None:
        timeout = self._limits.seconds if len(tickets) == 1 else min(self._limits.seconds, bundles.LIMIT_SECONDS)
        with self._lock:
            while (future := self._offer([ticket.job for ticket in tickets], sent, timeout)) is None:
                self._restart()
            self._flights[future] = _Flight(tickets, sent, self._processes)
        future.add_done_callback(lambda future: self._finish(future, future.exception()))

    def _offer(self, jobs: list[Job], sent: Files | None, timeout: float) -> Future[Any] | None:
        with suppress(RuntimeError):  # It is broken.
            return self._processes.schedule(child.run, (jobs, sent), timeout=timeout) if self._processes else None
        return None

    def _finish(self, future: Future[list[tuple[Result, float]]], error: BaseException | None) -> None:
        if not (flight := self._flights.pop(future, None)):
            return
        tickets, is_bundle = flight.tickets, len(flight.tickets) > 1
        # A pool breaks when a worker is killed while idle or in mid-message, for which no other job is to blame.
        lost_channel = getattr(error, "exitcode", None) == _CHANNEL_FAULT and tickets[0].tries_left == _TRIES
        is_broken = lost_channel or isinstance(error, BrokenProcessPool)
        done = [] if error else future.result()
        if error and not is_bundle and not (is_broken and tickets[0].tries_left):
            done.append((Failure(self._cause(error)), self._limits.seconds))
        for ticket, (result, seconds) in zip(tickets, done, strict=False):
            self._pace.note(ticket.job, seconds)
            ticket.result.set_result(result)
        with suppress(RuntimeError):  # The pool is closed.
            for ticket in tickets[len(done) :]:
                again = ticket if is_bundle else ticket._replace(tries_left=ticket.tries_left - 1)
                self._retries.submit(self._schedule, [again], flight.sent)

    def _restart(self) -> None:
        from pebble import CONSTS, ProcessPool

        CONSTS.sleep_unit, CONSTS.term_timeout = 0.02, 0.2  # A stop must take moments, even with a job stuck in C.
        if self._processes:
            self._processes.stop()
            self._processes.join()
        start = {"initializer": child.start, "initargs": (self._environment, os.getpid())}
        self._processes = ProcessPool(self.workers, context=self._context, **start)
        if self._processes.active and self._watcher is None:
            self._watcher = threading.Thread(target=self._watch, daemon=True)
            self._watcher.start()

    def _watch(self) -> None:
        import psutil

        limit = self._limits.memory or int(_SHARE_OF_MEMORY * psutil.virtual_memory().total / self.workers)
        while not self._closed.wait(_WATCH_SECONDS):
            self._enforce_memory_limit(limit)
            # pebble never answers for the jobs that were still in its queue when it broke.
            for future, flight in self._flights.copy().items():
                if not flight.processes.active and not future.done():
                    self._finish(future, BrokenProcessPool("the workers were lost"))

    def _enforce_memory_limit(self, limit: int) -> None:
        """Count the pages in use. A limit on address space would also count mapped files and unused reserves."""
        for process in multiprocessing.active_children():
            with suppress(OSError):  # It has just ended.
                if process.pid and "pebble" in process.name and private_memory(process.pid) > limit:
                    self._killed[process.pid] = f"it ran out of memory: the limit is {limit >> 20} MiB"
                    process.kill()

    def _cause(self, error: BaseException) -> str:
        from pebble import ProcessExpired

        if isinstance(error, TimeoutError):
            return f"timed out after {self._limits.seconds:g} s"
        if isinstance(error, ProcessExpired):
            return self._killed.pop(error.pid, None) or f"its worker died: {_cause_of_death(error.exitcode)}"
        return describe_failure(error)


def _cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"it exited with code {exit_code}"
    hint = ", perhaps for want of memory" if -exit_code == signal.SIGKILL else ""
    return f"signal {-exit_code}, {signal.strsignal(-exit_code)}{hint}"
