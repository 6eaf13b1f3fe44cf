"""Hold a connection to reading, and learn from what a statement reads which of its results are shown in hex."""

import sqlite3
from collections.abc import Mapping

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_READING_PRAGMAS = (
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "foreign_key_list",
    "integrity_check",
    "quick_check",
)


def stored_formats(connection: sqlite3.Connection) -> dict[str, str]:
    """`hex` or `address`, by `view.column`."""
    return dict(connection.execute("SELECT name, format FROM _column_formats"))


def allow_only_reading(connection: sqlite3.Connection, stored: Mapping[str, str]) -> dict[str, str]:
    """Return the formats by the name of a result. They are filled in as the next statement is compiled."""
    formats = {"address": "address"}

    def authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
        # A result is shown as the column of its name that the query reads.
        if action == sqlite3.SQLITE_READ and f"{first}.{second}" in stored:
            formats.setdefault(str(second), stored[f"{first}.{second}"])
        return sqlite3.SQLITE_OK if _only_reads(action, first, second) else sqlite3.SQLITE_DENY

    connection.set_authorizer(authorize)
    return formats


def _only_reads(action: int, first: str | None, second: str | None) -> bool:
    # SQLite asks for leave to update its own catalogue when it sets up a table-valued function.
    own_catalogue = action == sqlite3.SQLITE_UPDATE and first == "sqlite_master"
    reading_pragma = action == sqlite3.SQLITE_PRAGMA and (second is None or first in _READING_PRAGMAS)
    return action in _READING or own_catalogue or reading_pragma
