"""Analyse one image in the workers, and keep its findings in memory."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

from anefw.environment import Environment
from anefw.errors import AnefwError, blaming
from anefw.files.discovery import Discovery, flag_hints
from anefw.files.locator import MAX_NESTING
from anefw.kb.renaming import names_from
from anefw.kb.store import RunRow
from anefw.kb.tables import FindingTable, Row, table_for
from anefw.model.code import CodeImage
from anefw.model.findings import Finding
from anefw.model.images import Image
from anefw.pipeline.choice import Options, choose
from anefw.pipeline.jobs import Failure
from anefw.pipeline.plan import make_plan
from anefw.pipeline.progress import progress_display
from anefw.pipeline.runs import ImageRunner, Waiting
from anefw.pipeline.scheduler import run_all
from anefw.pipeline.summary import Summary
from anefw.pipeline.workers.host import usable_cores
from anefw.pipeline.workers.pool import DEFAULT_JOB_SECONDS, Limits, LocalPool

NOT_IN_FILE = "it does not hold this image, when it is loaded with these settings"


class Outcome(NamedTuple):
    findings: dict[type[Finding], Sequence[Finding]]
    failures: dict[str, str]
    """The cause by analyzer, each after the analyzers that it needs."""


class _RunsInMemory:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], list[Row]] = {}
        self.failures: dict[str, str] = {}

    def rows(self, image: str | None, table: FindingTable, analyzers: Sequence[str]) -> list[Row]:
        return [row for analyzer in analyzers for row in self._rows.get((analyzer, table.view), ())]

    def finish_run(self, run: RunRow, rows: Mapping[str, Iterable[Row]], seconds: float | None) -> None:
        self._rows |= {(run.analyzer, view): list(found) for view, found in rows.items()}

    def fail_run(self, run: RunRow, message: str) -> None:
        self.failures[run.analyzer] = message


def findings_of(
    path: Path,
    image: Image,
    kinds: Collection[type[Finding]],
    analyzers: Sequence[str],
    environment: Environment,
    *,
    generation: str | None = None,
    base: int | None = None,
    jobs: int | None = None,
    skip: Collection[str] = (),
    options: Options | None = None,
    timeout: float = DEFAULT_JOB_SECONDS,
    max_memory: int | None = None,
    progress: bool = False,
    **_of_batches: Any,
) -> Outcome:
    """What these analyzers find in an image of a file. The settings are those of `analyze`."""
    specs, runs = environment.specs, _RunsInMemory()
    steps = make_plan(environment, choose(environment, analyzers, skip, options or {}), {})
    runner = ImageRunner(runs, specs, steps, "all")

    def work() -> Waiting[None]:
        pending = [Discovery(specs, flag_hints(specs, generation, base), models=environment.model_formats).locate(path)]
        for locator in pending:
            if len(locator.members) > MAX_NESTING or isinstance(loaded := (yield from runner.load(locator)), Failure):
                continue
            if loaded.image.id == image.id:
                yield from runner.image(locator, loaded, {})
                return
            pending += [locator._replace(members=(*locator.members, member)) for member in enumerate(loaded.members)]
        raise AnefwError(NOT_IN_FILE)

    pool = LocalPool(environment, jobs or usable_cores(), Limits(timeout, max_memory))
    with blaming(path), closing(pool), progress_display([path], Summary(), progress) as show:
        run_all(chain([work()], repeat(None)), pool, show)

    def found(table: FindingTable) -> list[Row]:
        return runs.rows(None, table, list(steps))

    names = names_from(image.notes, found) if isinstance(image, CodeImage) and image.notes else None
    tables = {kind: table_for(kind) for kind in kinds}
    findings: dict[type[Finding], Sequence[Finding]] = {
        kind: [table.from_row(table.renamed(row, names) if names else row) for row in found(table)]
        for kind, table in tables.items()
    }
    return Outcome(findings, runs.failures)
