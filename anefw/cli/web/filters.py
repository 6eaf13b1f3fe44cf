"""Make a view's filters match what its page shows.

Datasette compares a stored value with the text that was typed. A page shows 28 as `0x1c`, so its SQL is rewritten:

    "offset" = :p0       becomes   "offset" IN (:p0, 28)
    "offset" like :p0    becomes   the same test on the offset in hex
"""

import math
import re
from collections.abc import Mapping
from typing import Any

from anefw.cli.web.chip_names import CHIP_COLUMNS, stored_names
from anefw.cli.web.page import Statement
from anefw.errors import UsageError
from anefw.kb.query import bindable, parameter_value
from anefw.spec import Specs

BYTES = "bytes"
"""The format of a BLOB column, beside those that the knowledge base stores: `hex` and `address`."""

_FILTER = re.compile(
    r"""["\[]?\b(?P<column>\w+)["\]]?[ ]
    (?: (?P<operator>!=|=|[<>]=?|(?:not[ ])?like|glob)[ ]:(?P<name>p\d+)\b
      | (?P<membership>(?:not[ ])?in)[ ]\((?P<names>:p\d+(?:,[ ]:p\d+)*)\) )""",
    re.VERBOSE,
)
_IN_ARRAY = re.compile(r":(?P<name>p\d+)(?= (?:not )?in \(select value from json_each\((?P<array>.*?)\))")
_PATTERNS = ("like", "not like", "glob")
_MEMBERSHIP = {"=": "IN", "in": "IN", "!=": "NOT IN", "not in": "NOT IN"}


def as_shown(sql: str, parameters: Mapping[str, Any], formats: Mapping[str, str], specs: Specs) -> Statement:
    """`formats` says how each column is shown."""
    bound = dict(parameters)

    def rewritten(match: re.Match[str]) -> str:
        column = match["column"]
        operator = match["operator"] or match["membership"]
        names = re.findall(r"p\d+", match["name"] or match["names"])
        if not bound.keys() >= set(names):
            return match[0]
        form = formats.get(column)
        if form:
            bound.update({name: _plain_hex(str(bound[name])) for name in names})
        if operator in _PATTERNS or form == BYTES:
            return _shown_text(column, form) + match[0][match[0].index(" ") :]
        if operator not in _MEMBERSHIP:
            return _ordering(column, operator, _number(bound[names[0]]), form) or match[0]
        values = [value for name in names for value in _spellings(column, name, bound[name], specs)]
        return f'"{column}" {_MEMBERSHIP[operator]} ({", ".join(values)})'

    def as_element(match: re.Match[str]) -> str:
        """The lists of numbers hold numbers, so text would never be among them."""
        number = _number(bound.get(match["name"]))
        if number is None:
            return match[0]
        return f"iif(json_type({match['array']}, '$[0]') = 'integer', {number}, {match[0]})"

    return Statement(_IN_ARRAY.sub(as_element, _FILTER.sub(rewritten, sql)), bound)


def _spellings(column: str, name: str, typed: Any, specs: Specs) -> list[str]:
    """The values, as SQL, that one typed value stands for."""
    if column in CHIP_COLUMNS and (stored := stored_names(column, str(typed), specs)) != [typed]:
        return ["'" + text.replace("'", "''") + "'" for text in stored]
    number = _number(typed)
    return [f":{name}"] if number is None else [f":{name}", str(number)]


def _ordering(column: str, operator: str, number: float | None, form: str | None) -> str | None:
    if number is None:
        return None
    if form == "address":  # Those that are stored as negative numbers come last.
        return f'("{column}" < 0, "{column}") {operator} ({number} < 0, {number})'
    return f'"{column}" {operator} {number}'


def _shown_text(column: str, form: str | None) -> str:
    quoted = f'"{column}"'
    if form is None:
        return quoted
    if form == BYTES:
        return f"iif({quoted} IS NULL, NULL, lower(hex({quoted})))"
    text = f"printf('0x%x', {quoted})"
    if form == "hex":
        text = f"iif({quoted} < 0, printf('-0x%x', -{quoted}), {text})"
    return f"iif(typeof({quoted}) = 'integer', {text}, {quoted})"


def _plain_hex(typed: str) -> str:
    """Pages show hex in lower case, and with no spaces."""
    return "".join(typed.lower().split())


def _number(typed: Any) -> float | None:
    try:
        value = bindable("", parameter_value(str(typed).strip()))
    except UsageError:
        return None
    return value if isinstance(value, int | float) and math.isfinite(value) else None
