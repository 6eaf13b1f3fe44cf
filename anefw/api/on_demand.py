"""Findings for a command that works on one image itself: get those that it needs, and store those that it makes."""

import hashlib
import tempfile
import warnings
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError, blaming
from anefw.files.direct import load_all
from anefw.kb.query import query, stored_findings
from anefw.kb.store import RunRow, Store
from anefw.kb.tables import table_for
from anefw.model.contracts import Analyzer, Context
from anefw.model.findings import Finding
from anefw.model.images import Image
from anefw.pipeline.analyze import analyze
from anefw.pipeline.choice import AnalyzerNames, choose
from anefw.pipeline.jobs import to_rows
from anefw.pipeline.plan import make_plan
from anefw.pipeline.single import Outcome, findings_of

_RUNS = "SELECT image, analyzer, error FROM runs WHERE image = :image OR (image IS NULL AND generation = :own)"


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
    An `optional` type whose analyzer fails is left out of the context's `required`, with a warning.
    """
    environment = environment or Environment()
    needed = tuple(requires)
    kinds = (*needed, *optional)
    producers = [analyzer for _, analyzer in environment.analyzers if set(kinds) & set(analyzer.produces)]
    names = AnalyzerNames(analyzer.name for analyzer in producers)
    if not producers:
        outcome = Outcome(dict.fromkeys(kinds, ()), {})
    elif db is None and all(isinstance(analyzer, Analyzer) for analyzer in producers):
        outcome = findings_of(Path(path), image, kinds, names, environment, **settings)
    else:
        with tempfile.TemporaryDirectory() as folder:  # A corpus analyzer reads its input in SQL.
            database = Path(db or Path(folder, "findings.db"))
            outcome = _through_database(path, image, kinds, names, database, environment, **settings)
    lost = {kind for analyzer in producers if analyzer.name in outcome.failures for kind in analyzer.produces}
    if lost:
        # The others may have failed only for want of the first.
        cause = next(iter(outcome.failures.values()))
        if lost.intersection(needed):
            with blaming(path):
                raise AnefwError(cause)
        left_out = ", ".join(name for name in names if name in outcome.failures)
        warnings.warn(f"{path}: going on without the findings of {left_out} ({cause})", RuntimeWarning, stacklevel=2)
    required = {kind: found for kind, found in outcome.findings.items() if kind not in lost}
    return Context(environment=environment, required=required)


def _through_database(
    path: Path | str,
    image: Image,
    kinds: Iterable[type[Finding]],
    analyzers: AnalyzerNames,
    db: Path,
    environment: Environment,
    **settings: Any,
) -> Outcome:
    """What fails on the file's other images does not matter here."""
    errors = analyze(path, db=db, only=analyzers, environment=environment, **settings).errors
    runs = query(_RUNS, {"image": image.id, "own": image.generation}, db=db)
    failed = {run["analyzer"]: run["error"] for run in runs if run["error"] is not None}
    if errors and not any(run["image"] for run in runs):
        raise AnefwError(f"{errors[0].path}: {errors[0].message}")
    in_order = make_plan(environment, choose(environment, analyzers, (), {}), {})
    failures = {name: failed[name] for name in in_order if name in failed}
    return Outcome({kind: stored_findings(db, kind, image.id) for kind in kinds}, failures)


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
        parts = (replace(context, part=part) for part in analyzer.split_with(image, context))
        findings += analyzer.combine(image, [one for part in parts for one in analyzer.analyze(image, part)], context)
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
    environment, findings = environment or Environment(), list(findings)
    everything = [analyzer.name for _, analyzer in environment.analyzers]
    if name in everything:
        raise UsageError(f"{name} is the name of an analyzer, whose findings would be lost")
    kinds = tuple({type(finding) for finding in findings})
    rows = to_rows(findings, kinds)
    analyze(path, db=db, skip=everything, environment=environment, **settings)
    key = hashlib.sha256(repr(sorted(rows.items())).encode()).hexdigest()[:32]
    with closing(Store(Path(db))) as store:
        store.declare([table_for(kind) for kind in kinds], {}, {})
        store.finish_run(RunRow(image.id, image.generation, plugin, name, 1, "{}", key), rows, None)
