"""What the pool needs from the operating system, where Linux and macOS differ."""

import ctypes
import mmap
import multiprocessing
import os
import sys
import threading
from functools import cache
from multiprocessing.context import BaseContext, SpawnContext, SpawnProcess
from pathlib import Path
from types import ModuleType

# macOS's `struct rusage_info_v0`, from <sys/resource.h>, as 64-bit words.
_RUSAGE_INFO_V0 = 0
_RUSAGE_WORDS = 12
_PHYS_FOOTPRINT_WORD = 9

_main_lock = threading.Lock()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def private_memory(pid: int) -> int:
    """The bytes that a process holds, without the files that it has mapped. Raises `OSError` if it is gone.

    psutil cannot say this on macOS: its `rss` counts mapped files, and its `uss` of another process needs root.
    """
    if hasattr(_libc(), "proc_pid_rusage"):
        usage = (ctypes.c_uint64 * _RUSAGE_WORDS)()
        if _libc().proc_pid_rusage(pid, _RUSAGE_INFO_V0, usage):
            raise ProcessLookupError(pid)
        return int(usage[_PHYS_FOOTPRINT_WORD])
    _, resident, file_backed, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    return (resident - file_backed) * mmap.PAGESIZE


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def worker_context(may_fork: bool) -> BaseContext:
    """Workers are forked on Linux, which keeps the specs that are read already, unless the program chose otherwise.

    A choice of `forkserver` gets `spawn`: a server's children could not tell when this process dies.
    """
    chosen = multiprocessing.get_start_method(allow_none=True)
    if may_fork and sys.platform == "linux" and chosen in (None, "fork"):
        return multiprocessing.get_context("fork")
    return _ContextWithoutMain()


class _ProcessWithoutMain(SpawnProcess):
    """A spawned process that does not run the user's script again, so that the script needs no `__main__` guard."""

    def start(self) -> None:
        with _main_lock:
            # multiprocessing finds the script through these two attributes. Other threads still see all its names.
            main, stand_in = sys.modules["__main__"], ModuleType("__main__")
            vars(stand_in).update(vars(main), __spec__=None, __file__=None)
            sys.modules["__main__"] = stand_in
            try:
                super().start()
            finally:
                sys.modules["__main__"] = main


class _ContextWithoutMain(SpawnContext):
    Process = _ProcessWithoutMain
