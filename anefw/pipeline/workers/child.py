"""The life of a worker process."""

import gc
import os
import signal
import sys
import threading
import time

from anefw.environment import Environment
from anefw.pipeline.jobs import Files, Job, Result, Worker
from anefw.pipeline.workers.bundles import START_SECONDS

_PR_SET_PDEATHSIG = 1

_worker: Worker


def start(environment: Environment, parent: int) -> None:
    global _worker
    _die_with(parent)
    _worker = Worker(environment)
    # Jobs make millions of objects and few cycles. The usual pace of collection costs a third of their time.
    gc.freeze()
    gc.set_threshold(200_000)
    sys.stdout = sys.stderr  # What a plugin prints is not the command's data.


def run(jobs: list[Job], sent: Files | None) -> list[tuple[Result, float]]:
    """The result and the CPU seconds of the first job, and of as many more as start in time."""
    done: list[tuple[Result, float]] = []
    begun = time.perf_counter()
    for job in jobs:
        if done and time.perf_counter() - begun > START_SECONDS:
            break
        started = time.process_time()
        done.append((_worker.run(job, sent), time.process_time() - started))
    return done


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
