"""Join knowledge bases that were made apart."""

import sqlite3
from contextlib import closing
from pathlib import Path

from anefw.errors import AnefwError
from anefw.kb import schema
from anefw.kb.connection import connect, database_errors
from anefw.kb.writer import Writer

_SPEC_TABLES = ("_specs", "_spec_registers", "_spec_fields", "_spec_enums", "_spec_commands")


def merge_into(writer: Writer, source: Path) -> list[str]:
    """Add a knowledge base. Where the two disagree it wins, unless its run failed. Return those cases, in words."""
    writer.commit()
    with closing(connect(source, writable=False)), database_errors(source):
        writer.execute("ATTACH ? AS other", (f"{source.absolute().as_uri()}?mode=ro",))
    try:
        with writer.change():
            clashes = _clashes(writer.connection)
            finding_tables = _copy_schema(writer.connection, source)
            _copy_core(writer.connection)
            _copy_runs(writer.connection, finding_tables)
            schema.declare_findings_view(writer.connection)
    finally:
        writer.commit()
        writer.execute("DETACH other")
    return [f"{source}: {clash}" for clash in clashes]


def _clashes(connection: sqlite3.Connection) -> list[str]:
    questions = {
        "{} of its specs replace others": (
            "_specs a JOIN other._specs b USING (generation) WHERE a.digest != b.digest"
        ),
        "{} of its paths held other bytes before, which are now marked as gone": (
            "_paths a JOIN other._paths b USING (path) WHERE a.image != b.image"
        ),
        "{} paths loaded in one input and failed in another; the one that loaded is kept": (
            "_paths a, other._load_errors b WHERE a.path = b.path"
        ),
        "{} of its runs replace ones with other versions or options": (
            "_runs a JOIN other._runs b USING (image, analyzer) WHERE a.key != b.key"
        ),
    }
    counts = {
        text: connection.execute(f"SELECT count(*) FROM main.{rows}").fetchone()[0] for text, rows in questions.items()
    }
    return [text.format(count) for text, count in counts.items() if count]


def _columns(connection: sqlite3.Connection, table: str, database: str) -> dict[str, str]:
    return dict(connection.execute("SELECT name, type FROM pragma_table_info(?, ?)", (table, database)))


def _has_more_columns(connection: sqlite3.Connection, view: str) -> bool:
    """Views only grow, so that tells that the source's is the newer. One that no longer compiles is left alone."""
    try:
        return _columns(connection, view, "other").keys() > _columns(connection, view, "main").keys()
    except sqlite3.OperationalError:
        return False


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _copy_schema(connection: sqlite3.Connection, source: Path) -> list[str]:
    """Add the tables, columns, indexes and views of plugins that only the source knows. Return its finding tables."""
    own = {name for (name,) in connection.execute("SELECT name FROM main.sqlite_master")}
    finding_tables = []
    listing = """SELECT type, name, sql FROM other.sqlite_master WHERE sql IS NOT NULL AND type != 'trigger'
        ORDER BY type = 'view', rowid"""
    for kind, name, statement in connection.execute(listing).fetchall():
        if kind == "view" and name in own and _has_more_columns(connection, name):
            connection.execute(f"DROP VIEW main.{_quoted(name)}")
            own.remove(name)
        if name not in own and not name.startswith("sqlite_"):
            connection.execute(statement)
        columns = _columns(connection, name, "other") if kind == "table" else {}
        if "run" not in columns:
            continue
        finding_tables.append(name)
        present = _columns(connection, name, "main")
        for column, sql_type in columns.items():
            if column not in present:
                connection.execute(f"ALTER TABLE main.{_quoted(name)} ADD COLUMN {_quoted(column)} {sql_type}")
            elif present[column] != sql_type:
                raise AnefwError(
                    f"{source}: {name}.{column} is {sql_type} there, and {present[column]} in another input"
                )
    return finding_tables


def _copy_core(connection: sqlite3.Connection) -> None:
    # A source of an older format lacks the newer tables.
    copied = ("_paths", "_gone_paths", "_load_errors", "_finding_types", "_column_formats", "_chips", "_spec_biases")
    for statement in (
        "DELETE FROM main._specs WHERE generation IN (SELECT generation FROM other._specs)",
        *(f"INSERT INTO main.{table} SELECT * FROM other.{table}" for table in _SPEC_TABLES),
        "INSERT INTO main._images SELECT * FROM other._images WHERE true"
        " ON CONFLICT DO UPDATE SET synthetic = max(synthetic, excluded.synthetic)",
        "REPLACE INTO main._gone_paths SELECT path, a.image, a.file, a.parameters, a.locator"
        " FROM other._paths b JOIN main._paths a USING (path) WHERE a.image != b.image",
        *(
            f"REPLACE INTO main.{table} SELECT * FROM other.{table}"
            for table in copied
            if _columns(connection, table, "other")
        ),
        "DELETE FROM main._gone_paths WHERE (path, image) IN (SELECT path, image FROM main._paths)",
        "DELETE FROM main._load_errors WHERE path IN (SELECT path FROM main._paths)",
        # Stamps describe another machine's files.
        "INSERT OR REPLACE INTO main._finished_files SELECT file, NULL, known, unknown FROM other._finished_files",
    ):
        connection.execute(statement)


def _copy_runs(connection: sqlite3.Connection, finding_tables: list[str]) -> None:
    same = "a.image IS b.image AND a.generation = b.generation AND a.analyzer = b.analyzer"
    connection.execute(
        f"DELETE FROM main._runs WHERE id IN"
        f" (SELECT a.id FROM other._runs b JOIN main._runs a ON {same} WHERE b.error IS NULL)"
    )
    (shift,) = connection.execute("SELECT coalesce(max(id), 0) FROM main._runs").fetchone()
    columns = ", ".join(name for name in _columns(connection, "_runs", "main") if name != "id")
    connection.execute(
        f"INSERT INTO main._runs (id, {columns}) SELECT id + ?, {columns} FROM other._runs b"
        f" WHERE NOT EXISTS (SELECT 1 FROM main._runs a WHERE {same})",
        (shift,),
    )
    for table in finding_tables:
        columns = ", ".join(_quoted(name) for name in _columns(connection, table, "other") if name != "run")
        connection.execute(
            f"INSERT INTO main.{_quoted(table)} (run, {columns}) SELECT run + :shift, {columns}"
            f" FROM other.{_quoted(table)} WHERE run + :shift IN (SELECT id FROM main._runs) ORDER BY rowid",
            {"shift": shift},
        )
