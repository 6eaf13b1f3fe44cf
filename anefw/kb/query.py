"""Run a user's SQL: read-only, and with a deadline."""

import math
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError
from anefw.kb.connection import DEFAULT_DATABASE, connect, database_errors
from anefw.kb.overlay import has_gone_images, lay_over
from anefw.kb.reading import allow_only_reading, stored_formats
from anefw.kb.tables import table_for, to_signed, to_unsigned
from anefw.kb.upgrade import readable
from anefw.kb.views import QUERIES
from anefw.model.contracts import Query
from anefw.model.findings import Finding
from anefw.spec import Specs
from anefw.text import parse_integer, unknown_name

DEFAULT_SECONDS = 300.0

_STEPS_BETWEEN_CHECKS = 100_000


class Result(NamedTuple):
    columns: list[str]
    rows: Iterator[tuple[Any, ...]]
    hex_columns: set[str]


def named_queries(environment: Environment) -> dict[str, Query]:
    registered = (query for _, analyzer in environment.analyzers for query in analyzer.queries)
    return {query.name: query for query in (*QUERIES, *registered)}


def query(
    sql: str,
    parameters: Mapping[str, Any] | None = None,
    *,
    db: Path | str = DEFAULT_DATABASE,
    timeout: float = DEFAULT_SECONDS,
    environment: Environment | None = None,
    gone: bool = False,
) -> list[dict[str, Any]]:
    """Answer an SQL query, or a named one, as a list of dicts. `parameters` fill its `:names`.

    SQL sees every image. A named query leaves out those that have no path left, unless `gone` is set.
    """
    with open_query(sql, parameters or {}, Path(db), timeout, environment, gone=gone) as result:
        return [dict(zip(result.columns, row, strict=True)) for row in result.rows]


@contextmanager
def open_query(
    sql: str,
    parameters: Mapping[str, Any],
    db: Path,
    timeout: float,
    environment: Environment | None,
    *,
    gone: bool = False,
) -> Iterator[Result]:
    """The same, with rows that are fetched as they are read."""
    bound = {name: bindable(name, value) for name, value in parameters.items()}
    if len(sql.split()) == 1 and "(" not in sql:
        environment = environment or Environment()
        sql, bound = _named(sql.strip(), bound, environment)
        knowledge = KnowledgeBase(db, environment=environment, gone=gone)
    elif gone:
        raise UsageError("--gone is for named queries; SQL sees every image, and `images.gone` tells which are gone")
    else:
        knowledge = KnowledgeBase(db)
    with knowledge, knowledge._run(sql, bound, timeout) as result:
        yield result


class KnowledgeBase:
    """A knowledge base that is open for many questions, read-only. They all see it as it was when it was opened."""

    def __init__(
        self, db: Path | str = DEFAULT_DATABASE, *, environment: Environment | None = None, gone: bool = True
    ) -> None:
        """With an `environment`, it has the views of those plugins even where the file is older than they are.

        Without `gone`, no view shows the images that have no path left.
        """
        self.path = Path(db)
        self._connection = connect(readable(self.path), writable=False)
        with database_errors(self.path):
            self._connection.execute("BEGIN")
            self._formats = stored_formats(self._connection)
            hides = not gone and has_gone_images(self._connection)
            if environment or hides:
                self._formats |= lay_over(self._connection, environment or Environment(), gone=not hides)
            self._connection.execute("PRAGMA query_only = ON")
            catalogues = "(SELECT * FROM sqlite_master UNION SELECT * FROM sqlite_temp_master)"
            names = self._connection.execute(f"SELECT name FROM {catalogues} WHERE type = 'view'")
            self.views = frozenset(name for (name,) in names if not name.startswith("_"))
            """Those of a plugin that never ran here are missing."""

    def rows(self, sql: str, **parameters: Any) -> Iterator[dict[str, Any]]:
        """Each row as it is fetched, with no time limit. `parameters` fill the query's `:names`."""
        with self._run(sql, {name: bindable(name, value) for name, value in parameters.items()}, math.inf) as result:
            yield from (dict(zip(result.columns, row, strict=True)) for row in result.rows)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _run(self, sql: str, bound: Mapping[str, Any], timeout: float) -> Iterator[Result]:
        formats = allow_only_reading(self._connection, self._formats)
        deadline = time.monotonic() + timeout
        self._connection.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
        try:
            cursor = self._connection.execute(sql, bound)
            names = [column[0] for column in cursor.description or ()]
            addresses = {position for position, name in enumerate(names) if formats.get(name) == "address"}
            rows = (_with_addresses(row, addresses) for row in cursor) if addresses else iter(cursor)
            yield Result(_distinct(names), rows, set(formats))
        except (sqlite3.Error, UnicodeError) as error:
            raise _explained(error, self.path, timeout, deadline) from None


def stored_findings(db: Path, finding_type: type[Finding], image: str, analyzers: Sequence[str]) -> list[Finding]:
    """What these analyzers found of one type in an image, in the order that they yielded it."""
    table = table_for(finding_type)
    if table.names_its_image:
        condition = "image = :image AND run IN (SELECT id FROM _runs WHERE analyzer = :analyzer)"
    else:
        condition = "run = (SELECT id FROM _runs WHERE image = :image AND analyzer = :analyzer)"
    select = f'SELECT {table.column_list} FROM "{table.name}" WHERE {condition} ORDER BY rowid'
    with closing(connect(db, writable=False)) as connection, database_errors(db):
        rows = (row for name in analyzers for row in connection.execute(select, {"image": image, "analyzer": name}))
        return list(map(table.from_row, rows))


def _named(name: str, given: dict[str, Any], environment: Environment) -> tuple[str, dict[str, Any]]:
    """A named query's parameters are all optional."""
    queries = named_queries(environment)
    if name.lower() not in queries:
        raise UsageError(unknown_name("query", name, queries))
    sql, taken = queries[name.lower()].sql, dict.fromkeys(queries[name.lower()].parameters)
    if unknown := given.keys() - taken.keys():
        raise UsageError(unknown_name(f"parameter of {name}:", min(unknown), taken))
    return sql, taken | with_generations(given, environment.specs)


def with_generations(parameters: Mapping[str, Any], specs: Specs) -> dict[str, Any]:
    """A parameter whose name ends in `generation` takes any name of a chip."""
    return {
        name: specs.generation(value) if name.endswith("generation") and isinstance(value, str) else value
        for name, value in parameters.items()
    }


def parameter_value(text: str) -> int | float | str:
    """Read a parameter that a person typed."""
    with suppress(ValueError):
        number = float(text) if "." in text else parse_integer(text)
        # A run of digits too long for a number is part of a hash.
        return text if abs(number) >= 1 << 64 and text.isdigit() else number
    return text


def bindable(name: str, value: Any) -> Any:
    if isinstance(value, int) and not -(1 << 63) <= value < 1 << 64:
        raise UsageError(f"parameter {name} does not fit 64 bits")
    return to_signed(value) if isinstance(value, int) and value > 0 else value


def _with_addresses(row: tuple[Any, ...], addresses: set[int]) -> tuple[Any, ...]:
    return tuple(
        to_unsigned(value) if position in addresses and isinstance(value, int) else value
        for position, value in enumerate(row)
    )


def _distinct(names: list[str]) -> list[str]:
    """Number repeated column names, so that no value is lost in a dict."""
    return [
        f"{name}:{names[:position].count(name)}" if name in names[:position] else name
        for position, name in enumerate(names)
    ]


def _explained(error: Exception, db: Path, timeout: float, deadline: float) -> BaseException:
    code = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
    if code == "SQLITE_INTERRUPT":
        timed_out = time.monotonic() > deadline
        return (
            AnefwError(f"the query was stopped after {timeout:g} s; see --timeout")
            if timed_out
            else KeyboardInterrupt()
        )
    if code in ("SQLITE_AUTH", "SQLITE_READONLY") or "because it is a view" in str(error):
        return UsageError("queries are read-only")
    return UsageError(f"SQL: {error}") if code == "SQLITE_ERROR" else AnefwError(f"{db}: {error}")
