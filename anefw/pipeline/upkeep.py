"""Merge knowledge bases, forget images, and tell how far a batch has come."""

import json
import logging
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from anefw.environment import Environment
from anefw.errors import UsageError
from anefw.kb.connection import DEFAULT_DATABASE, connect
from anefw.kb.forget import forget_one
from anefw.kb.merge import merge_into
from anefw.kb.query import query
from anefw.kb.writer import Writer
from anefw.paths import Paths, as_paths
from anefw.pipeline.analyze import analyze
from anefw.pipeline.discovery import absolute
from anefw.pipeline.files import blaming
from anefw.text import printable, storable

_STATUS = {
    "files": """SELECT count(*) AS seen,
        count(*) FILTER (WHERE file NOT IN (SELECT file FROM _finished_files)) AS unfinished,
        (SELECT count(DISTINCT path) FROM errors) AS failed
        FROM (SELECT file FROM _paths UNION SELECT file FROM _finished_files)""",
    "images": "SELECT kind, generation, count(*) AS images FROM _images GROUP BY kind, generation",
    "coverage": """SELECT analyzer, kind, count(*) FILTER (WHERE error IS NULL) AS done, count(error) AS failed,
            (SELECT count(*) FROM _images WHERE kind = i.kind) AS of_images, round(sum(seconds), 2) AS seconds
        FROM _runs r JOIN _images i ON i.id = r.image WHERE analyzer != '(load)' GROUP BY analyzer, kind""",
    "failures": "SELECT path, plugin, message FROM errors ORDER BY path LIMIT :limit",
    "slowest": """SELECT round(seconds, 2) AS seconds, analyzer,
            coalesce((SELECT min(path) FROM _paths WHERE image = r.image), image, generation) AS path
        FROM (SELECT * FROM _runs WHERE seconds IS NOT NULL ORDER BY seconds DESC LIMIT :limit) r""",
}


def status(*, db: Path | str = DEFAULT_DATABASE, limit: int = 10) -> dict[str, list[dict[str, Any]]]:
    """Tables of the files, images, coverage by analyzer, failures and slowest runs. `limit` caps the last two."""
    return {name: query(sql, {"limit": limit}, db=db) for name, sql in _STATUS.items()}


def merge(inputs: Paths, output: Path | str, *, environment: Environment | None = None) -> list[str]:
    """Join knowledge bases into a new one, in which later inputs win. Return warnings about where they disagreed."""
    sources, target = as_paths(inputs), Path(output)
    if target.exists():
        raise UsageError(f"{target}: it exists already; name a new file")
    for source in sources:
        connect(source, writable=False).close()
    with blaming(target), tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with closing(Writer(draft)) as writer:
            warnings = [warning for source in sources for warning in merge_into(writer, source)]
        warnings += _refresh(draft, _corpus_options(draft), environment)
        draft.replace(target)
    return warnings


def forget(names: Paths, *, db: Path | str = DEFAULT_DATABASE, environment: Environment | None = None) -> int:
    """Remove images and their findings, by path, folder, image id or SHA-256. Return how many images went."""
    connect(Path(db), writable=False).close()
    paths = {str(name): storable(str(absolute(name))) for name in as_paths(names)}
    options = _corpus_options(Path(db))
    with closing(Writer(Path(db))) as writer, writer.change():
        removed = sum(forget_one(writer, name, path) for name, path in paths.items())
    for warning in _refresh(Path(db), options, environment):
        logging.getLogger("anefw").warning("warning: %s", printable(warning))
    return removed


def _corpus_options(db: Path) -> dict[str, dict[str, Any]]:
    """The corpus analyzers that have run here, with their options."""
    runs = query("SELECT analyzer, options FROM runs WHERE image IS NULL ORDER BY run", db=db)
    return {run["analyzer"]: json.loads(run["options"]) for run in runs}


def _refresh(db: Path, options: dict[str, dict[str, Any]], environment: Environment | None) -> list[str]:
    """With no files to read, a batch runs just the corpus analyzers whose images have changed."""
    environment = environment or Environment()
    specs = {row["generation"]: row["digest"] for row in query("SELECT generation, digest FROM _specs", db=db)}
    has_specs = all(environment.specs.digest(generation) == digest for generation, digest in specs.items())
    if not has_specs or options.keys() - {analyzer.name for _, analyzer in environment.analyzers}:
        advice = "run `anefw analyze` with the specs and plugins that made them"
        return [f"the findings of {', '.join(options)} are out of date: {advice}"] if options else []
    errors = analyze(db=db, only=options, options=options, environment=environment).errors if options else []
    return [f"{error.path}: {error.message}" for error in errors]
