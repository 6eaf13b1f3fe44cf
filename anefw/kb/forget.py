"""Remove images, and all that was found in them."""

import json
import re
import sqlite3

from anefw.errors import AnefwError, UsageError
from anefw.kb.paths import at_or_below
from anefw.kb.statistics import refresh_statistics
from anefw.kb.writer import Writer

_HASH = re.compile("[0-9a-fA-F]{8,64}")
_LISTED = "(SELECT value FROM json_each(:images))"
_HAS_NO_PATH = "NOT EXISTS (SELECT 1 FROM _paths WHERE image = _images.id)"


def forget_one(writer: Writer, name: str, path: str) -> int:
    """Forget all at or below `path`, or else the images whose id or hash starts with `name`. Return how many went.

    An image that is also at another path goes only if it is named by its hash.
    """
    path = path.rstrip("/")
    errors = writer.execute(f"DELETE FROM _load_errors WHERE {at_or_below()}", {"path": path}).rowcount
    writer.execute(f"DELETE FROM _finished_files WHERE {at_or_below('file')}", {"path": path})
    if (images := _unlink(writer, at_or_below(), path=path) + _drop_gone_paths(writer, path)) or errors:
        return _remove(writer, _orphans(writer, images))
    # `g` sorts after every hex digit.
    chosen = "FROM _images WHERE id BETWEEN :start AND :start || 'g' OR sha256 BETWEEN :start AND :start || 'g'"
    hashes = _column(writer, f"SELECT DISTINCT sha256 {chosen}", start=name.lower()) if _HASH.fullmatch(name) else []
    if not hashes:
        raise UsageError(f"{name}: no such path, image id or hash in {writer.path.name}")
    if len(hashes) > 1:
        raise UsageError(f"{name} is the start of {len(hashes)} hashes; give more of it")
    return _remove(writer, _column(writer, f"SELECT id {chosen}", start=name.lower()))


def copies_elsewhere(writer: Writer, paths: list[str]) -> list[str]:
    """The other paths of the images at or below these. They keep those images in the knowledge base."""
    inside: set[str] = set()
    copies: set[str] = set()
    for path in (path.rstrip("/") for path in paths):
        images = f"SELECT image FROM _paths WHERE {at_or_below()}"
        inside.update(_column(writer, f"SELECT path FROM _paths WHERE {at_or_below()}", path=path))
        copies.update(_column(writer, f"SELECT path FROM _paths WHERE image IN ({images})", path=path))
    return sorted(copies - inside)


def forget_gone(writer: Writer, paths: list[str]) -> int:
    """Forget the images that have no path left: all of them, or those that were at or below these paths."""
    if paths:
        images = [image for path in paths for image in _drop_gone_paths(writer, path.rstrip("/"))]
        return _remove(writer, _orphans(writer, images))
    writer.execute("DELETE FROM _gone_paths")
    return _remove(writer, _column(writer, f"SELECT id FROM _images WHERE {_HAS_NO_PATH}"))


def erase_traces(writer: Writer) -> None:
    """Write the file anew. What was ever deleted may linger in free space, in the statistics and in the journal."""
    with writer.change():
        # Some builds of SQLite keep samples of each index's keys.
        for table in _column(writer, "SELECT name FROM sqlite_master WHERE name GLOB 'sqlite_stat*'"):
            writer.execute(f"DELETE FROM {table}")
        refresh_statistics(writer.connection)
    writer.commit()
    problem = f"{writer.path}: the images are forgotten, but traces of them remain in the file"
    advice = "`anefw merge` writes a copy without them"
    try:
        writer.execute("VACUUM")
        is_busy, *_ = writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.Error as error:
        raise AnefwError(f"{problem} ({error}); {advice}") from None
    if is_busy:
        raise AnefwError(f"{problem} (another process is reading it); {advice}")


def _remove(writer: Writer, images: list[str]) -> int:
    """Members go with their container, unless they are also somewhere else."""
    if not images:
        return 0
    listed = json.dumps(images)
    unlinked = _drop_former_members(writer, listed)
    for column in ("image", "parent"):
        unlinked += _unlink(writer, f"{column} IN {_LISTED}", images=listed)
    # What corpus analyzers found may rest on these images.
    generations = f"SELECT generation FROM _images WHERE id IN {_LISTED}"
    writer.execute(f"DELETE FROM _runs WHERE image IS NULL AND generation IN ({generations})", {"images": listed})
    removed = writer.execute(f"DELETE FROM _images WHERE id IN {_LISTED}", {"images": listed}).rowcount
    return removed + _remove(writer, _orphans(writer, unlinked))


def _drop_former_members(writer: Writer, listed: str) -> list[str]:
    """Members that failed or are gone name no parent, so they are known by their paths. Return the gone ones."""
    containers = (
        f"SELECT path FROM paths JOIN _images i ON i.id = image WHERE kind = 'container' AND image IN {_LISTED}"
    )
    images = []
    for path in _column(writer, containers, images=listed):
        inside = f"{at_or_below()} AND path != :path"
        images += _column(writer, f"DELETE FROM _gone_paths WHERE {inside} RETURNING image", path=path)
        # Errors are about the container that is there now.
        is_listed = f"EXISTS (SELECT 1 FROM _paths WHERE path = :path AND image IN {_LISTED})"
        writer.execute(f"DELETE FROM _load_errors WHERE {inside} AND {is_listed}", {"path": path, "images": listed})
    return images


def _unlink(writer: Writer, condition: str, **parameters: str) -> list[str]:
    """Delete paths, and return their images."""
    writer.execute(f"DELETE FROM _finished_files WHERE file IN (SELECT file FROM _paths WHERE {condition})", parameters)
    return _column(writer, f"DELETE FROM _paths WHERE {condition} RETURNING image", **parameters)


def _drop_gone_paths(writer: Writer, path: str) -> list[str]:
    return _column(writer, f"DELETE FROM _gone_paths WHERE {at_or_below()} RETURNING image", path=path)


def _orphans(writer: Writer, images: list[str]) -> list[str]:
    return _column(
        writer, f"SELECT id FROM _images WHERE id IN {_LISTED} AND {_HAS_NO_PATH}", images=json.dumps(images)
    )


def _column(writer: Writer, statement: str, **parameters: str) -> list[str]:
    return [value for (value,) in writer.execute(statement, parameters)]
