"""Run jobs in local worker processes. A crash, a hang or a glut of memory costs only its own job."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from anefw.environment import Environment
from anefw.errors import describe_failure
from anefw.pipeline.jobs import Failure, Job, Result, Worker

DEFAULT_JOB_SECONDS = 600.0

_WATCH_SECONDS = 0.05
_SHARE_OF_MEMORY = 0.75
_PR_SET_PDEATHSIG = 1

_worker: Worker


class Limits(NamedTuple):
    """For one job."""

    seconds: float
    memory: int | None
    """Bytes. By default the workers share three quarters of the machine's."""


class Pool(Protocol):
    @property
    def workers(self) -> int: ...

    def submit(self, job: Job) -> Future[Result]:
        """A job that fails has a `Failure` as its result."""


class LocalPool:
    """Its processes start with the first job."""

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
        self._killed: dict[int, str] = {}
        self._watcher: threading.Thread | None = None

    def submit(self, job: Job, sent: Mapping[Path, bytes] | None = None) -> Future[Result]:
        result: Future[Result] = Future()
        self._schedule(job, sent, result, may_retry=True)
        return result

    def close(self) -> None:
        self._closed.set()
        self._retries.shutdown(cancel_futures=True)
        if self._processes:
            self._processes.stop()
            self._processes.join()

    def _schedule(self, job: Job, sent: Mapping[Path, bytes] | None, result: Future[Result], may_retry: bool) -> None:
        def finish(future: Future[Result]) -> None:
            if may_retry and isinstance(future.exception(), BrokenProcessPool) and not self._closed.is_set():
                # Something killed an idle worker. This job is not to blame, and its pool's threads cannot restart it.
                self._retries.submit(self._schedule, job, sent, result, False)
            else:
                result.set_result(self._outcome(future))

        with self._lock:
            if self._processes is None or not self._processes.active:
                self._restart()
            self._processes.schedule(_run, (job, sent), timeout=self._limits.seconds).add_done_callback(finish)

    def _restart(self) -> None:
        from pebble import CONSTS, ProcessPool

        CONSTS.sleep_unit, CONSTS.term_timeout = 0.02, 0.2  # A stop must take moments, even with a job stuck in C.
        if self._processes:
            self._processes.stop()
            self._processes.join()
        start = {"initializer": _start, "initargs": (self._environment, os.getpid())}
        self._processes = ProcessPool(self.workers, context=self._context, **start)
        if self._processes.active and self._watcher is None:
            self._watcher = threading.Thread(target=self._watch_memory, daemon=True)
            self._watcher.start()

    def _watch_memory(self) -> None:
        """Count the pages in use. A limit on address space would also count mapped files and unused reserves."""
        import psutil

        limit = self._limits.memory or int(_SHARE_OF_MEMORY * psutil.virtual_memory().total / self.workers)
        while not self._closed.wait(_WATCH_SECONDS):
            for child in multiprocessing.active_children():
                with suppress(psutil.Error):
                    usage = psutil.Process(child.pid).memory_info()
                    if "pebble" in child.name and usage.rss - getattr(usage, "shared", 0) > limit:
                        self._killed[child.pid or 0] = f"it ran out of memory: the limit is {limit >> 20} MiB"
                        child.kill()

    def _outcome(self, future: Future[Result]) -> Result:
        from pebble import ProcessExpired

        try:
            return future.result()
        except TimeoutError:
            return Failure(f"timed out after {self._limits.seconds:g} s")
        except ProcessExpired as error:
            return Failure(self._killed.pop(error.pid, None) or f"its worker died: {_cause_of_death(error.exitcode)}")
        except BaseException as error:
            return Failure(describe_failure(error))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"it exited with code {exit_code}"
    hint = ", perhaps for want of memory" if -exit_code == signal.SIGKILL else ""
    return f"signal {-exit_code}, {signal.strsignal(-exit_code)}{hint}"


def _start(environment: Environment, parent: int) -> None:
    global _worker
    _die_with(parent)
    _worker = Worker(environment)
    # Jobs make millions of objects and few cycles. The usual pace of collection costs a third of their time.
    gc.freeze()
    gc.set_threshold(200_000)
    sys.stdout = sys.stderr  # What a plugin prints is not the command's data.


def _die_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if sys.platform == "linux":
        import ctypes

        # The kernel's signal also reaches a job that is stuck in C, where no thread of ours could run.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=watch, daemon=True).start()


def _run(job: Job, sent: Mapping[Path, bytes] | None) -> Result:
    return _worker.run(job, sent)
