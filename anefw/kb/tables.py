"""How a finding type becomes a typed table and a view, and how its findings become rows and back."""

import dataclasses
import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from string import Formatter
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Union, cast, get_args, get_origin, get_type_hints

from anefw.errors import AnefwError, UsageError
from anefw.evidence import Evidence
from anefw.model.findings import Finding
from anefw.text import unknown_name

if TYPE_CHECKING:
    from anefw.code import UserNames

Row = tuple[Any, ...]
AS_FOUND = "_as_found"
"""The hidden column of a table that holds names: what the user's names replaced, as a JSON object."""

_JOINED_COLUMNS = ("generation", "sha256", "plugin", "run")
_SQL_TYPES = {int: "INTEGER", bool: "INTEGER", float: "REAL", str: "TEXT", bytes: "BLOB"}
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode


def to_signed(address: int) -> int:
    """SQLite's integers are signed. Two's complement keeps an address exact, and equal to its hex literal."""
    if not 0 <= address < 1 << 64:
        raise ValueError(f"{address} is not a 64-bit address")
    return address - (address >> 63 << 64)


def to_unsigned(stored: int) -> int:
    return stored & (1 << 64) - 1


def _integers_to_json(integers: Sequence[int]) -> str:
    """Three times as fast as the JSON encoder, for the words of every task."""
    return ("[" + ("%d," * len(integers))[:-1] + "]") % tuple(integers)


@cache
def _parts(hint: Any) -> tuple[Any, ...]:
    """The types of a named tuple's fields. Any other type has none."""
    is_named_tuple = isinstance(hint, type) and issubclass(hint, tuple) and hasattr(hint, "_fields")
    return tuple(get_type_hints(hint).values()) if is_named_tuple else ()


def _without_none(hint: Any) -> Any:
    if get_origin(hint) in (Union, UnionType) and len(present := set(get_args(hint)) - {NoneType}) == 1:
        return present.pop()
    return hint


def _tuples(hint: Any, value: Any) -> Any:
    """JSON's lists, as the tuples and named tuples that they were."""
    if not isinstance(value, list):
        return value
    hint = _without_none(hint)
    if parts := _parts(hint):
        return hint(*map(_tuples, parts, value))
    item = get_args(hint)[0] if Ellipsis in get_args(hint) else None
    return tuple(_tuples(item, one) for one in value)


class Column(NamedTuple):
    name: str
    sql_type: str
    format: str | None = None
    store: Callable[[Any], Any] | None = None
    restore: Callable[[Any], Any] | None = None


class FindingTable:
    def __init__(self, finding_type: type[Finding]) -> None:
        self.type = finding_type
        self.view = getattr(finding_type, "view", "")
        own_dataclass = "__dataclass_fields__" in vars(finding_type)
        if not (issubclass(finding_type, Finding) and own_dataclass and re.fullmatch(r"_?[a-z][a-z0-9_]*", self.view)):
            raise UsageError(
                f"{finding_type.__name__} must be a frozen dataclass below Finding, with a lower-case `view`"
            )
        self.is_private = self.view.startswith("_")
        self.name = self.view if self.is_private else f"_{self.view}_rows"
        hints = get_type_hints(finding_type, include_extras=True)
        names = sorted((field.name for field in dataclasses.fields(finding_type)), key=lambda name: name == "evidence")
        self.columns = [self._column(name, hints[name]) for name in names]
        self.formats = {f"{self.name}.{column.name}": column.format for column in self.columns if column.format}
        self.names_its_image = "image" in names
        self.column_names = names
        self.column_list = ", ".join(f'"{name}"' for name in names)
        self.holds_names = finding_type.renamed is not Finding.renamed
        self.stored_columns = f"{self.column_list}, {AS_FOUND if self.holds_names else 'NULL'}"
        if unknown := set(finding_type.index) - set(names):
            raise UsageError(f"{finding_type.__name__} has no field {unknown.pop()!r} to index")
        self.summary_sql = (
            f"SELECT generation, sha256, image, plugin, '{self.view}' AS kind, {self._template(finding_type.subject)} "
            f'AS subject, {self._template(finding_type.summary)} AS summary, evidence FROM "{self.view}"'
        )

    def view_sql(self) -> str:
        own = ", ".join(f't."{column.name}"' for column in self.columns if column.name != "image")
        tables = f'"{self.name}" t JOIN runs r USING (run)'
        if self.names_its_image:
            tables += " LEFT JOIN _images i ON i.id = t.image"
            return f"SELECT r.generation, i.sha256, t.image, r.plugin, {own} FROM {tables}"
        return f"SELECT r.generation, r.sha256, r.image, r.plugin, {own} FROM {tables}"

    def to_rows(self, findings: Sequence[Finding]) -> list[Row]:
        columns = []
        for column in self.columns:
            values = list(map(attrgetter(column.name), findings))
            if column.name == "evidence" and (wrong := set(map(str, values)) - set(get_args(Evidence))):
                raise AnefwError(f"{self.type.__name__}: {unknown_name('evidence', wrong.pop(), get_args(Evidence))}")
            try:
                store = column.store
                columns.append([None if value is None else store(value) for value in values] if store else values)
            except (TypeError, ValueError) as error:
                raise AnefwError(f"{self.type.__name__}.{column.name}: {error}") from None
        return list(zip(*columns, strict=True))

    def from_row(self, row: Sequence[Any]) -> Finding:
        values = {
            column.name: column.restore(value) if column.restore and value is not None else value
            for column, value in zip(self.columns, row, strict=True)
        }
        return self.type(**values)

    def renamed(self, row: Row, names: "UserNames") -> Row:
        """The row with the user's names. It is the same object if there are none for it."""
        finding = self.from_row(row)
        given = {name: value for name, value in finding.renamed(names).items() if value is not None}
        return self.to_rows([dataclasses.replace(finding, **given)])[0] if given else row

    def as_found(self, stored: Sequence[Any]) -> Row:
        """A row of `stored_columns`, with the names that the analysis gave."""
        *row, replaced = stored
        if replaced is None:
            return tuple(row)
        return tuple(map(json.loads(replaced).get, self.column_names, row))

    def _column(self, name: str, hint: Any) -> Column:
        if name in _JOINED_COLUMNS:
            raise UsageError(f"{self.type.__name__}.{name}: the knowledge base adds this column itself")
        hint = _without_none(hint)
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is Annotated and arguments == (int, "address"):
            return Column(name, "INTEGER", "address", to_signed, to_unsigned)
        if origin is Annotated and arguments == (int, "hex"):
            return Column(name, "INTEGER", "hex")
        if origin is tuple or _parts(hint):
            return Column(
                name,
                "TEXT",
                None,
                _integers_to_json if arguments == (int, ...) else _to_json,
                lambda text: _tuples(hint, json.loads(text)),
            )
        plain = type(arguments[0]) if origin is Literal else hint
        if plain not in _SQL_TYPES:
            raise UsageError(f"{self.type.__name__}.{name}: {hint} cannot be stored")
        return Column(name, _SQL_TYPES[plain], restore=bool if plain is bool else None)

    def _template(self, template: str) -> str:
        """Translate a format string over the fields to an SQL expression."""
        parts = []
        for text, name, form, _ in Formatter().parse(template):
            parts += ["'" + text.replace("'", "''") + "'"] if text else []
            if name is None:
                continue
            if name not in (column.name for column in self.columns) or not re.fullmatch(r"(#x|\.\d+[fg])?", form or ""):
                raise UsageError(f"{self.type.__name__}: {template!r} may use only fields, with :#x or :.3g at most")
            shown = f"""printf('{"0x%x" if form == "#x" else f"%{form}"}', "{name}")""" if form else f'"{name}"'
            parts.append(f"""CASE WHEN "{name}" IS NULL THEN '?' ELSE {shown} END""")
        return " || ".join(["''", *parts])


table_for = cast("Callable[[type[Finding]], FindingTable]", cache(FindingTable))
