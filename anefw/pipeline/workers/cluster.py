"""Run jobs on a Dask cluster. Files travel with their jobs, so the workers need no shared disk."""

import time
import uuid
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError, describe_failure
from anefw.pipeline.jobs import CorpusJob, Failure, Job, Result
from anefw.pipeline.workers import cluster_worker
from anefw.pipeline.workers.cluster_worker import Refusal, Session
from anefw.pipeline.workers.pool import Limits, LocalPool

MAX_SENT_BYTES = 512 << 20
"""A larger file is analysed where it is."""

_INLINE_BYTES = 256 << 10
_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 60
_SURVEY_SECONDS = 1
_TRIES = 4


class ClusterPool:
    queued_per_worker = 4

    def __init__(self, address: str, environment: Environment, limits: Limits, local: LocalPool) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UsageError("--scheduler needs Dask: install anefw with its `cluster` extra") from None
        try:
            self._client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise AnefwError(f"no Dask scheduler at {address}: {error}") from None
        self.refused: dict[str, str] = {}
        """Why each worker that gets no jobs was refused, by its address."""
        self._local = local
        self._accepted: dict[str, int] = {}
        self._out: dict[Any, list[str]] = {}
        self._surveyed = self._last_staffed = time.monotonic()
        self._scatter = lru_cache(maxsize=8)(self._scatter_files)
        folders = environment.plugin_dirs, [folder.absolute() for folder in environment.user_spec_dirs]
        self._session = Session(uuid.uuid4().hex, *folders, environment.versions(), limits)
        try:
            while not self._survey():
                time.sleep(0.2)
        except BaseException:
            self.close()
            raise

    @property
    def workers(self) -> int:
        """The threads of the accepted workers. Asking is what notices workers that come and go."""
        if time.monotonic() - self._surveyed > _SURVEY_SECONDS:
            self._survey()
        return max(sum(self._accepted.values()), 1)

    def submit(self, jobs: Sequence[Job]) -> list[Future[Result]]:
        return list(map(self._submit, jobs))

    def in_turn(self, out: Iterable[Job]) -> Iterable[Job]:
        return out

    def _submit(self, job: Job) -> Future[Result]:
        try:
            stays = (
                isinstance(job, CorpusJob)
                or job.locator.listing.hints.is_model  # Its format reads it from the disk.
                or sum(path.stat().st_size for path in job.locator.files) > MAX_SENT_BYTES
            )
        except OSError:
            stays = True  # The local worker reports it in the usual words.
        if stays:
            return self._local.submit([job])[0]
        result: Future[Result] = Future()
        self._send(job, result, _TRIES)
        return result

    def close(self) -> None:
        with suppress(Exception):
            self._client.run(cluster_worker.close_session, self._session.name, on_error="ignore", callback_timeout=5)
        self._client.close()

    def _survey(self) -> bool:
        """Check the versions of new workers. Return whether any worker is accepted."""
        try:
            threads = self._client.nthreads()
            new = list(threads.keys() - self._accepted.keys() - self.refused.keys())
            answers = (
                self._client.run(cluster_worker.differences, self._session, workers=new, on_error="return")
                if new
                else {}
            )
        except Exception as error:
            raise AnefwError(f"the Dask scheduler was lost: {describe_failure(error)}") from None
        for address, answer in answers.items():
            if answer and not isinstance(answer, OSError):
                self.refused[address] = answer if isinstance(answer, str) else describe_failure(answer)
        accepted = self._accepted.keys() | {address for address, answer in answers.items() if not answer}
        self._accepted = {address: count for address, count in threads.items() if address in accepted}
        self._surveyed = time.monotonic()
        if self._accepted:
            self._last_staffed = self._surveyed
            # Dask moves a lost worker's job to another that it may use. If none is left, it is sent anew.
            if stranded := [remote for remote, allowed in list(self._out.items()) if not threads.keys() & allowed]:
                self._client.cancel(stranded)
        elif threads and threads.keys() <= self.refused.keys():
            address = min(threads)
            raise AnefwError(f"every Dask worker was refused; {address}: {self.refused[address]}")
        elif self._surveyed - self._last_staffed > _WAIT_FOR_WORKERS_SECONDS:
            raise AnefwError(f"the Dask cluster has had no worker for {_WAIT_FOR_WORKERS_SECONDS} s")
        return bool(self._accepted)

    def _send(self, job: Any, result: Future[Result], tries: int) -> None:
        def finish(remote: Any) -> None:
            del self._out[remote]
            try:
                answer = remote.result()
            except BaseException as error:  # Its worker was lost too often, or took the only copy of its file along.
                self._scatter.cache_clear()
                answer = Refusal(f"the cluster lost it: {type(error).__name__}")
            if not isinstance(answer, Refusal):
                result.set_result(answer)
            elif tries > 1:
                self._send(job, result, tries - 1)
            else:
                result.set_result(Failure(answer.reason))

        try:
            paths = tuple(job.locator.files)
            is_small = sum(path.stat().st_size for path in paths) < _INLINE_BYTES
            parcel = cluster_worker.Parcel(job, _read(paths) if is_small else None)
            arguments = self._session, parcel, None if is_small else self._scatter(paths)
            allowed = list(self._accepted) or ["no worker yet"]
            remote = self._client.submit(
                cluster_worker.run, *arguments, key=f"anefw-{uuid.uuid4().hex}", workers=allowed
            )
            self._out[remote] = allowed
            remote.add_done_callback(finish)
        except Exception as error:
            result.set_result(Failure(describe_failure(error)))

    def _scatter_files(self, paths: tuple[Path, ...]) -> Any:
        """A large file goes once, and serves all its jobs."""
        return self._client.scatter(cluster_worker.Parcel(None, _read(paths)), hash=False, direct=False)


def _read(paths: tuple[Path, ...]) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in paths}
