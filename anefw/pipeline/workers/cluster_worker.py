"""What runs on a Dask worker: a check of its versions, and each job in a child that can be killed."""

import multiprocessing
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from anefw.environment import Environment
from anefw.pipeline.jobs import Job, Result
from anefw.pipeline.workers.pool import Limits, LocalPool


# Dask looks inside tuples, lists and dicts for tasks, so what crosses to it is none of those.
class Session:
    """One batch."""

    def __init__(
        self, name: str, plugin_dirs: list[Path], spec_dirs: list[Path], versions: dict[str, str], limits: Limits
    ) -> None:
        self.name = name
        self.folders = {"ANEFW_PLUGIN_DIR": plugin_dirs, "ANEFW_SPEC_DIR": spec_dirs}
        self.versions = versions
        self.limits = limits


class Parcel:
    def __init__(self, job: Job | None, files: dict[Path, bytes] | None) -> None:
        self.job = job
        self.files = files


@dataclass(frozen=True)
class Refusal:
    reason: str


_lock = threading.Lock()
_pools: dict[str, LocalPool | Refusal] = {}


def differences(session: Session) -> str:
    """How this worker's plugins and specs differ from the batch's. Empty if they do not."""
    own, wanted = _environment(session).versions(), session.versions
    differing = sorted(name for name in own.keys() | wanted.keys() if own.get(name) != wanted.get(name))
    return ", ".join(
        f"{name} is {own.get(name, 'missing')} there, {wanted.get(name, 'missing')} here" for name in differing
    )


def run(session: Session, parcel: Parcel, scattered: Parcel | None) -> Result | Refusal:
    with _lock:
        if session.name not in _pools:
            _pools[session.name] = _open(session)
        pool = _pools[session.name]
    assert parcel.job is not None
    return pool if isinstance(pool, Refusal) else pool.submit([parcel.job], (scattered or parcel).files)[0].result()


def close_session(name: str) -> None:
    """Its jobs that still run end as failures."""
    with _lock:
        pool, _pools[name] = _pools.get(name), Refusal("the batch is over")
    if isinstance(pool, LocalPool):
        pool.close()


def _open(session: Session) -> LocalPool | Refusal:
    from distributed import get_worker

    if reason := differences(session):
        return Refusal(f"its worker was refused: {reason}")
    # Dask's nanny makes its worker a daemon, and those may have no children. Ours die with it all the same.
    multiprocessing.current_process().daemon = False
    return LocalPool(_environment(session), get_worker().state.nthreads, session.limits, may_fork=False)


def _environment(session: Session) -> Environment:
    """The folders that the worker's own variables name, or else the batch's, where they exist here too."""
    plugin_dirs, spec_dirs = (
        os.environ[variable].split(os.pathsep)
        if os.environ.get(variable)
        else [path for path in folders if path.is_dir()]
        for variable, folders in session.folders.items()
    )
    return Environment(plugin_dirs, spec_dirs)
