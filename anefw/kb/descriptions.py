"""What each view and column means, from the docstrings of finding types and the comments that open a view's SQL.

It reads source files, so nothing that analyses or queries imports it.
"""

import ast
import inspect
import re
import sqlite3
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import pairwise, takewhile
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from anefw.environment import Environment
from anefw.kb.views import FINDING_TYPES, FINDINGS_HEADING, SHARED_COLUMNS, VIEWS
from anefw.model.findings import Finding

CORE = "core"

_Texts = tuple[str, dict[str, str]]
"""A view's description, and those of its columns."""


class View(NamedTuple):
    name: str
    plugin: str
    """The first that declares it, `CORE`, or empty if that plugin is no longer installed."""
    description: str
    """What one row is."""
    columns: dict[str, str]
    """Every column in order, with an empty description where there is none."""


def describe_views(connection: sqlite3.Connection, environment: Environment) -> dict[str, View]:
    """The views of a knowledge base: the core's, and then each plugin's."""
    present = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'")]
    views: dict[str, View] = {}
    for name, plugin, (description, own) in (*_declared(environment), *((name, "", ("", {})) for name in present)):
        if name in present and name not in views:
            columns = [column for (column,) in connection.execute("SELECT name FROM pragma_table_info(?)", (name,))]
            described = {column: own.get(column) or SHARED_COLUMNS.get(column, "") for column in columns}
            views[name] = View(name, plugin, description, described)
    return views


def _declared(environment: Environment) -> Iterator[tuple[str, str, _Texts]]:
    for name, sql in {**VIEWS, "findings": FINDINGS_HEADING}.items():
        yield name, CORE, _from_comments(sql)
    for kind in FINDING_TYPES:
        yield kind.view, CORE, _from_docstrings(kind)
    for plugin, analyzer in sorted(environment.analyzers, key=lambda entry: entry[0].name):
        if not plugin.error:
            yield from ((kind.view, plugin.name, _from_docstrings(kind)) for kind in analyzer.produces)
            yield from ((name, plugin.name, _from_comments(sql)) for name, sql in analyzer.views.items())


def _from_comments(sql: str) -> _Texts:
    """`-- column: text` starts a column's description. Any other line continues the one before, or the view's."""
    texts: dict[str, list[str]] = {"": []}
    current = texts[""]
    for line in takewhile(lambda line: line.startswith("--"), map(str.strip, sql.strip().splitlines())):
        if start := re.match(r"-- ?([a-z]\w*): ", line):
            current = texts[start[1]] = []
        current += line[start.end() if start else 2 :].split()
    columns = {name: " ".join(words) for name, words in texts.items()}
    return columns.pop(""), columns


def _from_docstrings(kind: type[Finding]) -> _Texts:
    layers = [_docstrings(base) for base in reversed(kind.__mro__)]
    columns = {name: text for _, fields in layers for name, text in fields.items()}
    for name, hint in get_type_hints(kind).items():
        if name not in SHARED_COLUMNS:
            columns[name] = _with_form(columns.get(name, ""), hint)
    return layers[-1][0], columns


def _with_form(text: str, hint: Any) -> str:
    """Add what the field's type says of its values."""
    for member in (hint, *get_args(hint)):
        if (get_origin(member) is tuple or hasattr(member, "_fields")) and "JSON" not in text:
            return f"{text} A JSON list.".strip()
        if get_origin(member) is Literal and not all(f"`{value}`" in text for value in get_args(member)):
            return f"{text} One of {', '.join(f'`{value}`' for value in get_args(member))}.".strip()
    return text


@cache
def _docstrings(kind: type) -> _Texts:
    """Python keeps no docstring of an attribute, and gives a dataclass without one its signature instead."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0]
    except (OSError, TypeError, SyntaxError):
        return "", {}
    assert isinstance(definition, ast.ClassDef)
    fields = {}
    for statements in pairwise(definition.body):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                fields[name] = _for_sql(text)
    return _for_sql(ast.get_docstring(definition) or ""), fields


def _for_sql(docstring: str) -> str:
    return re.sub(r"`None`|\bNone\b", "NULL", " ".join(docstring.split()))
