"""Merge knowledge bases, forget images, and tell how far a batch has come."""

import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from anefw.environment import Environment
from anefw.errors import UsageError
from anefw.kb.connection import DEFAULT_DATABASE, connect
from anefw.kb.forget import matching_images, remove_images
from anefw.kb.merge import merge_into
from anefw.kb.query import query
from anefw.kb.writer import Writer
from anefw.pipeline.analyze import analyze
from anefw.pipeline.discovery import absolute
from anefw.pipeline.files import blaming
from anefw.text import storable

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


def merge(inputs: Iterable[Path | str], output: Path | str, *, environment: Environment | None = None) -> list[str]:
    """Join knowledge bases into a new one, in which later inputs win. Return warnings about where they disagreed."""
    sources, target = [Path(path) for path in inputs], Path(output)
    if target.exists():
        raise UsageError(f"{target}: it exists already; name a new file")
    for source in sources:
        connect(source, writable=False).close()
    with blaming(target), tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with closing(Writer(draft)) as writer:
            warnings = [warning for source in sources for warning in merge_into(writer, source)]
        warnings += _refresh(draft, environment)
        draft.replace(target)
    return warnings


def forget(
    names: Iterable[Path | str], *, db: Path | str = DEFAULT_DATABASE, environment: Environment | None = None
) -> int:
    """Remove images and their findings, by path, folder, image id or SHA-256. Return how many images went."""
    connect(Path(db), writable=False).close()
    paths = {str(name): storable(str(absolute(Path(name)))) for name in names}
    with closing(Writer(Path(db))) as writer:
        images = [image for name, path in paths.items() for image in matching_images(writer, name, path)]
        removed = remove_images(writer, images, list(paths.values()))
    _refresh(Path(db), environment)
    return removed


def _refresh(db: Path, environment: Environment | None) -> list[str]:
    """With no files to read, a batch runs just the corpus analyzers whose images have changed."""
    return [f"{error.path}: {error.message}" for error in analyze(db=db, environment=environment).errors]
