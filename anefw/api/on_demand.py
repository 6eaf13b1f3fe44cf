"""Findings for a command that works on one image itself: get those that it needs, and store those that it makes."""

import hashlib
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError
from anefw.files.direct import load_all
from anefw.kb.query import stored_findings
from anefw.kb.store import RunRow, Store
from anefw.kb.tables import table_for
from anefw.model.contracts import Analyzer, Context
from anefw.model.findings import Finding
from anefw.model.images import Image
from anefw.pipeline.analyze import analyze
from anefw.pipeline.choice import AnalyzerNames
from anefw.pipeline.jobs import to_rows
from anefw.pipeline.single import findings_of


def context_for(
    path: Path | str,
    image: Image,
    requires: Iterable[type[Finding]],
    *,
    db: Path | str | None = None,
    environment: Environment | None = None,
    **settings: Any,
) -> Context:
    """The context of an analyzer that `requires` these findings of an image of the file `path`.

    They are computed unless `db` has them. `settings` go to `analyze`: give those that the image was loaded with.
    """
    environment, kinds = environment or Environment(), tuple(requires)
    producers = [analyzer for _, analyzer in environment.analyzers if set(kinds) & set(analyzer.produces)]
    names = AnalyzerNames(analyzer.name for analyzer in producers)
    required: dict[type[Finding], Sequence[Finding]]
    if not producers:
        required = dict.fromkeys(kinds, ())
    elif db is None and all(isinstance(analyzer, Analyzer) for analyzer in producers):
        required = findings_of(Path(path), image, kinds, names, environment, **settings)
    else:
        with tempfile.TemporaryDirectory() as folder:  # A corpus analyzer reads its input in SQL.
            database = Path(db or Path(folder, "findings.db"))
            if errors := analyze(path, db=database, only=names, environment=environment, **settings).errors:
                raise AnefwError(f"{errors[0].path}: {errors[0].message}")
            required = {kind: stored_findings(database, kind, image.id) for kind in kinds}
    return Context(environment.specs, required=required, environment=environment)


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
        parts = (
            Context(context.specs, part, context.required, environment) for part in analyzer.split_with(image, context)
        )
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
