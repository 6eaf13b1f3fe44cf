"""The main job: files in, a knowledge base out."""

import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from anefw.environment import Environment
from anefw.errors import UsageError
from anefw.files.discovery import Discovery, Passed, absolute, flag_hints, walked
from anefw.files.locator import Locator
from anefw.files.manifest import find_manifest
from anefw.kb.connection import DEFAULT_DATABASE, database_errors
from anefw.kb.store import Store
from anefw.model.images import Hints
from anefw.model.notes import Note
from anefw.paths import Paths, as_paths
from anefw.pipeline.batch import Batch
from anefw.pipeline.choice import Options, choose
from anefw.pipeline.jobs import Job
from anefw.pipeline.plan import check_effect, declare_analyzers, make_plan
from anefw.pipeline.progress import progress_display
from anefw.pipeline.runs import Repeat, Runner
from anefw.pipeline.scheduler import run_all
from anefw.pipeline.summary import FileError, Summary
from anefw.pipeline.workers.cluster import ClusterPool
from anefw.pipeline.workers.host import usable_cores
from anefw.pipeline.workers.pool import DEFAULT_JOB_SECONDS, Limits, LocalPool
from anefw.text import storable

_MOST_WARNINGS = 10


def analyze(
    paths: Paths = (),
    *,
    db: Path | str = DEFAULT_DATABASE,
    generation: str | None = None,
    base: int | None = None,
    jobs: int | None = None,
    only: Collection[str] = (),
    skip: Collection[str] = (),
    options: Options | None = None,
    timeout: float = DEFAULT_JOB_SECONDS,
    max_memory: int | None = None,
    force: bool = False,
    retry_failed: bool = False,
    scheduler: str | None = None,
    progress: bool = False,
    environment: Environment | None = None,
) -> Summary:
    """Analyse files and folders into the knowledge base `db`, as `anefw analyze` does.

    A file that fails is a row in `errors` and in the summary, not an exception. `options` holds values by
    analyzer and name. One job may take `timeout` seconds and `max_memory` bytes. `retry_failed` repeats only what
    failed, below `paths` if there are any. `scheduler` is the address of a Dask scheduler.
    """
    roots = as_paths(paths)
    for path in (*roots, *([Path(db)] if retry_failed else [])):
        if not os.path.lexists(path):
            raise UsageError(f"{path}: no such file or folder")
    if not all(number > 0 for number in (timeout, jobs, max_memory) if number is not None):
        raise UsageError("the limits and the number of jobs must be positive")
    if force and retry_failed:
        raise UsageError("--force repeats every run, and --retry-failed only some: choose one")
    environment = environment or Environment()
    specs, limits = environment.specs, Limits(timeout, max_memory)
    choice = choose(environment, only, skip, options or {})
    check_effect(environment, choice)
    own_files = [Path(f"{db}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")]
    discovery = Discovery(specs, flag_hints(specs, generation, base), own_files, environment.model_formats)
    _ = [specs[name] for name in specs.generations]  # A faulty spec must stop the batch before it makes a file.
    with database_errors(Path(db)), ExitStack() as stack:
        local = stack.enter_context(closing(LocalPool(environment, jobs or usable_cores(), limits)))
        cluster = (
            stack.enter_context(closing(ClusterPool(scheduler, environment, limits, local))) if scheduler else None
        )
        store = stack.enter_context(closing(Store(Path(db), specs)))
        declare_analyzers(environment, store)
        failed = store.failed_options() if retry_failed else {}
        steps = make_plan(environment, choice, earlier=failed)
        unforced: Repeat = "failed" if retry_failed else "outdated"
        runner = Runner(store, specs, steps, "all" if force else unforced)
        batch = Batch(store, runner, None if force or retry_failed else _fingerprint(environment, runner))
        summary = batch.summary
        summary.plugin_errors = _plugin_errors(environment)
        store.set_plugin_errors(summary.plugin_errors)
        found = _failed_files(store, discovery, roots) if retry_failed else _all_files(store, discovery, roots)
        show = stack.enter_context(progress_display(roots, summary, progress))

        def tick(running: list[Job]) -> None:
            store.commit(if_due=True)
            show(running)

        run_all(batch.work(found), cluster or local, tick)
        batch.tidy([] if retry_failed else [storable(str(root)) for root in walked(roots)])
        run_all(batch.corpus_work(), local, tick)
        summary.images = store.image_counts()
    summary.warnings += [f"{count} of the programs were not decoded: {why}" for why, count in batch.undecoded.items()]
    if not only and not skip:  # What a note is about may be found by an analyzer that did not run.
        summary.warnings += [warning for notes in batch.unused_notes.values() for warning in _unused(notes)]
    if again := batch.read_as_before:
        summary.warnings.append(
            f"{min(again)}{f' and {len(again) - 1} more' if again[1:] else ''}: read as before, with a generation, "
            "base or manifest entry that this batch does not give; `anefw forget` a file to read it without"
        )
    summary.errors += [error for error in summary.plugin_errors if error.plugin in choice.asked_plugins]
    summary.errors += [
        FileError(str(db), name, "its failed runs were not retried, since it is not in this batch")
        for name in failed.keys() - steps.keys()
    ]
    if cluster:
        summary.warnings += [f"the worker {address} was refused: {why}" for address, why in cluster.refused.items()]
    summary.errors.sort(key=lambda error: error.path)
    return summary


def _unused(notes: list[Note]) -> list[str]:
    warnings = [f"{note.place}: no effect, since no {note.about} is found" for note in notes[:_MOST_WARNINGS]]
    if more := notes[_MOST_WARNINGS:]:
        warnings.append(f"{more[0].place}: this and {len(more) - 1} later entries have no effect either")
    return warnings


def _all_files(store: Store, discovery: Discovery, roots: list[Path]) -> Iterator[Locator | Passed]:
    # Errors that still hold come back. The others may belong to files that are gone.
    manifests = (find_manifest(root.parent) for root in roots if root.is_file())
    store.clear_load_errors(storable(str(absolute(path))) for path in (*roots, *filter(None, manifests)))
    return discovery.walk(roots)


def _failed_files(store: Store, discovery: Discovery, roots: list[Path]) -> Iterator[Locator | Passed]:
    """Each is discovered anew, since its manifest may be what was mended, with the flags that it had."""
    within = set(map(absolute, roots))
    failed = {locator.path: locator.listing.hints for locator in map(Locator.from_json, store.failed_locators())}
    for path, hints in sorted(failed.items()):
        if not within or within.intersection((path, *path.parents)):
            flags = Hints(generation=hints.generation if hints.generation_source == "flag" else None, base=hints.base)
            store.clear_load_errors([storable(str(path))])
            yield from discovery.with_fallback(flags).walk([path])


def _fingerprint(environment: Environment, runner: Runner) -> str:
    steps = [(name, step.analyzer.version, step.options, step.spec_files) for name, step in runner.image_steps.items()]
    return hashlib.sha256(repr((environment.versions(), environment.specs.described, steps)).encode()).hexdigest()


def _plugin_errors(environment: Environment) -> list[FileError]:
    _ = environment.loaders  # Calling the hook is what shows a fault in it.
    return [
        FileError(storable(plugin.origin), storable(plugin.name), storable(plugin.error))
        for plugin in environment.plugins.values()
        if plugin.error
    ]
