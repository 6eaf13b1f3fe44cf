"""Where images are, and where they were. A path that no longer holds its image is kept as gone, with the findings."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

GONE_COLUMNS = "path, image, file, parameters, locator"


def at_or_below(column: str = "path") -> str:
    """SQL for `:path` itself, its members and all in its folders. The range lets an index do the work."""
    return (
        f"({column} >= :path AND {column} < :path || '0'"  # `0` sorts right after `/`.
        f" AND substr({column}, length(:path) + 1, 1) IN ('', '/', '!'))"
    )


class Reading(NamedTuple):
    """An image, and how a path was read to give it."""

    image: str
    sha256: str
    locator: str


def mark_gone(connection: sqlite3.Connection, path: str, file: str) -> None:
    """What was at a path of a file, and in it, is there no longer."""
    chosen, where = {"path": path, "file": file, "now": time.time()}, f"+file = :file AND {at_or_below()}"
    connection.execute("DELETE FROM _finished_files WHERE file = :file", chosen)
    connection.execute(f"REPLACE INTO _gone_paths SELECT {GONE_COLUMNS}, :now FROM _paths WHERE {where}", chosen)
    images = connection.execute(f"DELETE FROM _paths WHERE {where} RETURNING image", chosen).fetchall()
    # A file that no loader claimed and no analyzer read has nothing worth keeping.
    connection.executemany(
        """DELETE FROM _images WHERE id = ? AND kind = 'unknown'
        AND NOT EXISTS (SELECT 1 FROM _paths WHERE image = _images.id)
        AND NOT EXISTS (SELECT 1 FROM _runs WHERE image = _images.id)""",
        images,
    )


def last_reading(connection: sqlite3.Connection, path: str) -> Reading | None:
    for table in ("_paths", "_gone_paths"):
        select = f"SELECT image, sha256, locator FROM {table} p JOIN _images ON id = image WHERE path = ?"
        if row := connection.execute(f"{select} ORDER BY p.rowid DESC", (path,)).fetchone():
            return Reading(*row)
    return None


def superseded_readings(connection: sqlite3.Connection, path: str, analyzers: Collection[str]) -> list[Reading]:
    """Other readings of the bytes now at a path, which have no path left and only findings of these analyzers."""
    select = """SELECT old.id, old.sha256, gone.locator FROM _paths now JOIN _images new ON new.id = now.image
        JOIN _gone_paths gone USING (path) JOIN _images old ON old.id = gone.image
        WHERE path = :path AND old.sha256 = new.sha256
        AND NOT EXISTS (SELECT 1 FROM _paths WHERE image = old.id)
        AND NOT EXISTS (SELECT 1 FROM _runs WHERE image = new.id AND error IS NOT NULL)
        AND NOT EXISTS (SELECT 1 FROM _runs WHERE image = old.id
            AND analyzer NOT IN (SELECT value FROM json_each(:analyzers)))"""
    return [Reading(*row) for row in connection.execute(select, {"path": path, "analyzers": json.dumps([*analyzers])})]


def files_not_seen(
    connection: sqlite3.Connection, roots: Collection[str], seen: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Each file, with a locator, that a batch did not meet: below its roots, or with the bytes of one that it met."""
    below = f"SELECT file, locator FROM _paths WHERE {at_or_below()} AND path = file"
    elsewhere = """SELECT file, min(locator) FROM _paths WHERE image IN (
        SELECT id FROM _images WHERE sha256 IN (
            SELECT sha256 FROM _images WHERE id IN (
                SELECT image FROM _paths WHERE file IN (SELECT value FROM json_each(?))))) GROUP BY file"""
    found = dict(connection.execute(elsewhere, (json.dumps([*seen]),)))
    for root in roots:
        found.update(connection.execute(below, {"path": root.rstrip("/")}))
    return ((file, locator) for file, locator in found.items() if file not in seen)
