"""Join knowledge bases that were made apart."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from anefw.errors import AnefwError
from anefw.kb import schema
from anefw.kb.connection import database_errors
from anefw.kb.merge_paths import merge_paths
from anefw.kb.upgrade import readable
from anefw.kb.writer import Writer

_SPEC_TABLES = ("_specs", "_spec_registers", "_spec_fields", "_spec_enums", "_spec_commands")
_SAME_RUN = "a.image IS b.image AND a.generation = b.generation AND a.analyzer = b.analyzer"
# A run that failed keeps the findings, the version and the `seconds` of the last one that finished, if there was one.
_RANK = "{0}.error IS NULL OR {0}.seconds IS NOT NULL, {0}.version, {0}.error IS NULL"
# An analyzer of the same version may have built on older findings, so the image's other runs decide a tie.
_IS_BEHIND = """EXISTS (SELECT 1 FROM other._runs old JOIN main._runs new USING (image, analyzer)
    WHERE image = b.image AND old.version < new.version)"""
_SOURCE_WINS = f"({_RANK.format('b')}, false) >= ({_RANK.format('a')}, {_IS_BEHIND})"


def merge_into(writer: Writer, source: Path, installed_digest: Callable[[str], str | None]) -> list[str]:
    """Add a knowledge base. Where the two disagree the newer wins, or else the source. Return those cases, in words.

    `installed_digest` gives that of a generation's spec. The installed spec counts as the newest.
    """
    writer.commit()
    with database_errors(source):
        writer.execute("ATTACH ? AS other", (f"{readable(source).absolute().as_uri()}?mode=ro",))
    try:
        with writer.change():
            clashes = _clashes(writer.connection)
            finding_tables = _copy_schema(writer.connection, source)
            _copy_specs(writer.connection, installed_digest)
            _copy_core(writer.connection)
            if ended := merge_paths(writer.connection):
                clashes.append(f"{ended} paths are in another state than in an earlier input; the later state is kept")
            _copy_runs(writer.connection, finding_tables)
            schema.declare_findings_view(writer.connection)
    finally:
        writer.commit()
        writer.execute("DETACH other")
    return [f"{source}: {clash}" for clash in clashes]


def _clashes(connection: sqlite3.Connection) -> list[str]:
    specs = "_specs a JOIN other._specs b USING (generation) WHERE a.digest != b.digest"
    runs = "_runs a JOIN other._runs b USING (image, analyzer) WHERE a.key != b.key"
    questions = {
        "{} of its specs differ from an earlier input's; the installed one is kept, or else the later": specs,
        "{} of its runs replace ones with other versions or options": f"{runs} AND {_SOURCE_WINS}",
        "{} of its runs are left out for newer ones": f"{runs} AND b.error IS NULL AND NOT {_SOURCE_WINS}",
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


def _copy_specs(connection: sqlite3.Connection, installed_digest: Callable[[str], str | None]) -> None:
    own = dict(connection.execute("SELECT generation, digest FROM main._specs"))
    for (generation,) in connection.execute("SELECT generation FROM other._specs").fetchall():
        if generation not in own or own[generation] != installed_digest(generation):
            connection.execute("DELETE FROM main._specs WHERE generation = ?", (generation,))
            for table in _SPEC_TABLES:
                copy = f"INSERT INTO main.{table} SELECT * FROM other.{table} WHERE generation = ?"
                connection.execute(copy, (generation,))


def _copy_core(connection: sqlite3.Connection) -> None:
    connection.execute(
        "INSERT INTO main._images SELECT * FROM other._images WHERE true"
        " ON CONFLICT DO UPDATE SET synthetic = max(synthetic, excluded.synthetic)"
    )
    for table in ("_finding_types", "_column_formats", "_chips"):
        connection.execute(f"REPLACE INTO main.{table} SELECT * FROM other.{table}")


def _copy_runs(connection: sqlite3.Connection, finding_tables: list[str]) -> None:
    connection.execute(
        f"DELETE FROM main._runs WHERE id IN (SELECT a.id FROM other._runs b JOIN main._runs a ON {_SAME_RUN}"
        f" WHERE {_SOURCE_WINS})"
    )
    (shift,) = connection.execute("SELECT coalesce(max(id), 0) FROM main._runs").fetchone()
    columns = ", ".join(name for name in _columns(connection, "_runs", "main") if name != "id")
    connection.execute(
        f"INSERT INTO main._runs (id, {columns}) SELECT id + ?, {columns} FROM other._runs b"
        f" WHERE NOT EXISTS (SELECT 1 FROM main._runs a WHERE {_SAME_RUN})",
        (shift,),
    )
    for table in finding_tables:
        columns = ", ".join(_quoted(name) for name in _columns(connection, table, "other") if name != "run")
        connection.execute(
            f"INSERT INTO main.{_quoted(table)} (run, {columns}) SELECT run + :shift, {columns}"
            f" FROM other.{_quoted(table)} WHERE run + :shift IN (SELECT id FROM main._runs) ORDER BY rowid",
            {"shift": shift},
        )
