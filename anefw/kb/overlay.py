"""Change what one read-only connection sees, with temporary views that hide the stored ones. The file stays as it is.

That lends a knowledge base the views of plugins that it has not met, and keeps gone images out of named queries.
"""

import sqlite3
from contextlib import suppress

from anefw.environment import Environment
from anefw.errors import AnefwError
from anefw.kb import schema
from anefw.kb.tables import FindingTable, table_for
from anefw.kb.views import COLUMN_FORMATS, FINDING_TYPES, VIEWS

_HAS_PATH = "EXISTS (SELECT 1 FROM main._paths p WHERE p.image = {})"
_WITHOUT_GONE = {
    "_images": f"SELECT * FROM main._images i WHERE {_HAS_PATH.format('i.id')}",
    "_runs": f"SELECT * FROM main._runs r WHERE r.image IS NULL OR {_HAS_PATH.format('r.image')}",
}


def has_gone_images(connection: sqlite3.Connection) -> bool:
    select = f"SELECT 1 FROM _images i WHERE NOT {_HAS_PATH.format('i.id')}"
    return connection.execute(select).fetchone() is not None


def lay_over(connection: sqlite3.Connection, environment: Environment, *, gone: bool) -> dict[str, str]:
    """Show the views of these plugins, with or without the gone images. Return their columns' formats."""
    stored = dict(connection.execute("SELECT name, sql FROM main.sqlite_master WHERE type = 'view'"))
    tables, views, formats = declared(environment)
    standing_in = {} if gone else dict(_WITHOUT_GONE)
    for table in tables:
        if select := _with_all_columns(connection, table):
            standing_in[table.name] = select
    wanted = {name: schema.view_statement(name, select) for name, select in (standing_in | views).items()}
    if any(stored.get(name) != statement for name, statement in wanted.items()):
        # A stored view sees only stored tables, so each needs a temporary twin.
        for statement in (stored | wanted).values():
            with suppress(sqlite3.OperationalError):  # A plugin's faulty view is reported when it analyses.
                connection.execute(statement.replace("CREATE", "CREATE TEMP", 1))
    return formats


def declared(environment: Environment) -> tuple[list[FindingTable], dict[str, str], dict[str, str]]:
    """The tables, views and column formats of the core and these plugins."""
    tables, formats = list(map(table_for, FINDING_TYPES)), dict(COLUMN_FORMATS)
    views: dict[str, str] = {}
    for _, analyzer in environment.analyzers:
        with suppress(AnefwError):
            tables += [table_for(kind) for kind in analyzer.produces]
            views = dict(analyzer.views) | views
            formats |= analyzer.column_formats
    for table in tables:
        formats |= table.formats
        if not table.is_private:
            views[table.view] = table.view_sql()
    return tables, views | VIEWS, formats


def _with_all_columns(connection: sqlite3.Connection, table: FindingTable) -> str | None:
    """A SELECT that stands in for a table which is missing, or lacks columns."""
    present = {name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table.name,))}
    names = ("run", *(column.name for column in table.columns))
    if missing := ", ".join(f'NULL AS "{name}"' for name in names if name not in present):
        return f'SELECT *, {missing} FROM main."{table.name}"' if present else f"SELECT {missing} WHERE 0"
    return None
