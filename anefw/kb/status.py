"""How far a batch has come."""

from pathlib import Path
from typing import Any

from anefw.kb.connection import DEFAULT_DATABASE
from anefw.kb.query import query

_KINDS = """WITH kinds AS MATERIALIZED (SELECT id, generation,
        iif(id IN (SELECT image FROM lints WHERE rule = 'not-arm64'), 'code, not arm64', kind) AS kind FROM _images)"""
_STATUS = {
    "files": """SELECT count(*) AS seen,
        count(*) FILTER (WHERE file NOT IN (SELECT file FROM _finished_files)) AS unfinished,
        (SELECT count(DISTINCT path) FROM errors) AS failed
        FROM (SELECT file FROM _paths UNION SELECT file FROM _finished_files)""",
    "images": f"{_KINDS} SELECT kind, generation, count(*) AS images FROM kinds GROUP BY kind, generation",
    "coverage": f"""{_KINDS}
        SELECT analyzer, kind, count(*) FILTER (WHERE error IS NULL) AS done, count(error) AS failed,
            (SELECT count(*) FROM kinds WHERE kind = i.kind) AS of_images, round(sum(seconds), 2) AS seconds
        FROM _runs r JOIN kinds i ON i.id = r.image WHERE analyzer NOT IN ('(load)', '(notes)')
        GROUP BY analyzer, kind""",
    "failures": "SELECT path, plugin, message FROM errors ORDER BY path LIMIT :limit",
    "slowest": """SELECT round(seconds, 2) AS seconds, analyzer,
            coalesce((SELECT min(path) FROM _paths WHERE image = r.image), image, generation) AS path
        FROM (SELECT * FROM _runs WHERE seconds IS NOT NULL ORDER BY seconds DESC LIMIT :limit) r""",
}


def status(*, db: Path | str = DEFAULT_DATABASE, limit: int = 10) -> dict[str, list[dict[str, Any]]]:
    """Tables of the files, images, coverage by analyzer, failures and slowest runs. `limit` caps the last two."""
    return {name: query(sql, {"limit": limit}, db=db) for name, sql in _STATUS.items()}
