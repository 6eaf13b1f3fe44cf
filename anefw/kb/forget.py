"""Remove images, and all that was found in them."""

import json
import re

from anefw.errors import UsageError
from anefw.kb.writer import Writer

_HASH = re.compile("[0-9a-fA-F]{8,64}")
_BELOW = "(path = :path OR substr(path, 1, length(:path) + 1) IN (:path || '/', :path || '!'))"
_LISTED = "(SELECT value FROM json_each(:images))"


def forget_one(writer: Writer, name: str, path: str) -> int:
    """Forget all at or below `path`, or else the images whose id or hash starts with `name`. Return how many went.

    An image that is also at another path goes only if it is named by its hash.
    """
    errors = writer.execute(f"DELETE FROM _load_errors WHERE {_BELOW}", {"path": path}).rowcount
    writer.execute(f"DELETE FROM _finished_files WHERE {_BELOW.replace('(path', '(file')}", {"path": path})
    if (images := _unlink(writer, _BELOW, path=path)) or errors:
        return _remove(writer, _orphans(writer, images))
    chosen, start = "FROM _images WHERE id GLOB :start OR sha256 GLOB :start", f"{name.lower()}*"
    hashes = _column(writer, f"SELECT DISTINCT sha256 {chosen}", start=start) if _HASH.fullmatch(name) else []
    if not hashes:
        raise UsageError(f"{name}: no such path, image id or hash in {writer.path.name}")
    if len(hashes) > 1:
        raise UsageError(f"{name} is the start of {len(hashes)} hashes; give more of it")
    return _remove(writer, _column(writer, f"SELECT id {chosen}", start=start))


def _remove(writer: Writer, images: list[str]) -> int:
    """Members go with their container, unless they are also somewhere else."""
    if not images:
        return 0
    listed = json.dumps(images)
    unlinked = _unlink(writer, f"image IN {_LISTED} OR parent IN {_LISTED}", images=listed)
    # What corpus analyzers found may rest on these images.
    generations = f"SELECT generation FROM _images WHERE id IN {_LISTED}"
    writer.execute(f"DELETE FROM _runs WHERE image IS NULL AND generation IN ({generations})", {"images": listed})
    removed = writer.execute(f"DELETE FROM _images WHERE id IN {_LISTED}", {"images": listed}).rowcount
    return removed + _remove(writer, _orphans(writer, unlinked))


def _unlink(writer: Writer, condition: str, **parameters: str) -> list[str]:
    """Delete paths, and return their images."""
    writer.execute(f"DELETE FROM _finished_files WHERE file IN (SELECT file FROM _paths WHERE {condition})", parameters)
    return _column(writer, f"DELETE FROM _paths WHERE {condition} RETURNING image", **parameters)


def _orphans(writer: Writer, images: list[str]) -> list[str]:
    select = f"SELECT id FROM _images WHERE id IN {_LISTED} AND id NOT IN (SELECT image FROM _paths)"
    return _column(writer, select, images=json.dumps(images))


def _column(writer: Writer, statement: str, **parameters: str) -> list[str]:
    return [value for (value,) in writer.execute(statement, parameters)]
