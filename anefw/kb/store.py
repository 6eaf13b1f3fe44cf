"""The one writer. Each run's findings go in whole or not at all."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

from anefw.errors import AnefwError, UsageError
from anefw.kb import paths, schema
from anefw.kb.tables import FindingTable, Row, table_for
from anefw.kb.views import FINDING_TYPES
from anefw.kb.writer import Writer
from anefw.model.images import Image
from anefw.model.notes import Note
from anefw.spec import Specs

LOADER_RUN = "(load)"
NOTES_RUN = "(notes)"
"""Two runs that are no analyzer's: what a loader noticed, and the user's notes."""

_SAME_RUN = "image IS :image AND generation = :generation AND analyzer = :analyzer"


class ImageRow(NamedTuple):
    id: str
    sha256: str
    kind: str
    format: str
    generation: str
    generation_source: str | None
    size: int
    synthetic: bool

    @classmethod
    def of(cls, image: Image) -> "ImageRow":
        return cls(
            id=image.id,
            sha256=image.source.sha256,
            kind=image.kind,
            format=image.format,
            generation=image.generation,
            generation_source=image.generation_source,
            size=image.size,
            synthetic=image.synthetic,
        )


class PathRow(NamedTuple):
    path: str
    file: str
    """The path of the file on disk, which for a member is its outermost container's."""
    parent: str | None
    parameters: str | None
    locator: str


class RunRow(NamedTuple):
    image: str | None
    """`None` for a corpus analyzer."""
    generation: str
    plugin: str
    analyzer: str
    version: int
    options: str
    key: str
    """A hash of all that the findings depend on. A run with the same key is not repeated."""


class RejectedRow(AnefwError):
    """A value from a plugin does not fit its column."""


class Store(Writer):
    """Its reads raise SQLite's own errors, so make them within `database_errors`."""

    def __init__(self, path: Path, specs: Specs | None = None) -> None:
        super().__init__(path)
        self._tables: dict[str, FindingTable] = {}
        if specs is not None:
            with self.change():
                schema.store_specs(self.connection, (specs[name] for name in specs.generations))
                schema.store_chips(self.connection, specs)
        self.declare([table_for(kind) for kind in FINDING_TYPES], {}, {})

    def declare(self, tables: Sequence[FindingTable], views: Mapping[str, str], formats: Mapping[str, str]) -> None:
        """Make room for one analyzer. Raise `UsageError`, with nothing changed, if its SQL is at fault."""
        with self.change():
            for table in tables:
                schema.declare_table(self.connection, table)
            schema.declare_findings_view(self.connection)
            schema.declare_formats(self.connection, formats)
            for name, select in views.items():
                try:
                    schema.declare_views(self.connection, {name: select})
                    self.execute(f'SELECT * FROM "{name}" LIMIT 0')
                except sqlite3.Error as error:
                    raise UsageError(f"view {name}: {error}") from None
        self._tables |= {table.view: table for table in tables}

    def set_plugin_errors(self, errors: Iterable[tuple[str, str | None, str]]) -> None:
        with self.change():
            self.execute("DELETE FROM _plugin_errors")
            self.connection.executemany("INSERT INTO _plugin_errors VALUES (?, ?, ?)", errors)

    def add_image(self, image: ImageRow, place: PathRow) -> bool:
        """Return whether the path has held another image."""
        with self.change(), _rejecting("the image"):
            self.execute("INSERT INTO _images VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", image)
            former = self.execute("SELECT image FROM _paths WHERE path = ?", (place.path,)).fetchone()
            if former and former[0] != image.id:
                paths.mark_gone(self.connection, place.path, place.file)
            self.execute("DELETE FROM _gone_paths WHERE path = ? AND image = ?", (place.path, image.id))
            self.execute(
                "INSERT OR REPLACE INTO _paths VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (image.id, *place, image.synthetic, time.time()),
            )
            self.execute(
                "UPDATE _images SET synthetic = EXISTS (SELECT 1 FROM _paths INDEXED BY _paths_synthetic"
                " WHERE image = :id AND synthetic) WHERE id = :id",
                {"id": image.id},
            )
            return bool(self.execute("SELECT 1 FROM _gone_paths WHERE path = ?", (place.path,)).fetchone())

    def add_other_reading(self, image: ImageRow, file: str, locator: str) -> None:
        """Keep an image of a file whose path stays with another reading of it. So it counts as gone."""
        with self.change(), _rejecting("the image"):
            self.execute("INSERT INTO _images VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", image)
            self.execute("REPLACE INTO _gone_paths VALUES (?, ?, ?, NULL, ?, 0)", (file, image.id, file, locator))

    def has_path(self, path: str) -> bool:
        return bool(self.execute("SELECT 1 FROM _paths WHERE path = ?", (path,)).fetchone())

    def remove_path(self, path: str) -> None:
        """The file is gone, or is no image any more."""
        with self.change():
            if self.has_path(path):
                paths.mark_gone(self.connection, path, path)

    def remove_image(self, image: str) -> None:
        with self.change():
            self.execute("DELETE FROM _images WHERE id = ?", (image,))

    def add_load_error(self, place: PathRow, plugin: str | None, message: str) -> None:
        with self.change():
            paths.mark_gone(self.connection, place.path, place.file)
            row = place.path, plugin, message, place.locator, time.time()
            self.execute("INSERT OR REPLACE INTO _load_errors VALUES (?, ?, ?, ?, ?)", row)

    def finished_file(self, file: str, stamp: str) -> tuple[int, int] | None:
        """If the file was finished with this stamp, how many of its images are known, and how many unknown."""
        select = "SELECT known, unknown FROM _finished_files WHERE file = ? AND stamp = ?"
        return cast("tuple[int, int] | None", self.execute(select, (file, stamp)).fetchone())

    def finish_file(self, file: str, stamp: str | None, known: int, unknown: int) -> None:
        with self.change():
            self.execute("INSERT OR REPLACE INTO _finished_files VALUES (?, ?, ?, ?)", (file, stamp, known, unknown))

    def failed_locators(self) -> list[str]:
        select = """SELECT locator FROM _load_errors
            UNION SELECT locator FROM _paths JOIN _runs USING (image) WHERE error IS NOT NULL"""
        return [locator for (locator,) in self.execute(select)]

    def failed_options(self) -> dict[str, dict[str, Any]]:
        """The options of each analyzer's latest failed run."""
        failed = self.execute("SELECT analyzer, options FROM _runs WHERE error IS NOT NULL ORDER BY id")
        return {analyzer: json.loads(options) for analyzer, options in failed}

    def image_counts(self) -> dict[str, int]:
        select = "SELECT kind, count(*) FROM _images WHERE id IN (SELECT image FROM _paths) GROUP BY kind"
        return dict(self.execute(select))

    def clear_load_errors(self, roots: Iterable[str]) -> None:
        """Forget the errors of these files, their members, and all below these folders."""
        with self.change():
            self.connection.executemany(
                f"DELETE FROM _load_errors WHERE {paths.at_or_below()}", ({"path": root.rstrip("/")} for root in roots)
            )

    def finished_keys(self, image: str | None, generation: str) -> dict[str, str | None]:
        select = "SELECT analyzer, key FROM _runs WHERE image IS ? AND generation = ?"
        return dict(self.execute(select, (image, generation)))

    def generations(self) -> list[str]:
        """Those that have images, or had some when a corpus analyzer ran."""
        select = "SELECT generation FROM _images UNION SELECT generation FROM _runs WHERE image IS NULL"
        return [generation for (generation,) in self.execute(select)]

    def generation_digest(self, generation: str, analyzers: Sequence[str]) -> str:
        """A hash of a generation's images, their parameters, and the state of these analyzers' findings."""
        digest = hashlib.sha256()
        for select in (
            "SELECT DISTINCT image, path IS NULL, parameters FROM images WHERE generation = :generation",
            "SELECT image, analyzer, key FROM _runs WHERE generation = :generation"
            " AND analyzer IN (SELECT value FROM json_each(:analyzers))",
        ):
            chosen = {"generation": generation, "analyzers": json.dumps(analyzers)}
            for row in self.execute(f"{select} ORDER BY 1, 2, 3", chosen):
                digest.update(repr(row).encode())
        return digest.hexdigest()

    def finish_run(self, run: RunRow, rows: Mapping[str, Iterable[Row]], seconds: float | None) -> None:
        """Replace the analyzer's findings for the image. `rows` are by view."""
        with self.change():
            if self.execute(f"DELETE FROM _runs WHERE {_SAME_RUN}", run._asdict()).rowcount:
                self.reopen_files(run.image)
            run_id = self.execute(
                "INSERT INTO _runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL, ?)", (*run, seconds)
            ).lastrowid
            for view, found in rows.items():
                table = self._tables[view]
                marks = ", ".join("?" * len(table.columns))
                statement = f'INSERT INTO "{table.name}" (run, {table.column_list}) VALUES (?, {marks})'
                with _rejecting(f"a {table.type.__name__}"):
                    self.connection.executemany(statement, ((run_id, *row) for row in found))

    def fail_run(self, run: RunRow, message: str) -> None:
        """Record the failure. What an earlier run found stays, until one succeeds."""
        with self.change():
            self.reopen_files(run.image)
            update = f"UPDATE _runs SET key = NULL, error = :error, options = :options WHERE {_SAME_RUN}"
            if not self.execute(update, {**run._asdict(), "error": message}).rowcount:
                self.execute("INSERT INTO _runs VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?, NULL)", (*run[:-1], message))

    def rows(self, image: str | None, table: FindingTable, analyzers: Sequence[str]) -> list[Row]:
        """What these analyzers found in an image, in the order and with the names that they gave."""
        select = (
            f'SELECT {table.stored_columns} FROM "{table.name}"'
            " WHERE run = (SELECT id FROM _runs WHERE image = ? AND analyzer = ?) ORDER BY rowid"
        )
        return [table.as_found(row) for analyzer in analyzers for row in self.execute(select, (image, analyzer))]

    def remove_run(self, image: str, analyzer: str) -> None:
        with self.change():
            self.execute("DELETE FROM _runs WHERE image = ? AND analyzer = ?", (image, analyzer))
            self.reopen_files(image)

    def noted_locators(self, image: str) -> list[str]:
        """Of the image's paths that have notes, in the order of the paths."""
        select = (
            "SELECT locator FROM _paths WHERE image = ? AND json_extract(locator, '$[4]') IS NOT NULL ORDER BY path"
        )
        return [locator for (locator,) in self.execute(select, (image,))]

    def rename(self, image: str) -> list[Note]:
        """Give an image's findings the names in its stored notes. Return the notes that nothing used."""
        from anefw.kb.renaming import rename_stored

        with self.change():
            return rename_stored(self.connection, image, list(self._tables.values()))

    def reopen_files(self, image: str | None) -> None:
        """Every file that holds the image must be looked at again, whichever of them this run came through."""
        holders = "SELECT file FROM _paths WHERE image = ?"
        self.execute(f"UPDATE _finished_files SET stamp = NULL WHERE file IN ({holders})", (image,))


@contextmanager
def _rejecting(what: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError, sqlite3.DataError, OverflowError, ValueError) as error:
        raise RejectedRow(f"{what} cannot be stored: {error}") from None
