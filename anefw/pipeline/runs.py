"""Run the analyzers that an image, or a generation, still needs, and store what they find.

These are coroutines: each yields the jobs or the other coroutines that it waits for, and is sent their results.
"""

import hashlib
import pickle
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Mapping, Sequence, Set
from itertools import chain
from typing import Any, Literal, Protocol, TypeVar

from anefw.files.locator import Locator
from anefw.kb.store import LOADER_RUN, NOTES_RUN, RejectedRow, RunRow, Store
from anefw.kb.tables import FindingTable, Row, table_for
from anefw.model.contracts import Analyzer
from anefw.model.findings import Lint
from anefw.model.images import UNKNOWN
from anefw.model.notes import Note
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
)
from anefw.pipeline.plan import Step
from anefw.spec import Specs
from anefw.text import storable

T = TypeVar("T")
Waiting = Generator[Sequence["Job | Waiting[Any]"], list[Any], T]
Finished = dict[str, str | None]
"""The key of each of an image's stored runs, by analyzer. One that failed has none."""
Repeat = Literal["outdated", "all", "failed"]
"""Which runs a batch does: those that are missing or out of date, all of them, or only those that failed."""


class Runs(Protocol):
    """Where an image's findings go: a `Store`, or memory."""

    def rows(self, image: str | None, table: FindingTable, analyzers: Sequence[str]) -> list[Row]: ...
    def finish_run(self, run: RunRow, rows: Mapping[str, Iterable[Row]], seconds: float | None) -> None: ...
    def fail_run(self, run: RunRow, message: str) -> None: ...


class ImageRunner:
    def __init__(self, runs: Runs, specs: Specs, steps: dict[str, Step], repeat: Repeat) -> None:
        self._runs = runs
        self._specs = specs
        self._repeat = repeat
        self.image_steps = {name: step for name, step in steps.items() if isinstance(step.analyzer, Analyzer)}

    def load(self, locator: Locator) -> Waiting[Loaded | Failure]:
        (loaded,) = yield [LoadJob(locator, {name: step.options for name, step in self.image_steps.items()})]
        assert isinstance(loaded, Loaded | Failure)
        return loaded

    def image(self, locator: Locator, loaded: Loaded, finished: Finished) -> Waiting[tuple[bool, list[Failure]]]:
        """Return whether anything ran, and what failed."""
        image = loaded.image
        facts = loaded.notes.facts.digest
        ran = False
        keys: dict[str, str] = {}
        failures: dict[str, Failure] = {}
        for wave in self._waves(loaded.accepted_by):
            due = []
            for step in wave:
                inputs = [keys[need] for need in step.needs if need in keys]
                run = step.run_row(image.id, image.generation, self._specs, [*inputs, facts] if facts else inputs)
                keys[run.analyzer] = run.key
                if self._is_due(run, finished):
                    due.append((step, run))
            ran |= bool(due)
            yield from self._side_by_side(locator, facts, due, failures)
        return ran, list(failures.values())

    def _side_by_side(
        self, locator: Locator, facts: str, due: list[tuple[Step, RunRow]], failures: dict[str, Failure]
    ) -> Waiting[None]:
        """Runs are stored in the plan's order, so that the order of rows does not depend on the workers."""
        unstored = deque(run for _, run in due)
        ended: dict[str, list[Result]] = {}

        def analyze_and_store(step: Step, run: RunRow) -> Waiting[None]:
            ended[run.analyzer] = yield from self._analyze(locator, facts, step, run, failures.keys())
            while unstored and unstored[0].analyzer in ended:
                first = unstored.popleft()
                if message := self._finish(first, ended.pop(first.analyzer)):
                    failures[first.analyzer] = self._fail(first, message)

        yield [analyze_and_store(step, run) for step, run in due]

    def _waves(self, names: Sequence[str]) -> list[list[Step]]:
        """Those of one wave need only earlier waves, and so can run side by side."""
        depths: dict[str, int] = {}
        waves: dict[int, list[Step]] = defaultdict(list)
        for name in names:
            step = self.image_steps[name]
            depths[name] = max((depths[need] + 1 for need in step.needs if need in depths), default=0)
            waves[depths[name]].append(step)
        return [waves[depth] for depth in sorted(waves)]

    def _is_due(self, run: RunRow, finished: Finished) -> bool:
        if self._repeat == "failed" and finished.keys() - {LOADER_RUN, NOTES_RUN}:
            return run.analyzer in finished and finished[run.analyzer] is None
        return self._repeat == "all" or finished.get(run.analyzer) != run.key

    def _analyze(
        self, locator: Locator, facts: str, step: Step, run: RunRow, failed: Set[str]
    ) -> Waiting[list[Result]]:
        if broken := failed & set(step.needs):
            return [Failure(f"it needs the findings of {min(broken)}, which failed")]
        required = {
            kind.view: self._runs.rows(run.image, table_for(kind), step.needs) for kind in step.analyzer.requires
        }
        job = AnalyzeJob(locator, run.image, facts, run.analyzer, step.options, required)
        results = yield [job]
        while isinstance(split := results[-1], Parts):
            results[-1] = split.found
            results += yield [job._replace(part=part) for part in split.parts]
            if all(isinstance(result, PartResult) for result in results):
                parts = tuple(result.results for result in results if isinstance(result, PartResult))
                results += yield [job._replace(results=parts)]
        return results

    def _finish(self, run: RunRow, results: list[Result]) -> str | None:
        """Store the findings, or return the cause of a failure."""
        packed: dict[str, list[bytes]] = defaultdict(list)
        seconds = 0.0
        for result in results:
            if isinstance(result, Failure):
                return result.message
            assert isinstance(result, Findings | PartResult)
            seconds += result.seconds
            if isinstance(result, Findings):
                for view, found in result.rows.items():
                    packed[view].append(found)
        rows = {view: chain.from_iterable(map(pickle.loads, parts)) for view, parts in packed.items()}
        try:
            self._runs.finish_run(run, rows, seconds)
        except RejectedRow as error:
            return error.message
        return None

    def _fail(self, run: RunRow, message: str) -> Failure:
        failure = Failure(message if run.analyzer == run.plugin else f"{run.analyzer}: {message}", run.plugin)
        self._runs.fail_run(run, storable(failure.message))
        return failure


class Runner(ImageRunner):
    """Runs into a knowledge base, which corpus analyzers need."""

    def __init__(self, store: Store, specs: Specs, steps: dict[str, Step], repeat: Repeat) -> None:
        super().__init__(store, specs, steps, repeat)
        self._store = store
        self.corpus_steps = {name: step for name, step in steps.items() if name not in self.image_steps}
        self.names = (LOADER_RUN, NOTES_RUN, *self.image_steps)
        """Of the runs that an image can get in this batch."""
        self.wants_background = any(step.options.get("background") for step in steps.values())

    def finished(self, loaded: Loaded) -> Finished:
        return self._store.finished_keys(loaded.image.id, loaded.image.generation)

    def understands(self, loaded: Loaded) -> bool:
        """Whether this is a full reading, and not what is left when a format or a generation is mistyped."""
        known = (*self._specs.described, UNKNOWN)
        return loaded.image.kind != UNKNOWN and not loaded.undecoded and loaded.image.generation in known

    def store_lints(self, loaded: Loaded, finished: Finished) -> bool:
        """What a loader noticed is stored as a run of its own. Return whether it is new."""
        key = hashlib.sha256(repr(loaded.lints).encode()).hexdigest()[:32]
        if loaded.plugin is None or key == finished.get(LOADER_RUN):
            return False
        run = RunRow(loaded.image.id, loaded.image.generation, loaded.plugin, LOADER_RUN, 1, "{}", key)
        self._store.finish_run(run, {Lint.view: loaded.lints} if loaded.lints else {}, None)
        return True

    def store_notes(self, loaded: Loaded, finished: Finished) -> bool:
        """The user's notes are a run of their own too. Return whether they have changed."""
        image, notes = loaded.image, loaded.notes
        if notes.digest == finished.get(NOTES_RUN, ""):
            return False
        if not notes:
            with self._store.change():  # No later batch would take the names out.
                self._store.remove_run(image.id, NOTES_RUN)
                self._store.rename(image.id)
        else:
            run = RunRow(image.id, image.generation, "notes", NOTES_RUN, 1, "{}", notes.digest)
            self._store.finish_run(run, {Note.view: table_for(Note).to_rows(notes.entries)}, None)
        return True

    def generation(self, generation: str) -> Waiting[list[Failure]]:
        failures = []
        for name, step in self.corpus_steps.items():
            run = step.run_row(
                None, generation, self._specs, [self._store.generation_digest(generation, (*step.needs, NOTES_RUN))]
            )
            if self._repeat == "all" or self._store.finished_keys(None, generation).get(name) != run.key:
                self._store.commit()  # The job reads the database itself.
                results = yield [CorpusJob(name, step.options, generation, self._store.path.absolute())]
                if message := self._finish(run, results):
                    failures.append(self._fail(run, message))
        return failures
