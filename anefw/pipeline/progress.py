"""Progress on stderr: a bar with the running jobs on a terminal, and now and then a line in a log."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from anefw.pipeline.jobs import CorpusJob, Job, LoadJob
from anefw.pipeline.summary import Summary
from anefw.text import printable

_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 30
_JOBS_SHOWN = 8

Show = Callable[[list[str]], None]


@contextmanager
def progress_display(roots: list[Path], summary: Summary, wanted: bool) -> Iterator[Callable[[list[Job]], None]]:
    """Yield a function to call often with the running jobs."""
    if not wanted:
        yield lambda jobs: None
    elif sys.stderr.isatty():
        with _bar(roots, summary) as show:
            yield _Clock(show, _REDRAW_SECONDS).tick
    else:
        yield _Clock(lambda lines: print(f"{summary}; running {', '.join(lines)}", file=sys.stderr), _LOG_SECONDS).tick


class _Clock:
    def __init__(self, show: Show, interval: float) -> None:
        self._show = show
        self._interval = interval
        self._shown = time.monotonic()
        self._started: dict[int, tuple[Job, float]] = {}

    def tick(self, jobs: list[Job]) -> None:
        now = time.monotonic()
        self._started = {id(job): self._started.get(id(job), (job, now)) for job in jobs[:_JOBS_SHOWN]}
        if jobs and now - self._shown > self._interval:
            self._shown = now
            self._show([printable(f"{_describe(job)} ({now - since:.0f} s)") for job, since in self._started.values()])


@contextmanager
def _bar(roots: list[Path], summary: Summary) -> Iterator[Show]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
    from rich.text import Text

    total = sum(sum(len(files) for _, _, files in os.walk(root)) if root.is_dir() else 1 for root in roots)
    bar = Progress(BarColumn(), MofNCompleteColumn(), "files", TimeElapsedColumn())
    task = bar.add_task("", total=total)
    # No refresh thread: workers are forked while the bar is up.
    quiet = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
    with Live(bar, console=Console(stderr=True), transient=True, **quiet) as live:  # type: ignore[arg-type]

        def show(lines: list[str]) -> None:
            bar.update(task, completed=summary.files, total=max(total, summary.files + 1))
            live.update(Group(bar, *(Text(line, no_wrap=True) for line in lines)), refresh=True)

        yield show


def _describe(job: Job) -> str:
    if isinstance(job, CorpusJob):
        return f"{job.analyzer}: {job.generation}"
    return f"{'load' if isinstance(job, LoadJob) else job.analyzer}: {Path(job.locator.name).name}"
