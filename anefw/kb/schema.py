"""Keep the tables, views and spec rows in step with the plugins and specs at hand. Nothing is ever dropped."""

import sqlite3
from collections.abc import Iterable, Mapping
from operator import attrgetter

from anefw.errors import UsageError
from anefw.kb.tables import AS_FOUND, FindingTable
from anefw.kb.views import COLUMN_FORMATS, VIEWS
from anefw.spec import Spec, Specs

_register_columns = attrgetter("address", "name", "named_bits", "reset", "reset_evidence", "evidence", "source", "doc")
_field_columns = attrgetter(
    "address", "lsb", "width", "name", "type", "scale", "role", "evidence", "source", "doc", "bias"
)


def declare_core_views(connection: sqlite3.Connection) -> None:
    declare_views(connection, VIEWS)
    declare_formats(connection, COLUMN_FORMATS)


def declare_formats(connection: sqlite3.Connection, formats: Mapping[str, str]) -> None:
    connection.executemany("INSERT OR REPLACE INTO _column_formats VALUES (?, ?)", formats.items())


def declare_table(connection: sqlite3.Connection, table: FindingTable) -> None:
    """Create a finding type's table, or add the columns that a newer version of it has."""
    existing = dict(connection.execute("SELECT name, type FROM pragma_table_info(?)", (table.name,)))
    if not existing:
        columns = ", ".join(f'"{column.name}" {column.sql_type}' for column in table.columns)
        connection.execute(
            f'CREATE TABLE "{table.name}" (run INTEGER NOT NULL REFERENCES _runs ON DELETE CASCADE, {columns}) STRICT'
        )
    elif "run" not in existing:
        raise UsageError(f"the name {table.view} belongs to the core")
    if existing:
        for column in table.columns:
            if column.name not in existing:
                connection.execute(f'ALTER TABLE "{table.name}" ADD COLUMN "{column.name}" {column.sql_type}')
            elif existing[column.name] != column.sql_type:
                raise UsageError(
                    f"{table.view}.{column.name} is stored as {existing[column.name]}; a new type needs a new name"
                )
    if table.holds_names and AS_FOUND not in existing:
        connection.execute(f'ALTER TABLE "{table.name}" ADD COLUMN {AS_FOUND} TEXT')
    indexed = ("run", *table.type.index)
    quoted = ", ".join(f'"{name}"' for name in indexed)
    connection.execute(f'CREATE INDEX IF NOT EXISTS "{table.name}:{",".join(indexed)}" ON "{table.name}" ({quoted})')
    declare_formats(connection, table.formats)
    if not table.is_private:
        declare_views(connection, {table.view: table.view_sql()})
        connection.execute("INSERT OR REPLACE INTO _finding_types VALUES (?, ?)", (table.view, table.summary_sql))


def declare_findings_view(connection: sqlite3.Connection) -> None:
    """`findings` spans every type that was ever stored here, whether its plugin is still installed or not."""
    selects = [sql for (sql,) in connection.execute("SELECT summary_sql FROM _finding_types ORDER BY view")]
    declare_views(connection, {"findings": "\nUNION ALL ".join(selects)})


def declare_views(connection: sqlite3.Connection, views: Mapping[str, str]) -> None:
    for name, select in views.items():
        statement = view_statement(name, select)
        if connection.execute("SELECT sql FROM sqlite_master WHERE name = ?", (name,)).fetchone() != (statement,):
            connection.execute(f'DROP VIEW IF EXISTS "{name}"')
            connection.execute(statement)


def view_statement(name: str, select: str) -> str:
    return f'CREATE VIEW "{name}" AS {select.strip()}'


def store_chips(connection: sqlite3.Connection, specs: Specs) -> None:
    connection.executemany("INSERT OR REPLACE INTO _chips VALUES (?, ?, ?, ?, ?)", specs.products())


def store_specs(connection: sqlite3.Connection, specs: Iterable[Spec]) -> None:
    stored = dict(connection.execute("SELECT generation, digest FROM _specs"))
    for spec in specs:
        if stored.get(spec.generation) != spec.digest:
            _store_spec(connection, spec)


def _store_spec(connection: sqlite3.Connection, spec: Spec) -> None:
    def insert(table: str, rows: list[tuple[object, ...]]) -> None:
        if rows:
            marks = ", ?" * len(rows[0])
            connection.executemany(f"INSERT INTO {table} VALUES (?{marks})", [(spec.generation, *row) for row in rows])

    connection.execute("DELETE FROM _specs WHERE generation = ?", (spec.generation,))
    insert("_specs", [(spec.digest,)])
    for space, by_address in (("task", spec.registers), ("header", spec.header), ("mmio", spec.mmio)):
        registers = by_address.values()
        fields = [field for register in registers for field in register.fields]
        insert("_spec_registers", [(space, *_register_columns(register)) for register in registers])
        insert("_spec_fields", [(space, *_field_columns(field)) for field in fields])
        insert(
            "_spec_enums", [(field.register, field.name, *entry) for field in fields for entry in field.enum.items()]
        )
    for table in spec.commands:
        insert("_spec_commands", [(table.name, *entry, table.evidence, table.source) for entry in table.names.items()])
