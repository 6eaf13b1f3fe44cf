"""Findings for a command that works on one image itself: get those that it needs, and store those that it makes."""

import hashlib
import os
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from anefw.api.stored import StoredImage, stored_file, stored_image, stored_name
from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError, blaming
from anefw.files.direct import load_all
from anefw.files.discovery import Discovery, flag_hints
from anefw.kb.query import query, stored_findings
from anefw.kb.store import ImageRow, RunRow, Store
from anefw.kb.tables import table_for
from anefw.model.contracts import Analyzer, Context
from anefw.model.findings import Finding
from anefw.model.images import UNKNOWN, Image
from anefw.pipeline.analyze import analyze
from anefw.pipeline.choice import choose, full_name
from anefw.pipeline.jobs import to_rows
from anefw.pipeline.plan import declare_analyzers, make_plan
from anefw.pipeline.single import NOT_IN_FILE, Outcome, findings_of

_RUNS = "SELECT analyzer, error FROM runs WHERE image = :image OR (image IS NULL AND generation = :own)"


def context_for(
    path: Path | str,
    image: Image,
    requires: Iterable[type[Finding]],
    *,
    optional: Iterable[type[Finding]] = (),
    db: Path | str | None = None,
    environment: Environment | None = None,
    **settings: Any,
) -> Context:
    """The context of an analyzer that `requires` these findings of an image of the file `path`.

    They are computed unless `db` has them. `settings` go to `analyze`: give those that the image was loaded with.
    If `db` has the file under another generation or base, that stays as it is, and nothing is stored.
    An `optional` type whose analyzer fails is left out of the context's `required`, with a warning.
    """
    environment = environment or Environment()
    needed = tuple(requires)
    kinds = (*needed, *optional)
    owned = [(plugin, analyzer) for plugin, analyzer in environment.analyzers if set(kinds) & set(analyzer.produces)]
    producers = [analyzer for _, analyzer in owned]
    names = [full_name(plugin, analyzer) for plugin, analyzer in owned]
    if not producers:
        outcome = Outcome(dict.fromkeys(kinds, ()), {})
    elif db is not None and (kept := _through_database(path, image, kinds, names, Path(db), environment, settings)):
        outcome = kept
    elif all(isinstance(analyzer, Analyzer) for analyzer in producers):
        outcome = findings_of(Path(path), image, kinds, names, environment, **settings)
    else:
        with tempfile.TemporaryDirectory() as folder:  # A corpus analyzer reads its input in SQL.
            database = Path(folder, "findings.db")
            errors = analyze(path, db=database, only=names, environment=environment, **settings).errors
            if not (stored := stored_image(path, image, database)):
                cause = errors[0].message if errors else NOT_IN_FILE
                raise AnefwError(f"{path}: {cause}")
            outcome = _stored_outcome(stored, kinds, names, database, environment)
    lost = {kind for analyzer in producers if analyzer.name in outcome.failures for kind in analyzer.produces}
    if lost:
        # The others may have failed only for want of the first.
        cause = next(iter(outcome.failures.values()))
        if lost.intersection(needed):
            with blaming(path):
                raise AnefwError(cause)
        left_out = ", ".join(analyzer.name for analyzer in producers if analyzer.name in outcome.failures)
        warnings.warn(f"{path}: going on without the findings of {left_out} ({cause})", RuntimeWarning, stacklevel=2)
    required = {kind: found for kind, found in outcome.findings.items() if kind not in lost}
    return Context(environment=environment, required=required)


def _through_database(
    path: Path | str,
    image: Image,
    kinds: Iterable[type[Finding]],
    analyzers: Sequence[str],
    db: Path,
    environment: Environment,
    settings: dict[str, Any],
) -> Outcome | None:
    """`None` if `db` cannot give the findings that this image would get without it."""
    if db.exists() and not os.access(db, os.W_OK):
        return None
    stored = _analyze_as_stored(path, image, db, environment, settings | {"only": analyzers})
    if stored is None or image.generation not in (stored.generation, UNKNOWN):
        return None
    return _stored_outcome(stored, kinds, analyzers, db, environment)


def _analyze_as_stored(
    path: Path | str, image: Image, db: Path, environment: Environment, settings: dict[str, Any]
) -> StoredImage | None:
    """Analyse a file without changing how `db` reads it. Return the image there, or `None` if it is read otherwise."""
    file = stored_file(path, db)
    if file.has_findings and not stored_image(path, image, db):
        return None
    # A generation whose spec is not at hand is no valid flag. The batch reads the file as before all the same.
    flags: dict[str, Any] = {
        "generation": file.generation if file.generation in environment.specs.described else None,
        "base": file.base,
    }
    if not file.has_findings:
        flags |= {name: settings[name] for name in flags if settings.get(name) is not None}
    analyze(path, db=db, environment=environment, **settings | flags)
    return stored_image(path, image, db)


def _stored_outcome(
    image: StoredImage, kinds: Iterable[type[Finding]], analyzers: Sequence[str], db: Path, environment: Environment
) -> Outcome:
    """Only these analyzers count: not what failed on other images, nor what commands recorded of this one."""
    runs = query(_RUNS, {"image": image.id, "own": image.generation}, db=db)
    failed = {run["analyzer"]: run["error"] for run in runs if run["error"] is not None}
    in_order = list(make_plan(environment, choose(environment, analyzers, (), {}), {}))
    failures = {name: failed[name] for name in in_order if name in failed}
    return Outcome({kind: stored_findings(db, kind, image.id, in_order) for kind in kinds}, failures)


def run_analyzer(
    analyzer: Analyzer, path: Path | str, *, generation: str | None = None, environment: Environment | None = None
) -> list[Finding]:
    """An analyzer's findings for each image in a file that it accepts, for its tests.

    It runs in this process, so a debugger and a traceback reach it. It need not be installed, and nothing is stored.
    """
    if isinstance(analyzer, type):
        raise UsageError(f"give an instance of the class {analyzer.__name__}: {analyzer.__name__}()")
    environment = environment or Environment()
    images = [image for _, image in load_all([path], generation=generation, environment=environment)]
    if not any(map(analyzer.accepts, images)):
        raise UsageError(f"{path}: {analyzer.name} accepts no image in it")
    findings: list[Finding] = []
    for image in filter(analyzer.accepts, images):
        context = context_for(path, image, analyzer.requires, environment=environment, generation=generation)
        results: list[Any] = []
        parts = analyzer.split_with(image, context)
        while parts:
            results += [one for part in parts for one in analyzer.analyze(image, replace(context, part=part))]
            parts = analyzer.split_again(image, results, context)
        findings += analyzer.combine(image, results, context)
    to_rows(findings, analyzer.produces)  # It refuses what a knowledge base would.
    return findings


def record(
    path: Path | str,
    image: Image,
    findings: Iterable[Finding],
    *,
    plugin: str,
    name: str,
    db: Path | str,
    environment: Environment | None = None,
    **settings: Any,
) -> None:
    """Store findings about an image of the file `path`, as a run called `name`. They replace that run's earlier ones.

    `settings` are as for `context_for`.
    """
    environment = environment or Environment()
    findings = list(findings)
    everything = [analyzer.name for _, analyzer in environment.analyzers]
    if name in everything:
        raise UsageError(f"{name} is the name of an analyzer, whose findings would be lost")
    kinds = tuple({type(finding) for finding in findings})
    rows = to_rows(findings, kinds)
    stored = _analyze_as_stored(path, image, Path(db), environment, settings | {"skip": everything})
    key = hashlib.sha256(repr(sorted(rows.items())).encode()).hexdigest()[:32]
    with closing(Store(Path(db))) as store:
        declare_analyzers(environment, store)
        store.declare([table_for(kind) for kind in kinds], {}, {})
        stored = stored or _add_other_reading(store, path, image, environment, settings)
        store.finish_run(RunRow(stored.id, stored.generation, plugin, name, 1, "{}", key), rows, None)
        store.rename(stored.id)


def _add_other_reading(
    store: Store, path: Path | str, image: Image, environment: Environment, settings: dict[str, Any]
) -> StoredImage:
    flags = flag_hints(environment.specs, settings.get("generation"), settings.get("base"))
    locator = Discovery(environment.specs, flags, models=environment.model_formats).locate(Path(path))
    store.add_other_reading(ImageRow.of(image), stored_name(path), locator.to_json())
    warnings.warn(
        f"{path}: {store.path} has it with another generation or base, which keeps the path; "
        f"this run is stored with the image {image.id}, which counts as gone",
        RuntimeWarning,
        stacklevel=3,
    )
    return StoredImage(image.id, image.generation)
