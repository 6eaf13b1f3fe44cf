"""The one writer. Each run's findings go in whole or not at all."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from anefw.errors import AnefwError, UsageError
from anefw.kb import schema
from anefw.kb.connection import MIGRATIONS, connect, database_errors
from anefw.kb.tables import FindingTable, Row, table_for
from anefw.model.findings import Lint
from anefw.spec import Spec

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


class RejectedFindings(AnefwError):
    """A finding's value does not fit its column."""


class Store:
    def __init__(self, path: Path, specs: Iterable[Spec]) -> None:
        self._path = path
        self._connection = connect(path, writable=True)
        self._tables: dict[str, FindingTable] = {}
        self._execute = self._connection.execute
        self._execute("PRAGMA foreign_keys = ON")
        with self._transaction():
            if self._execute("PRAGMA user_version").fetchone()[0] < len(MIGRATIONS):
                from anefw.kb.migrations import migrate

                migrate(self._connection)
            schema.declare_core_views(self._connection)
            schema.store_specs(self._connection, specs)
        self.declare([table_for(Lint)], {}, {})
        # Readers and the writer do not block each other under WAL. Without it, all still works.
        with suppress(sqlite3.OperationalError):
            self._execute("PRAGMA journal_mode = WAL")
            self._execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        """Leave one plain file, which can be copied, or read from a folder that is read-only."""
        with suppress(sqlite3.Error):
            self._execute("PRAGMA busy_timeout = 0")
            self._execute("PRAGMA journal_mode = DELETE")
        self._connection.close()

    def declare(self, tables: Sequence[FindingTable], views: Mapping[str, str], formats: Mapping[str, str]) -> None:
        """Make room for one analyzer. Raise `UsageError`, with nothing changed, if its SQL is at fault."""
        with self._transaction():
            for table in tables:
                schema.declare_table(self._connection, table)
            schema.declare_findings_view(self._connection)
            schema.declare_formats(self._connection, formats)
            for name, select in views.items():
                try:
                    schema.declare_views(self._connection, {name: select})
                    self._execute(f'SELECT * FROM "{name}" LIMIT 0')
                except sqlite3.Error as error:
                    raise UsageError(f"view {name}: {error}") from None
        self._tables |= {table.view: table for table in tables}

    def set_plugin_errors(self, errors: Iterable[tuple[str, str | None, str]]) -> None:
        with self._transaction():
            self._execute("DELETE FROM _plugin_errors")
            self._connection.executemany("INSERT INTO _plugin_errors VALUES (?, ?, ?)", errors)

    def add_image(
        self, image: ImageRow, path: str, parent: str | None, parameters: Mapping[str, Any], locator: str
    ) -> None:
        with self._transaction():
            self._execute(
                "INSERT INTO _images VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
                " SET kind = excluded.kind, synthetic = max(synthetic, excluded.synthetic)",
                image,
            )
            former = self._execute("SELECT image FROM _paths WHERE path = ?", (path,)).fetchone()
            row = (path, image.id, parent, json.dumps(parameters) if parameters else None, locator)
            self._execute("INSERT OR REPLACE INTO _paths VALUES (?, ?, ?, ?, ?)", row)
            if former and former[0] != image.id:
                self._drop_if_superseded(former[0], image)

    def add_load_error(self, path: str, plugin: str | None, message: str) -> None:
        with self._transaction():
            self._execute("DELETE FROM _paths WHERE path = ?", (path,))
            self._execute("INSERT OR REPLACE INTO _load_errors VALUES (?, ?, ?)", (path, plugin, message))

    def clear_load_errors(self, roots: Iterable[str]) -> None:
        """Forget the errors of these files, their members, and all below these folders."""
        with self._transaction():
            self._connection.executemany(
                "DELETE FROM _load_errors WHERE path >= ?1 AND path < ?1 || '0'"
                " AND substr(path, length(?1) + 1, 1) IN ('', '/', '!')",
                ((root,) for root in roots),
            )

    def finished_keys(self, image: str | None, generation: str) -> dict[str, str | None]:
        select = "SELECT analyzer, key FROM _runs WHERE image IS ? AND generation = ?"
        with database_errors(self._path):
            return dict(self._execute(select, (image, generation)))

    def generations(self) -> list[str]:
        """Those that have images, or had some when a corpus analyzer ran."""
        select = "SELECT generation FROM _images UNION SELECT generation FROM _runs WHERE image IS NULL"
        with database_errors(self._path):
            return [generation for (generation,) in self._execute(select)]

    def generation_digest(self, generation: str, analyzers: Sequence[str]) -> str:
        """A hash of a generation's images, their parameters, and the state of these analyzers' findings."""
        digest = hashlib.sha256()
        for select in (
            "SELECT DISTINCT image, path IS NULL, parameters FROM images WHERE generation = :generation",
            "SELECT image, analyzer, key FROM _runs WHERE generation = :generation"
            " AND analyzer IN (SELECT value FROM json_each(:analyzers))",
        ):
            chosen = {"generation": generation, "analyzers": json.dumps(analyzers)}
            with database_errors(self._path):
                for row in self._execute(f"{select} ORDER BY 1, 2, 3", chosen):
                    digest.update(repr(row).encode())
        return digest.hexdigest()

    def finish_run(self, run: RunRow, rows: Mapping[str, Sequence[Row]], seconds: float | None) -> None:
        """Replace the analyzer's findings for the image. `rows` are by view."""
        with self._transaction():
            self._execute(f"DELETE FROM _runs WHERE {_SAME_RUN}", run._asdict())
            run_id = self._execute(
                "INSERT INTO _runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL, ?)", (*run, seconds)
            ).lastrowid
            for view, found in rows.items():
                table = self._tables[view]
                marks = ", ".join("?" * len(table.columns))
                try:
                    statement = f'INSERT INTO "{table.name}" (run, {table.column_list}) VALUES ({run_id}, {marks})'
                    self._connection.executemany(statement, found)
                except (
                    sqlite3.IntegrityError,
                    sqlite3.ProgrammingError,
                    sqlite3.DataError,
                    OverflowError,
                    ValueError,
                ) as error:
                    raise RejectedFindings(f"a {table.type.__name__} cannot be stored: {error}") from None

    def fail_run(self, run: RunRow, message: str) -> None:
        """Record the failure. What an earlier run found stays, until one succeeds."""
        with self._transaction():
            update = f"UPDATE _runs SET key = NULL, error = :error WHERE {_SAME_RUN}"
            if not self._execute(update, {**run._asdict(), "error": message}).rowcount:
                self._execute("INSERT INTO _runs VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?, NULL)", (*run[:-1], message))

    def rows(self, image: str | None, table: FindingTable, analyzers: Sequence[str]) -> list[Row]:
        """What these analyzers found in an image, in the order that they yielded it."""
        select = (
            f'SELECT {table.column_list} FROM "{table.name}"'
            " WHERE run = (SELECT id FROM _runs WHERE image = ? AND analyzer = ?) ORDER BY rowid"
        )
        with database_errors(self._path):
            return [row for analyzer in analyzers for row in self._execute(select, (image, analyzer))]

    def _drop_if_superseded(self, former: str, image: ImageRow) -> None:
        """An image outlives its file. It goes only if it holds nothing, or the same bytes were read anew."""
        self._execute(
            """DELETE FROM _images WHERE id = :former AND NOT EXISTS (SELECT 1 FROM _paths WHERE image = :former)
            AND (kind = 'unknown' OR (sha256 = :sha256 AND kind = :kind
                AND (generation = :generation OR :generation != 'unknown')))""",
            {"former": former, **image._asdict()},
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with database_errors(self._path):
            self._execute("BEGIN IMMEDIATE")
            try:
                yield
                self._execute("COMMIT")
            except BaseException:
                if self._connection.in_transaction:
                    self._execute("ROLLBACK")
                raise
