"""The share of a knowledge base that an export is about."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from anefw.environment import Environment
from anefw.errors import UsageError, blaming
from anefw.files.discovery import absolute
from anefw.files.receipts import file_digest
from anefw.kb.query import KnowledgeBase
from anefw.kb.tables import Column, table_for
from anefw.model.findings import Lint
from anefw.model.notes import Note
from anefw.paths import Paths, as_paths
from anefw.pipeline.plan import usable_analyzers
from anefw.text import storable

_AT_OR_BELOW = "path = :text OR substr(path, 1, length(:text) + 1) IN (:text || '/', :text || '!')"
_ENDS_SO = "substr(path, -length(:text) - 1) IN ('/' || :text, '!' || :text)"
_WITH_MEMBERS = """
    WITH RECURSIVE chosen(image) AS (
        SELECT value FROM json_each(:images)
        UNION SELECT i.image FROM images i JOIN chosen ON i.parent_image = chosen.image)
    SELECT image FROM chosen ORDER BY image"""


class Selection:
    """An `ExportRequest`. `closing` closes the knowledge base, if it was ever opened."""

    def __init__(
        self, generation: str | None, images: Paths, db: Path, environment: Environment, closing: ExitStack
    ) -> None:
        self._db, self._environment, self._closing = db, environment, closing
        self._is_by_name = bool(as_paths(images))
        """An image that has no path left is exported only if it is named."""
        self.specs = environment.specs
        self.generation = None if generation is None else self._generation_named(generation)
        named = [image for name in as_paths(images) for image in self._images_named(name)]
        found = self.rows(_WITH_MEMBERS, images=json.dumps(named)) if named else ()
        self.images = tuple(row["image"] for row in found)

    def select(self, view: str, **equal: Any) -> Iterator[dict[str, Any]]:
        if view not in self._knowledge.views:
            return
        share = "image IN (SELECT value FROM json_each(:_images))" if self.images else "generation = :_generation"
        conditions = [share if self.images or self.generation else "1", *(f'v."{name}" IS :{name}' for name in equal)]
        sql = f'SELECT * FROM "{view}" v WHERE {" AND ".join(conditions)} ORDER BY generation, image'
        # Addresses come unsigned already.
        packed = [(c.name, c.restore) for c in self._columns.get(view, ()) if c.restore and c.format != "address"]
        for row in self.rows(sql, _images=json.dumps(self.images), _generation=self.generation, **equal):
            yield row | {name: restore(row[name]) for name, restore in packed if row.get(name) is not None}

    def address_columns(self, view: str) -> frozenset[str]:
        return frozenset(column.name for column in self._columns.get(view, ()) if column.format == "address")

    def rows(self, sql: str, **parameters: Any) -> Iterator[dict[str, Any]]:
        return self._knowledge.rows(sql, **parameters)

    @cached_property
    def _knowledge(self) -> KnowledgeBase:
        return self._closing.enter_context(
            KnowledgeBase(self._db, environment=self._environment, gone=self._is_by_name)
        )

    @cached_property
    def _columns(self) -> dict[str, list[Column]]:
        analyzers = usable_analyzers(self._environment).values()
        kinds = [kind for _, analyzer in analyzers for kind in analyzer.produces]
        return {table.view: table.columns for table in map(table_for, [*kinds, Lint, Note])}

    def _generation_named(self, name: str) -> str:
        """`unknown`, and a manifest's own name for a chip, are generations that only the knowledge base knows."""
        try:
            return self.specs.generation(name)
        except UsageError:
            stored = storable(name.lower())
            if self._db.is_file() and self._matching("generation = :text", stored):
                return stored
            raise

    def _images_named(self, name: Path) -> list[str]:
        with blaming(name):
            at_path = self._matching(_AT_OR_BELOW, storable(str(absolute(name))))
            if name.is_file():
                return self._images_of_file(name, at_path)
        text = storable(str(name))
        if not at_path and re.fullmatch("[0-9a-fA-F]{8,64}", text):
            found = self._matching("image GLOB :text OR sha256 GLOB :text", f"{text.lower()}*")
        else:
            found = at_path or self._matching(_ENDS_SO, text)
        if not found:
            raise UsageError(f"{name}: no such path, file name, image id or hash in {self._db}")
        if not at_path and (count := len(set(found.values()))) > 1:
            raise UsageError(f"{name} stands for {count} different files in {self._db}; give more of it")
        return list(found)

    def _images_of_file(self, path: Path, at_path: dict[str, str]) -> list[str]:
        """Its bytes decide, since it may have moved or changed since it was analysed."""
        same = self._matching("sha256 = :text", file_digest(path))
        if not same:
            raise UsageError(f"this file, as it is now, is not in {self._db}; `anefw analyze` adds it")
        return [image for image in same if image in at_path] or list(same)

    def _matching(self, condition: str, text: str) -> dict[str, str]:
        """The SHA-256 of each image, by its id."""
        rows = self.rows(f"SELECT image, sha256 FROM images WHERE {condition}", text=text)
        return {row["image"]: row["sha256"] for row in rows}
