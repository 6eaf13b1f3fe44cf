"""Values on their way from a form into SQL, and from a result onto a page."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from anefw.cli.output import csv_cell, plain_value, printable_lines
from anefw.errors import UsageError
from anefw.kb.query import bindable, parameter_value, with_generations
from anefw.kb.tables import to_unsigned
from anefw.spec import Specs
from anefw.text import parse_integer

_FILTER = re.compile(r'(?:["[](\w+)["\]] (!=|=|[<>]=?) |(?<=\()|(?<=, )):(p\d+)\b')
"""A comparison with a parameter, or a parameter in a list. A column named like a keyword comes in brackets."""
_GENERATION_FILTER = re.compile(r'\bgeneration["\]]? (?:!=|=|[<>]=?|(?:not )?in) \(?((?::p\d+(?:, )?)+)')
_IN_ARRAY = re.compile(r":(p\d+)(?= (?:not )?in \(select value from json_each)")


def typed_parameters(form: Mapping[str, str], specs: Specs) -> dict[str, Any]:
    """Read them as `anefw query -p` does. A blank is NULL."""
    typed = {name: bindable(name, parameter_value(text)) if text else None for name, text in form.items()}
    return with_generations(typed, specs)


def with_chip_names(sql: str, parameters: Mapping[str, Any], specs: Specs) -> dict[str, Any]:
    """A filter on a generation takes any name of a chip. An unknown name may be a made-up chip's, and stays."""
    named = dict(parameters)
    for name in (name for names in _GENERATION_FILTER.findall(sql) for name in re.findall(r"p\d+", names)):
        with suppress(KeyError, UsageError):
            named[name] = specs.generation(str(named[name]))
    return named


def with_numeric_filters(sql: str, parameters: Mapping[str, Any], formats: Mapping[str, str]) -> str:
    """Datasette's filters compare with text, which never equals a number in hex, or one that a view computes."""

    def widened(match: re.Match[str]) -> str:
        column, operator, name = match.groups()
        try:
            number = bindable(name, parse_integer(str(parameters[name])))
        except (KeyError, ValueError, UsageError):
            return match[0]
        if operator is None:
            return f":{name}, {number}"
        if operator in ("=", "!="):
            return f'"{column}" {"IN" if operator == "=" else "NOT IN"} (:{name}, {number})'
        if formats.get(column) == "address":  # Those that are stored as negative numbers come last.
            return f'("{column}" < 0, "{column}") {operator} ({number} < 0, {number})'
        return f'"{column}" {operator} {number}'

    def as_element(match: re.Match[str]) -> str:
        """The lists of numbers hold numbers, so text would never be among them."""
        with suppress(KeyError, ValueError, UsageError):
            number = bindable(match[1], parse_integer(str(parameters[match[1]])))
            array = re.match(r".*?json_each\((.*?)\)", sql[match.end() :])
            return f"iif(json_type({array[1]}, '$[0]') = 'integer', {number}, {match[0]})" if array else match[0]
        return match[0]

    return _IN_ARRAY.sub(as_element, _FILTER.sub(widened, sql))


def shown(value: Any, column_format: str | None, suffix: str) -> Any:
    """Pages show hex. Downloads keep numbers, as `anefw query --format` does."""
    if isinstance(value, int) and column_format:
        number = to_unsigned(value) if column_format == "address" else value
        return number if suffix else f"{number:#x}"
    if suffix == ".csv":
        return csv_cell(value)
    return printable_lines(value) if isinstance(value, str) and not suffix else plain_value(value)


class Row(tuple[Any, ...]):
    """Like `sqlite3.Row`, which cannot be changed."""

    _columns: Sequence[str]

    @classmethod
    def of(cls, columns: Sequence[str], values: Sequence[Any]) -> Self:
        row = cls(values)
        row._columns = columns
        return row

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self._columns.index(key) if isinstance(key, str) else key)
