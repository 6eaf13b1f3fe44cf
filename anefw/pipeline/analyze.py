"""The main job: files in, a knowledge base out."""

import os
from collections.abc import Collection, Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from anefw.environment import Environment
from anefw.errors import UsageError
from anefw.kb.connection import DEFAULT_DATABASE
from anefw.kb.store import Store
from anefw.pipeline.batch import Batch
from anefw.pipeline.discovery import Discovery, absolute, flag_hints
from anefw.pipeline.manifest import MANIFEST_NAMES
from anefw.pipeline.plan import Options, declare_analyzers, make_plan
from anefw.pipeline.pool import DEFAULT_JOB_SECONDS, LocalPool, usable_cores
from anefw.pipeline.progress import progress_bar
from anefw.pipeline.scheduler import run_all
from anefw.pipeline.summary import FileError, Summary
from anefw.text import storable


def analyze(
    paths: Path | str | Iterable[Path | str],
    *,
    db: Path | str = DEFAULT_DATABASE,
    generation: str | None = None,
    base: int | None = None,
    jobs: int | None = None,
    only: Collection[str] = (),
    skip: Collection[str] = (),
    options: Options | None = None,
    timeout: float = DEFAULT_JOB_SECONDS,
    force: bool = False,
    progress: bool = False,
    environment: Environment | None = None,
) -> Summary:
    """Analyse files and folders into the knowledge base `db`, as `anefw analyze` does.

    A file that fails is a row in `errors` and in the summary, not an exception. `options` holds values by
    analyzer and name, and `timeout` is the seconds that one job may take.
    """
    roots = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    for root in roots:
        if not os.path.lexists(root):
            raise UsageError(f"{root}: no such file or folder")
    if timeout <= 0 or (jobs is not None and jobs < 1):
        raise UsageError("the time limit and the number of jobs must be positive")
    environment = environment or Environment()
    specs = environment.specs
    choice = (_names(only), _names(skip), options or {})
    # Find every mistake in the request before the database is touched.
    make_plan(environment, *choice)
    own_files = [Path(f"{db}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")]
    discovery = Discovery(specs, flag_hints(specs, generation, base), ignored=own_files)
    all_specs = [specs[name] for name in specs.generations]
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(Path(db), all_specs)))
        declare_analyzers(environment, store)
        batch = Batch(store, specs, make_plan(environment, *choice), force)
        batch.summary.plugin_errors = _plugin_errors(environment)
        store.set_plugin_errors(batch.summary.plugin_errors)
        # Errors that still hold come back. The others may belong to files that are gone.
        visited = [*roots, *(root.parent / name for root in roots if root.is_file() for name in MANIFEST_NAMES)]
        store.clear_load_errors(storable(str(absolute(path))) for path in visited)
        pool = stack.enter_context(closing(LocalPool(environment, jobs or usable_cores(), timeout)))
        tick = stack.enter_context(progress_bar(roots, batch.summary, progress))
        run_all(batch.work(discovery.walk(roots)), pool, tick)
        run_all(batch.corpus_work(Path(db).absolute()), pool, tick)
    batch.summary.errors.sort(key=lambda error: error.path)
    return batch.summary


def _names(names: Collection[str]) -> list[str]:
    listed = [names] if isinstance(names, str) else names
    return [name.strip().lower() for item in listed for name in item.split(",")]


def _plugin_errors(environment: Environment) -> list[FileError]:
    _ = environment.loaders  # Calling the hook is what shows a fault in it.
    return [
        FileError(storable(plugin.origin), storable(plugin.name), storable(plugin.error))
        for plugin in environment.plugins.values()
        if plugin.error
    ]
