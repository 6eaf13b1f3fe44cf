"""Run jobs in local worker processes. A crash or a hang costs only its own job."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import Future

from pebble import CONSTS, ProcessExpired, ProcessPool

from anefw.environment import Environment
from anefw.errors import describe_failure
from anefw.pipeline.jobs import Failure, Job, Result, Worker

DEFAULT_JOB_SECONDS = 600.0

_worker: Worker


class LocalPool:
    def __init__(self, environment: Environment, workers: int, timeout: float) -> None:
        self.workers = workers
        self._timeout = timeout
        CONSTS.sleep_unit = 0.02  # How late the pool notices that it is stopped.
        # Forking keeps the specs that are read already, and asks no `__main__` guard of users' scripts.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._pool = ProcessPool(workers, initializer=_start, initargs=(environment, os.getpid()), context=context)

    def submit(self, job: Job) -> Future[Result]:
        future: Future[Result] = self._pool.schedule(_run, (job,), timeout=self._timeout)
        return future

    def result(self, future: Future[Result]) -> Result:
        try:
            return future.result()
        except TimeoutError:
            return Failure(f"timed out after {self._timeout:g} s")
        except ProcessExpired as error:
            return Failure(f"its worker died: {_cause_of_death(error.exitcode)}")
        except Exception as error:
            return Failure(describe_failure(error))

    def close(self) -> None:
        self._pool.stop()
        self._pool.join()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"it exited with code {exit_code}"
    hint = ", perhaps for want of memory" if -exit_code == signal.SIGKILL else ""
    return f"signal {-exit_code}, {signal.strsignal(-exit_code)}{hint}"


def _start(environment: Environment, parent: int) -> None:
    global _worker
    _worker = Worker(environment)
    # Jobs make millions of objects and few cycles. The usual pace of collection costs a third of their time.
    gc.freeze()
    gc.set_threshold(200_000)
    sys.stdout = sys.stderr  # What a plugin prints is not the command's data.
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run(job: Job) -> Result:
    return _worker.run(job)
