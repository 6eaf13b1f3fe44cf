"""Send quick jobs to a worker several at a time, since a round trip costs more than a small program does."""

from pathlib import Path

from anefw.pipeline.jobs import AnalyzeJob, CorpusJob, Job

MAX_JOBS = 16
START_SECONDS = 0.2
"""A worker starts no further job of a bundle after this long, and hands the rest back."""
LIMIT_SECONDS = 3.0
"""A bundle that takes longer, or that crashes, has its jobs run again one by one under their own limits."""

_QUICK_SECONDS = 0.05
_QUICK_STREAK = 8
_SMALL_BYTES = 1 << 20


class Pace:
    """Remembers which kinds of job have lately been quick."""

    def __init__(self) -> None:
        self._streaks: dict[tuple[str, str], int] = {}

    def note(self, job: Job, seconds: float) -> None:
        kind = _kind(job)
        self._streaks[kind] = self._streaks.get(kind, 0) + 1 if seconds < _QUICK_SECONDS else 0

    def is_quick(self, job: Job) -> bool:
        if isinstance(job, CorpusJob) or self._streaks.get(_kind(job), 0) < _QUICK_STREAK:
            return False
        return _size(job.locator.path) < _SMALL_BYTES


def _kind(job: Job) -> tuple[str, str]:
    if isinstance(job, CorpusJob):
        return job.analyzer, ""
    return job.analyzer if isinstance(job, AnalyzeJob) else "", job.locator.path.suffix


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
