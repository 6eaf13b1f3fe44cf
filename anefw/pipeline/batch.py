"""Carry each file through loading and its analyzers, and hand the results to the store.

Each file is a coroutine that yields the jobs that it waits for and is sent their results, so its life reads
from top to bottom while the scheduler keeps the workers busy.
"""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

from anefw.kb.store import RejectedFindings, RunRow, Store
from anefw.kb.tables import table_for
from anefw.model.contracts import Analyzer
from anefw.model.findings import Lint
from anefw.model.images import UNKNOWN
from anefw.pipeline.discovery import Passed
from anefw.pipeline.jobs import (
    AnalyzeJob,
    CorpusJob,
    Failure,
    Findings,
    Job,
    Loaded,
    LoadJob,
    PartResult,
    Parts,
    Result,
    Rows,
)
from anefw.pipeline.locator import MAX_NESTING, Locator
from anefw.pipeline.plan import Step
from anefw.pipeline.summary import FileError, Summary
from anefw.spec import Specs
from anefw.text import storable

Work = Generator[list[Job], list[Result], None]

_LOADER_RUN = "(load)"


class Batch:
    def __init__(self, store: Store, specs: Specs, steps: dict[str, Step], force: bool) -> None:
        self.summary = Summary()
        self._store = store
        self._specs = specs
        self._steps = steps
        self._per_image = tuple(name for name, step in steps.items() if isinstance(step.analyzer, Analyzer))
        self._force = force
        self._members: list[tuple[Locator, str]] = []
        self._outcomes: dict[str, tuple[str, list[Failure]]] = {}
        self._waiting: dict[str, list[str]] = {}

    def work(self, found: Iterable[Locator | Passed]) -> Iterator[Work | None]:
        """The files in turn, and each container's members as they turn up. `None` means nothing for now."""
        for item in found:
            if isinstance(item, Passed):
                self._pass(item)
            else:
                yield self._file(item, None)
            while self._members:
                yield self._file(*self._members.pop())
        while True:
            yield self._file(*self._members.pop()) if self._members else None

    def corpus_work(self, db: Path) -> Iterator[Work | None]:
        """The corpus analyzers, for each generation. It follows when `work` is done."""
        if len(self._per_image) < len(self._steps):
            yield from (self._generation(generation, db) for generation in self._store.generations())
        yield from itertools.repeat(None)

    def _generation(self, generation: str, db: Path) -> Work:
        for name, step in self._steps.items():
            if name in self._per_image:
                continue
            state = self._store.generation_digest(generation, step.needs)
            run = step.run_row(None, generation, self._specs, [state])
            if self._force or self._store.finished_keys(None, generation).get(name) != run.key:
                results = yield [CorpusJob(name, step.options, generation, db)]
                if message := self._finish(run, results):
                    self.summary.errors.append(FileError(generation, step.plugin, self._fail(run, message).message))

    def _fail(self, run: RunRow, message: str) -> Failure:
        failure = Failure(message if run.analyzer == run.plugin else f"{run.analyzer}: {message}", run.plugin)
        self._store.fail_run(run, storable(failure.message))
        return failure

    def _pass(self, passed: Passed) -> None:
        path = storable(str(passed.path))
        if passed.outcome == "failed":
            self._fail_to_load(path, Failure(passed.reason))
        elif passed.outcome == "skipped":
            self.summary.skipped[path] = passed.reason
        else:
            self.summary.companions += 1

    def _fail_to_load(self, path: str, failure: Failure) -> None:
        self._store.add_load_error(path, failure.plugin, storable(failure.message))
        self.summary.failed += 1
        self.summary.errors.append(FileError(path, failure.plugin, failure.message))

    def _file(self, locator: Locator, parent: str | None) -> Work:
        path = storable(locator.name)
        if len(locator.members) > MAX_NESTING:
            self._fail_to_load(path, Failure(f"containers are nested more than {MAX_NESTING} deep"))
            return
        (loaded,) = yield [LoadJob(locator, self._per_image)]
        if isinstance(loaded, Failure):
            self._fail_to_load(path, loaded)
            return
        assert isinstance(loaded, Loaded)
        image = loaded.image
        self._store.add_image(
            image, path, parent, {} if parent else locator.listing.hints.parameters, locator.to_json()
        )
        members = [locator._replace(members=(*locator.members, member)) for member in enumerate(loaded.members)]
        self._members += [(member, image.id) for member in reversed(members)]
        if image.id in self._outcomes:
            self._account(path, image.id)
        elif image.id in self._waiting:
            self._waiting[image.id].append(path)
        else:
            self._waiting[image.id] = [path]
            self.summary.kinds[image.kind] += 1
            self._outcomes[image.id] = yield from self._image(locator, loaded)
            for waiting in self._waiting.pop(image.id):
                self._account(waiting, image.id)

    def _account(self, path: str, image: str) -> None:
        outcome, failures = self._outcomes[image]
        self.summary.errors += [FileError(path, failure.plugin, failure.message) for failure in failures]
        setattr(self.summary, outcome, getattr(self.summary, outcome) + 1)

    def _image(self, locator: Locator, loaded: Loaded) -> Generator[list[Job], list[Result], tuple[str, list[Failure]]]:
        """Return the outcome, as `Summary` names it, and what failed."""
        image = loaded.image
        finished = self._store.finished_keys(image.id, image.generation)
        ran = self._store_lints(loaded, finished.get(_LOADER_RUN))
        keys: dict[str, str] = {}
        failures: dict[str, Failure] = {}
        for name, step in self._steps.items():
            if name not in loaded.accepted_by:
                continue
            run = step.run_row(
                image.id, image.generation, self._specs, [keys[need] for need in step.needs if need in keys]
            )
            keys[name] = run.key
            if finished.get(name) == run.key and not self._force:
                continue
            ran = True
            if broken := failures.keys() & set(step.needs):
                message: str | None = f"it needs the findings of {min(broken)}, which failed"
            else:
                message = yield from self._run(locator, step, run)
            if message:
                failures[name] = self._fail(run, message)
        if image.kind == UNKNOWN and not keys:
            return "unknown", []
        return "failed" if failures else "analysed" if ran else "unchanged", list(failures.values())

    def _store_lints(self, loaded: Loaded, finished_key: str | None) -> bool:
        """What a loader noticed is stored as a run of its own."""
        key = hashlib.sha256(repr(loaded.lints).encode()).hexdigest()[:32]
        if loaded.plugin is None or key == finished_key:
            return False
        run = RunRow(loaded.image.id, loaded.image.generation, loaded.plugin, _LOADER_RUN, 1, "{}", key)
        self._store.finish_run(run, {Lint.view: loaded.lints}, None)
        return True

    def _run(self, locator: Locator, step: Step, run: RunRow) -> Generator[list[Job], list[Result], str | None]:
        """Return the cause of a failure."""
        required = {
            kind.view: self._store.rows(run.image, table_for(kind), step.needs) for kind in step.analyzer.requires
        }
        job = AnalyzeJob(locator, run.image, run.analyzer, step.options, required)
        results = yield [job]
        if isinstance(results[0], Parts):
            results = yield [job._replace(part=part) for part in results[0].parts]
        if all(isinstance(result, PartResult) for result in results):
            parts = tuple(result.results for result in results if isinstance(result, PartResult))
            results += yield [job._replace(results=parts)]
        return self._finish(run, results)

    def _finish(self, run: RunRow, results: list[Result]) -> str | None:
        rows: Rows = defaultdict(list)
        seconds = 0.0
        for result in results:
            if isinstance(result, Failure):
                return result.message
            assert isinstance(result, Findings | PartResult)
            seconds += result.seconds
            for view, found in result.rows.items() if isinstance(result, Findings) else ():
                rows[view] += found
        try:
            self._store.finish_run(run, rows, seconds)
        except RejectedFindings as error:
            return error.message
        return None
