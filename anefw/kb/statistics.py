"""Keep the query planner's statistics in the file, where every SQLite client finds them.

Without them it takes `generation = …` for as selective as `image = …`, and ordinary joins become quadratic.
"""

import sqlite3

_DRIFT = 1.1
"""A table is measured again once it has grown or shrunk by this factor, so the cost stays in step with the writing."""


def refresh_statistics(connection: sqlite3.Connection) -> None:
    connection.execute("ANALYZE sqlite_master")  # This makes the table of statistics if there is none.
    # An entry starts with its index's number of rows. A partial index has fewer than its table.
    measured = dict(connection.execute("SELECT tbl, max(CAST(stat AS INTEGER)) FROM sqlite_stat1 GROUP BY tbl"))
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB '_*' AND name NOT GLOB '*\"*'"
    for (table,) in connection.execute(listing).fetchall():
        fewer, more = sorted(
            (measured.get(table, 0), *connection.execute(f'SELECT count(*) FROM "{table}"').fetchone())
        )
        if more > fewer * _DRIFT:
            connection.execute(f'ANALYZE main."{table}"')
