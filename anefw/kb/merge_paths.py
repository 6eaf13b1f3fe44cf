"""Merge the paths of the attached knowledge base `other` into `main`. Each path gets the state that was seen last."""

import sqlite3

from anefw.kb.paths import GONE_COLUMNS

# The paths of one side of which its rival knows a later state. Files of older releases have no times.
# Between those, the later side is the one that has the other's image as gone from that path.
_OVERTAKEN = """
    SELECT '{own}' AS side, p.*, r.image IS NOT p.image AS differs
    FROM {own}._paths p LEFT JOIN {rival}._paths r USING (path)
    WHERE CASE WHEN r.image IS NOT NULL THEN
        (r.seen, EXISTS (SELECT 1 FROM {rival}._gone_paths WHERE path = p.path AND image = p.image)) {beats}
        (p.seen, EXISTS (SELECT 1 FROM {own}._gone_paths WHERE path = p.path AND image = r.image))
    ELSE
        EXISTS (SELECT 1 FROM {rival}._gone_paths WHERE path = p.path AND (seen, image = p.image) > (p.seen, false))
        OR EXISTS (SELECT 1 FROM {rival}._load_errors WHERE path = p.path AND seen > p.seen)
    END"""
_KEEP_LATER = "ON CONFLICT DO UPDATE SET seen = max(seen, excluded.seen)"
_WITHOUT_CONTAINER = """parent IS NOT NULL AND file IN (SELECT file FROM overtaken WHERE differs)
    AND NOT EXISTS (SELECT 1 FROM main._paths c WHERE c.image = p.parent AND c.file = p.file)"""


def merge_paths(connection: sqlite3.Connection) -> int:
    """Return how many paths the two disagreed about. In a tie, `other` wins."""
    of_main = _OVERTAKEN.format(own="main", rival="other", beats=">=")
    of_other = _OVERTAKEN.format(own="other", rival="main", beats=">")
    for statement in (
        f"CREATE TEMP TABLE overtaken AS {of_main} UNION ALL {of_other}",
        f"INSERT INTO main._gone_paths SELECT * FROM other._gone_paths WHERE true {_KEEP_LATER}",
        f"INSERT INTO main._gone_paths SELECT {GONE_COLUMNS}, seen FROM overtaken WHERE true {_KEEP_LATER}",
        "DELETE FROM main._paths WHERE path IN (SELECT path FROM overtaken WHERE side = 'main')",
        """INSERT INTO main._paths SELECT * FROM other._paths
            WHERE path NOT IN (SELECT path FROM overtaken WHERE side = 'other')""",
    ):
        connection.execute(statement)
    _end_members(connection)
    for statement in (
        "DELETE FROM main._gone_paths WHERE (path, image) IN (SELECT path, image FROM main._paths)",
        """REPLACE INTO main._load_errors SELECT * FROM other._load_errors e
            WHERE NOT EXISTS (SELECT 1 FROM main._load_errors WHERE path = e.path AND seen > e.seen)""",
        "DELETE FROM main._load_errors WHERE path IN (SELECT path FROM main._paths)",
        # Stamps describe another machine's files.
        "REPLACE INTO main._finished_files SELECT file, NULL, known, unknown FROM other._finished_files",
        """DELETE FROM main._finished_files WHERE file IN (SELECT file FROM overtaken
            EXCEPT SELECT file FROM main._paths EXCEPT SELECT path FROM main._load_errors)""",
    ):
        connection.execute(statement)
    count: int = connection.execute("SELECT count(*) FROM overtaken WHERE differs").fetchone()[0]
    connection.execute("DROP TABLE overtaken")
    return count


def _end_members(connection: sqlite3.Connection) -> None:
    """A member goes when its container has gone, one level of nesting at a time."""
    members = f"FROM main._paths AS p WHERE {_WITHOUT_CONTAINER}"
    while connection.execute(f"REPLACE INTO main._gone_paths SELECT {GONE_COLUMNS}, seen {members}").rowcount:
        connection.execute(f"DELETE {members}")
