"""Merge knowledge bases, and forget images."""

import json
import logging
import shutil
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from anefw.environment import Environment
from anefw.errors import UsageError, blaming
from anefw.files.discovery import absolute
from anefw.files.writing import real_path, refuse_loss, write_file
from anefw.kb.connection import DEFAULT_DATABASE, connect
from anefw.kb.forget import copies_elsewhere, erase_traces, forget_gone, forget_one
from anefw.kb.merge import merge_into
from anefw.kb.query import query
from anefw.kb.store import NOTES_RUN, Store
from anefw.kb.upgrade import needs_upgrade, upgrade
from anefw.kb.writer import Writer
from anefw.paths import Paths, as_paths
from anefw.pipeline.analyze import analyze
from anefw.pipeline.plan import declare_analyzers
from anefw.text import printable, storable


def merge(
    inputs: Paths, output: Path | str, *, force: bool = False, environment: Environment | None = None
) -> list[str]:
    """Join knowledge bases into a new one, in which the newer run or path wins. Return where they disagreed."""
    environment = environment or Environment()
    sources = as_paths(inputs)
    target = Path(output)
    if target.exists() and any(map(target.samefile, filter(Path.exists, sources))):
        raise UsageError(f"{target} is an input; name another file")
    refuse_loss(target, force=force)
    if any(Path(f"{real_path(target)}-{journal}").exists() for journal in ("wal", "journal")):
        # SQLite would play the old file's journal into the new one.
        raise UsageError(f"{target} is in use, or was left with a journal; name another file")
    for source in sources:
        connect(source, writable=False).close()
    with blaming(target), tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with closing(Writer(draft)) as writer:
            warnings = [
                warning for source in sources for warning in merge_into(writer, source, environment.specs.digest)
            ]
        _rename(draft, environment)
        warnings += _refresh(draft, _corpus_options(draft), environment)
        with draft.open("rb") as merged:
            write_file(target, partial(shutil.copyfileobj, merged), force=force)
    return warnings


def forget(
    names: Paths = (), *, db: Path | str = DEFAULT_DATABASE, gone: bool = False, environment: Environment | None = None
) -> int:
    """Remove images and their findings, by path, folder, image id or SHA-256. Return how many images went.

    With `gone`, only images that have no path left go: all of them, or those that were at or below the `names`.
    """
    environment = environment or Environment()
    if needs_upgrade(Path(db)):
        upgrade(Path(db), environment)
    paths = {str(name): storable(str(absolute(name))) for name in as_paths(names)}
    options = _corpus_options(Path(db))
    with closing(Writer(Path(db))) as writer, writer.change():
        copies = [] if gone else copies_elsewhere(writer, list(paths.values()))
        if gone:
            removed = forget_gone(writer, list(paths.values()))
        else:
            removed = sum(forget_one(writer, name, path) for name, path in paths.items())
    try:
        if copies:
            others = copies[0] + (f" and {len(copies) - 1} more" if copies[1:] else "")
            _warn(f"findings stay, since the same bytes are also stored as {others}; forget those paths too")
        for warning in _refresh(Path(db), options, environment):
            _warn(warning)
    finally:
        with closing(Writer(Path(db))) as writer:
            erase_traces(writer)
    return removed


def _rename(db: Path, environment: Environment) -> None:
    """One input may have given an image's notes, and another its findings."""
    if noted := query("SELECT image FROM runs WHERE analyzer = :notes", {"notes": NOTES_RUN}, db=db):
        with closing(Store(db)) as store:
            declare_analyzers(environment, store)
            for run in noted:
                store.rename(run["image"])


def _warn(message: str) -> None:
    logging.getLogger("anefw").warning("warning: %s", printable(message))


def _corpus_options(db: Path) -> dict[str, dict[str, Any]]:
    """The corpus analyzers that have run here, with their options."""
    runs = query("SELECT analyzer, options FROM runs WHERE image IS NULL ORDER BY run", db=db)
    return {run["analyzer"]: json.loads(run["options"]) for run in runs}


def _refresh(db: Path, options: dict[str, dict[str, Any]], environment: Environment) -> list[str]:
    """With no files to read, a batch runs just the corpus analyzers whose images have changed."""
    specs = {row["generation"]: row["digest"] for row in query("SELECT generation, digest FROM _specs", db=db)}
    has_specs = all(environment.specs.digest(generation) == digest for generation, digest in specs.items())
    if not has_specs or options.keys() - {analyzer.name for _, analyzer in environment.analyzers}:
        advice = "run `anefw analyze` with the specs and plugins that made them"
        return [f"the findings of {', '.join(options)} are out of date: {advice}"] if options else []
    errors = analyze(db=db, only=options, options=options, environment=environment).errors if options else []
    return [f"{error.path}: {error.message}" for error in errors]
