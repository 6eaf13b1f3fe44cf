"""Give each view of findings the name of its file, since a reader of a page cannot join a hash to `images`."""

import sqlite3
from collections.abc import Collection
from contextlib import suppress

COLUMN = "file_name"
MEANING = "The file's name, without its folders. Only `serve` has this column: elsewhere, join `images` on `image`."

# rtrim takes off every character but a slash, which leaves the folders.
_NAME = """(SELECT min(substr(last_path, 1 + length(rtrim(last_path, replace(last_path, '/', '')))))
    FROM main.images WHERE image = found.image)"""


def lacks_file_name(columns: Collection[str]) -> bool:
    return "image" in columns and "path" not in columns and COLUMN not in columns


def add_file_names(connection: sqlite3.Connection) -> None:
    """Temporary views hide the stored ones from this connection alone, so any release's file gets the column."""
    for (view,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall():
        with suppress(sqlite3.OperationalError):  # A plugin's faulty view says so on its own page.
            columns = [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (view,))]
            if lacks_file_name(columns):
                quoted = '"' + view.replace('"', '""') + '"'
                select = f"SELECT {_NAME} AS {COLUMN}, * FROM main.{quoted} found"
                connection.execute(f"CREATE TEMP VIEW {quoted} AS {select}")
