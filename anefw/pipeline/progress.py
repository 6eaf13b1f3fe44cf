"""The progress bar, on stderr, and only where that is a terminal."""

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


@contextmanager
def progress_bar(roots: list[Path], summary: Summary, wanted: bool) -> Iterator[Callable[[list[Job]], None]]:
    if not (wanted and sys.stderr.isatty()):
        yield lambda jobs: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    total = sum(sum(len(files) for _, _, files in os.walk(root)) if root.is_dir() else 1 for root in roots)
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    # No refresh thread: workers are forked while the bar is up.
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task, drawn = bar.add_task("", total=total), 0.0

    def tick(jobs: list[Job]) -> None:
        nonlocal drawn
        if jobs and time.monotonic() - drawn > _REDRAW_SECONDS:
            drawn = time.monotonic()
            description = printable(_describe(jobs[0]))
            bar.update(
                task,
                completed=summary.files,
                total=max(total, summary.files + 1),
                description=description,
                refresh=True,
            )

    with bar:
        yield tick


def _describe(job: Job) -> str:
    if isinstance(job, CorpusJob):
        return f"{job.analyzer}: {job.generation}"
    return f"{'load' if isinstance(job, LoadJob) else job.analyzer}: {Path(job.locator.name).name}"
