"""A knowledge base as Datasette sees it: only its views, with values read and shown as `anefw query` does."""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from datasette.database import Database, QueryInterrupted

from anefw.cli.web.downloads import DownloadFailed
from anefw.cli.web.file_names import add_file_names
from anefw.cli.web.filters import BYTES, as_shown
from anefw.cli.web.page import current_page
from anefw.cli.web.values import Row, shown, typed_parameters
from anefw.environment import Environment
from anefw.errors import AnefwError
from anefw.kb.connection import connect
from anefw.kb.overlay import lay_over
from anefw.kb.reading import allow_only_reading, stored_formats
from anefw.kb.upgrade import readable

# Datasette has no hook for these two, so they are known by the SQL that it writes.
_FACET = re.compile(r"\s*select \W?(\w+)\W? as value, count\(\*\) as count from")
_COUNT = "select count(*) from "
_COUNT_MS = 1000


class ServedDatabase(Database):  # type: ignore[misc]
    def __init__(self, datasette: Any, path: Path, environment: Environment, *, gone: bool = True) -> None:
        super().__init__(datasette, str(path))
        self.name = "without gone images"  # Datasette keeps connections by name, and renames what it serves.
        self._environment, self._gone = environment, gone
        self._connections: list[sqlite3.Connection] = []
        self._without_gone = ServedDatabase(datasette, path, environment, gone=False) if gone else None

    def connect(self, write: bool = False) -> sqlite3.Connection:
        connection = connect(readable(Path(self.path)), writable=False)
        if self._gone:
            add_file_names(connection)
        else:
            lay_over(connection, self._environment, gone=False)
        allow_only_reading(connection, {})
        self._connections.append(connection)
        return connection

    def stop_queries(self) -> None:
        for connection in self._connections:
            connection.interrupt()
        if self._without_gone:
            self._without_gone.stop_queries()

    async def table_names(self) -> list[str]:
        return []

    async def table_exists(self, table: str) -> bool:
        return False

    async def execute(self, sql: str, params: Any = None, truncate: bool = False, **options: Any) -> Any:
        if current_page.get().suffix != ".csv":
            return await self._execute(sql, params, truncate, **options)
        try:
            # A file has no place to say that it is cut short, or that the query failed.
            return await self._execute(sql, params, truncate and bool(current_page.get().view), **options)
        except QueryInterrupted:
            raise DownloadFailed("the query took too long; see --timeout") from None
        except sqlite3.DatabaseError as error:
            raise DownloadFailed(str(error)) from None

    async def _execute(self, sql: str, params: Any, truncate: bool, **options: Any) -> Any:
        page = current_page.get()
        if page.is_named_query and self._without_gone:
            return await self._without_gone.execute(sql, params, truncate, **options)
        facet = page.view and _FACET.match(sql)
        if not facet and not isinstance(params, dict):  # It is asking about the schema.
            return await super().execute(sql, params, truncate, **options)
        if not page.view:
            params = self._typed(params)
        formats = await self.execute_fn(partial(_formats_of, sql=sql, parameters=params))
        if page.view:
            blobs = await self.execute_fn(partial(_blob_columns, view=page.view))
            statement = as_shown(sql, params or {}, formats | dict.fromkeys(blobs, BYTES), self._environment.specs)
            page.rewritten[sql] = statement
            sql, params = statement
            if sql.startswith(_COUNT):
                options["custom_time_limit"] = _COUNT_MS  # A page does not wait for the size of a huge view.
        results = await super().execute(sql, params, truncate, **options | {"log_sql_errors": False})
        columns = results.columns
        forms = [formats.get(facet[1]), None] if facet else [formats.get(name) for name in columns]
        results.rows = [
            Row.of(columns, [shown(value, form, page.suffix) for value, form in zip(row, forms, strict=True)])
            for row in results.rows
        ]
        return results

    def _typed(self, form: Mapping[str, str]) -> dict[str, Any]:
        try:
            return typed_parameters(form, self._environment.specs)
        except AnefwError as error:
            raise sqlite3.OperationalError(str(error)) from None  # Datasette shows these above the form.


def _blob_columns(connection: sqlite3.Connection, view: str) -> list[str]:
    select = "SELECT name FROM pragma_table_info(?) WHERE type = 'BLOB'"
    return [name for (name,) in connection.execute(select, (view,))]


def _formats_of(connection: sqlite3.Connection, sql: str, parameters: Any) -> dict[str, str]:
    """Compile a statement without running it, to see which columns it reads."""
    formats = allow_only_reading(connection, stored_formats(connection))
    with suppress(sqlite3.Error):  # Running it will say what is wrong.
        connection.execute(f"EXPLAIN {sql}", parameters).close()
    return formats
