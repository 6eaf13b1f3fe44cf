"""Run jobs in local worker processes. A crash, a hang or a glut of memory costs only its own job."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

from anefw.environment import Environment
from anefw.errors import describe_failure
from anefw.pipeline import bundles, child
from anefw.pipeline.jobs import Failure, Files, Job, Result

DEFAULT_JOB_SECONDS = 600.0

_WATCH_SECONDS = 0.05
_SHARE_OF_MEMORY = 0.75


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


class _Ticket(NamedTuple):
    job: Job
    result: Future[Result]
    may_retry: bool = True


class LocalPool:
    """Its processes start with the first job."""

    queued_per_worker = 3 * bundles.MAX_JOBS

    def __init__(self, environment: Environment, workers: int, limits: Limits, *, may_fork: bool = True) -> None:
        self.workers = workers
        self._environment = environment
        self._limits = limits
        # Forking keeps the specs that are read already, and asks no `__main__` guard of users' scripts.
        self._context = multiprocessing.get_context("fork" if may_fork and sys.platform == "linux" else "spawn")
        self._processes: Any = None
        self._lock = threading.Lock()
        self._retries = ThreadPoolExecutor(1)  # Workers die with the thread that starts them, so it must last.
        self._closed = threading.Event()
        self._pace = bundles.Pace()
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

    def close(self) -> None:
        self._closed.set()
        self._retries.shutdown(cancel_futures=True)
        if self._processes:
            self._processes.stop()
            self._processes.join()

    def _schedule(self, tickets: list[_Ticket], sent: Files | None) -> None:
        timeout = self._limits.seconds if len(tickets) == 1 else min(self._limits.seconds, bundles.LIMIT_SECONDS)
        with self._lock:
            if self._processes is None or not self._processes.active:
                self._restart()
            future = self._processes.schedule(child.run, ([ticket.job for ticket in tickets], sent), timeout=timeout)
        future.add_done_callback(partial(self._finish, tickets, sent))

    def _finish(self, tickets: list[_Ticket], sent: Files | None, future: Future[list[tuple[Result, float]]]) -> None:
        error = future.exception()
        # A pool breaks when an idle worker is killed, for which no job is to blame.
        is_blameless = len(tickets) > 1 or (isinstance(error, BrokenProcessPool) and tickets[0].may_retry)
        done = [] if error else future.result()
        if error and not is_blameless:
            done.append((Failure(self._cause(error)), self._limits.seconds))
        for ticket, (result, seconds) in zip(tickets, done, strict=False):
            self._pace.note(ticket.job, seconds)
            ticket.result.set_result(result)
        with suppress(RuntimeError):  # The pool is closed.
            for ticket in tickets[len(done) :]:
                self._retries.submit(self._schedule, [ticket._replace(may_retry=len(tickets) > 1)], sent)

    def _restart(self) -> None:
        from pebble import CONSTS, ProcessPool

        CONSTS.sleep_unit, CONSTS.term_timeout = 0.02, 0.2  # A stop must take moments, even with a job stuck in C.
        if self._processes:
            self._processes.stop()
            self._processes.join()
        start = {"initializer": child.start, "initargs": (self._environment, os.getpid())}
        self._processes = ProcessPool(self.workers, context=self._context, **start)
        if self._processes.active and self._watcher is None:
            self._watcher = threading.Thread(target=self._watch_memory, daemon=True)
            self._watcher.start()

    def _watch_memory(self) -> None:
        """Count the pages in use. A limit on address space would also count mapped files and unused reserves."""
        import psutil

        limit = self._limits.memory or int(_SHARE_OF_MEMORY * psutil.virtual_memory().total / self.workers)
        while not self._closed.wait(_WATCH_SECONDS):
            for process in multiprocessing.active_children():
                with suppress(psutil.Error):
                    usage = psutil.Process(process.pid).memory_info()
                    if "pebble" in process.name and usage.rss - getattr(usage, "shared", 0) > limit:
                        self._killed[process.pid or 0] = f"it ran out of memory: the limit is {limit >> 20} MiB"
                        process.kill()

    def _cause(self, error: BaseException) -> str:
        from pebble import ProcessExpired

        if isinstance(error, TimeoutError):
            return f"timed out after {self._limits.seconds:g} s"
        if isinstance(error, ProcessExpired):
            return self._killed.pop(error.pid, None) or f"its worker died: {_cause_of_death(error.exitcode)}"
        return describe_failure(error)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"it exited with code {exit_code}"
    hint = ", perhaps for want of memory" if -exit_code == signal.SIGKILL else ""
    return f"signal {-exit_code}, {signal.strsignal(-exit_code)}{hint}"
