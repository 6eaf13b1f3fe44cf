"""Remove images, and all that was found in them."""

import json
import re
from pathlib import Path

from anefw.errors import UsageError
from anefw.kb.writer import Writer

_MIN_HASH_DIGITS = 8
_BELOW = "(path = :path OR substr(path, 1, length(:path) + 1) IN (:path || '/', :path || '!'))"


def matching_images(writer: Writer, name: str, path: str) -> list[str]:
    """The images at or below `path`, or else those whose id or hash starts with `name`."""
    found = _column(writer, f"SELECT image FROM _paths WHERE {_BELOW} AND path IN (file, :path)", path=path)
    if found or _column(writer, f"SELECT path FROM _load_errors WHERE {_BELOW}", path=path):
        return found
    if re.fullmatch(f"[0-9a-fA-F]{{{_MIN_HASH_DIGITS},64}}", name):
        chosen = "FROM _images WHERE id GLOB :start OR sha256 GLOB :start"
        if len(hashes := _column(writer, f"SELECT DISTINCT sha256 {chosen}", start=f"{name.lower()}*")) > 1:
            raise UsageError(f"{name} is the start of {len(hashes)} hashes; give more of it")
        found = _column(writer, f"SELECT id {chosen}", start=f"{name.lower()}*")
    if not found:
        raise UsageError(f"{name}: no such path, image id or hash in {Path(writer.path).name}")
    return found


def remove_images(writer: Writer, images: list[str], paths: list[str]) -> int:
    """Members go with their container, unless they are also somewhere else. Return how many images went."""
    removed = 0
    with writer.change():
        writer.connection.executemany(f"DELETE FROM _load_errors WHERE {_BELOW}", [{"path": path} for path in paths])
        while images:
            listed, chosen = "(SELECT value FROM json_each(:images))", {"images": json.dumps(images)}
            members = _column(writer, f"SELECT image FROM _paths WHERE parent IN {listed}", **chosen)
            for statement in (
                f"DELETE FROM _finished_files WHERE file IN (SELECT file FROM _paths WHERE image IN {listed})",
                f"DELETE FROM _paths WHERE parent IN {listed}",
                # What corpus analyzers found may rest on these images.
                "DELETE FROM _runs WHERE image IS NULL"
                f" AND generation IN (SELECT generation FROM _images WHERE id IN {listed})",
            ):
                writer.execute(statement, chosen)
            removed += writer.execute(f"DELETE FROM _images WHERE id IN {listed}", chosen).rowcount
            orphans = f"SELECT id FROM _images WHERE id IN {listed} AND id NOT IN (SELECT image FROM _paths)"
            images = _column(writer, orphans, images=json.dumps(members))
    return removed


def _column(writer: Writer, select: str, **parameters: str) -> list[str]:
    return [value for (value,) in writer.execute(select, parameters)]
