"""Open a knowledge base, after making sure that it is one and that this release can read it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anefw.errors import AnefwError, UsageError

DEFAULT_DATABASE = "anefw.db"
APPLICATION_ID = int.from_bytes(b"ANEF", "big")
MIGRATIONS = (
    "create_core_tables",
    "add_gone_paths_and_chips",
    "add_field_biases",
    "move_biases_into_fields",
    "add_times_of_paths",
    "rename_command_column",
)
"""Append only. A database's `user_version` is the number of these that it has had."""

_BUSY_SECONDS = 300


def connect(path: Path, *, writable: bool) -> sqlite3.Connection:
    """Raise, with the file untouched, if it belongs to another program or a newer release."""
    if not writable and not path.is_file():
        raise UsageError(f"{path}: no such knowledge base; `anefw analyze` makes one")
    with database_errors(path):
        address = f"{path.absolute().as_uri()}?mode={'rwc' if writable else 'ro'}"
        connection = sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            _check(connection, path, writable)
        except BaseException:
            connection.close()
            raise
    return connection


def _check(connection: sqlite3.Connection, path: Path, may_be_empty: bool) -> None:
    # One statement, so that the three agree while another process is creating the database.
    owner, version, tables = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if owner != APPLICATION_ID:
        if tables or owner or not may_be_empty:
            raise AnefwError(f"{path}: this is not an anefw knowledge base")
        return
    applied = connection.execute("SELECT name FROM _sqlite_migrations WHERE migration_set = 'anefw'").fetchall()
    if version > len(MIGRATIONS) or any(name not in MIGRATIONS for (name,) in applied):
        raise AnefwError(f"{path}: this knowledge base is from a newer release of anefw; upgrade to open it")


def is_old(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA user_version").fetchone()[0] < len(MIGRATIONS))


@contextmanager
def database_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise AnefwError(f"{path}: {error}") from None
