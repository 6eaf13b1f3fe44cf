"""A write connection whose changes are atomic one by one, and committed a few at a time."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from anefw.errors import AnefwError
from anefw.kb import schema
from anefw.kb.connection import connect, database_errors, is_old
from anefw.kb.statistics import refresh_statistics
from anefw.text import printable

_COMMIT_SECONDS = 0.25
_FIRST_MEASURING = 10_000
"""Changed rows. The writer's own lookups need statistics too, so they are refreshed each time that number doubles."""


class Writer:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection = connect(path, writable=True)
        self.execute = self.connection.execute
        self._open_since: float | None = None
        self._measured_at = 0
        try:
            self._prepare()
        except BaseException:
            self.connection.close()
            raise

    def _prepare(self) -> None:
        self.execute("PRAGMA foreign_keys = ON")
        self._say_if_waiting()
        with self.change():
            if is_old(self.connection):
                from anefw.kb.migrations import migrate

                migrate(self.connection)
            schema.declare_core_views(self.connection)
        self.commit()
        # Readers and the writer do not block each other under WAL. Without it, all still works.
        with suppress(sqlite3.OperationalError):
            self.execute("PRAGMA journal_mode = WAL")
            self.execute("PRAGMA synchronous = NORMAL")

    def _say_if_waiting(self) -> None:
        """Until the database is in WAL mode, a reader that stays in its query holds the writer up."""
        (patience,) = self.execute("PRAGMA busy_timeout").fetchone()
        self.execute("PRAGMA busy_timeout = 3000")
        try:
            self.execute("BEGIN EXCLUSIVE")
            self.execute("ROLLBACK")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                name = printable(str(self.path))
                logging.getLogger("anefw").warning("waiting for another process that is using %s", name)
        self.execute(f"PRAGMA busy_timeout = {patience}")

    @contextmanager
    def change(self) -> Iterator[None]:
        """All of it or none. A commit for each would take longer than analysing a small program."""
        with database_errors(self.path):
            if not self.connection.in_transaction:
                self.execute("BEGIN IMMEDIATE")
                self._open_since = time.monotonic()
            self.execute("SAVEPOINT change")
            try:
                yield
            except BaseException:
                # A full disk has rolled everything back already.
                if self.connection.in_transaction:
                    self.execute("ROLLBACK TO change")
                    self.execute("RELEASE change")
                raise
            self.execute("RELEASE change")

    def commit(self, *, if_due: bool = False) -> None:
        if self._open_since is not None and not (if_due and time.monotonic() - self._open_since < _COMMIT_SECONDS):
            if self.connection.total_changes > max(2 * self._measured_at, _FIRST_MEASURING):
                self.measure()
            self._open_since = None
            with database_errors(self.path):
                self.connection.commit()

    def measure(self) -> None:
        """Bring the planner's statistics up to date."""
        if self.connection.total_changes > self._measured_at:
            with self.change():
                refresh_statistics(self.connection)
            self._measured_at = self.connection.total_changes

    def close(self) -> None:
        """Leave one plain file, which can be copied, or read from a folder that is read-only."""
        try:
            self.commit()
            with suppress(AnefwError):  # On a full disk, what was committed matters more.
                self.measure()
                self.commit()
            with suppress(sqlite3.Error):
                self.execute("PRAGMA busy_timeout = 0")
                # While a reader such as `anefw serve` has it open, the mode stays. The file is whole all the same.
                self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                self.execute("PRAGMA journal_mode = DELETE")
        finally:
            self.connection.close()
