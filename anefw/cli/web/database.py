"""A knowledge base as Datasette sees it: only its views, with values read and shown as `anefw query` does."""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from datasette.database import Database

from anefw.cli.web.values import Row, shown, typed_parameters, with_numeric_filters
from anefw.errors import AnefwError
from anefw.kb.connection import connect
from anefw.kb.reading import allow_only_reading
from anefw.spec import Specs

# Datasette has no hook for these two, so they are known by the SQL that it writes.
_FACET = re.compile(r"\s*select \W?(\w+)\W? as value, count\(\*\) as count from")
_COUNT = "select count(*) from "
_COUNT_MS = 1000


class Page(NamedTuple):
    """What is being answered."""

    is_view: bool
    """Its SQL is then Datasette's, and not a person's."""
    suffix: str
    """`.json`, `.csv`, or empty for HTML."""


current_page: ContextVar[Page] = ContextVar("current_page")


class ServedDatabase(Database):  # type: ignore[misc]
    def __init__(self, datasette: Any, path: Path, formats: Mapping[str, str], specs: Specs) -> None:
        super().__init__(datasette, str(path))
        self._formats = formats
        self._specs = specs
        self._connections: list[sqlite3.Connection] = []

    def connect(self, write: bool = False) -> sqlite3.Connection:
        connection = connect(Path(self.path), writable=False)
        allow_only_reading(connection, {})
        self._connections.append(connection)
        return connection

    def stop_queries(self) -> None:
        for connection in self._connections:
            connection.interrupt()

    async def table_names(self) -> list[str]:
        return []

    async def table_exists(self, table: str) -> bool:
        return False

    async def execute(self, sql: str, params: Any = None, truncate: bool = False, **options: Any) -> Any:
        """Datasette sets `truncate` for the rows that a page shows."""
        page, facet = current_page.get(), None
        if page.is_view:
            sql, facet = with_numeric_filters(sql, params) if isinstance(params, dict) else sql, _FACET.match(sql)
            if sql.startswith(_COUNT):
                options["custom_time_limit"] = _COUNT_MS  # A page does not wait for the size of a huge view.
        elif truncate:
            try:
                params = typed_parameters(params, self._specs)
            except AnefwError as error:
                raise sqlite3.OperationalError(str(error)) from None
        results = await super().execute(sql, params, truncate, **options | {"log_sql_errors": False})
        if truncate or facet:
            formats = await self.execute_fn(lambda connection: self._formats_of(connection, sql, params))
            columns = results.columns
            forms = [formats.get(facet[1]), None] if facet else [formats.get(name) for name in columns]
            results.rows = [
                Row.of(columns, [shown(value, form, page.suffix) for value, form in zip(row, forms, strict=True)])
                for row in results.rows
            ]
        return results

    def _formats_of(self, connection: sqlite3.Connection, sql: str, parameters: Any) -> dict[str, str]:
        formats = allow_only_reading(connection, self._formats)
        with suppress(sqlite3.Error):  # The query may be an EXPLAIN itself.
            connection.execute(f"EXPLAIN {sql}", parameters).close()
        return formats
