"""Read a table of text as spreadsheets save it, in any locale."""

import csv
import io
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from anefw import AnefwError
from anefw.cli import read_text

_DELIMITERS = (",", ";", "\t")
_GROUPED = r"[1-9]\d{{0,2}}(\{0}\d{{3}})+"


class Sheet(NamedTuple):
    columns: list[str]
    """In lower case, with `_` between words: `Time (ms)` is `time_ms`."""
    rows: list[tuple[int, dict[str, str]]]
    """Each row's line, and those of its cells that are not empty."""
    decimal_mark: str

    def number(self, text: str) -> float:
        """May raise `ValueError`."""
        plain = re.sub(r"[\s'\u2019_]", "", text)
        other = "." if self.decimal_mark == "," else ","
        if re.fullmatch(_GROUPED.format(other) + rf"(\{self.decimal_mark}\d*)?", plain):
            plain = plain.replace(other, "")
        elif other in plain:
            raise ValueError(f"{text!r} has a {other!r}, but the file's decimal mark is {self.decimal_mark!r}")
        if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?", plain):
            raise ValueError(f"{text!r} is not a number of zero or more")
        number = float(plain.rstrip("%").replace(",", ".")) / (100 if plain.endswith("%") else 1)
        if not math.isfinite(number) or number > 1e30 or 0 < number < 1e-30:
            raise ValueError(f"{text} is out of range")
        return number


def read_sheet(path: Path, numeric: Collection[str]) -> Sheet:
    """The header is the first row that has one of the `numeric` columns."""
    text = read_text(path)
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            records = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
        except csv.Error as error:
            raise AnefwError(f"{path}:{reader.line_num}: {error}") from None
        records = [(line, row) for line, row in records if not row[0].startswith("#")]
        for position, (line, header) in enumerate(records[:20]):
            columns = ["_".join(re.findall(r"[a-z0-9]+", re.sub("[µμ]", "u", cell.lower()))) for cell in header]
            if len(columns) > 1 and set(columns) & set(numeric):
                if repeated := [name for name in columns if name in numeric and columns.count(name) > 1]:
                    raise AnefwError(f"{path}:{line}: there are two columns {repeated[0]}")
                rows = [(line, _cells(path, line, columns, row)) for line, row in records[position + 1 :]]
                numbers = [cell for _, row in rows for column, cell in row.items() if column in numeric]
                return Sheet(columns, rows, _decimal_mark(numbers, delimiter))
    raise AnefwError(f"{path}: no row names the columns; give at least flops, bytes and time_ms")


def _cells(path: Path, line: int, columns: list[str], row: list[str]) -> dict[str, str]:
    if any(map(str.strip, row[len(columns) :])):
        raise AnefwError(f"{path}:{line}: there are more cells than columns; is a comma not quoted?")
    return {column: cell.strip() for column, cell in zip(columns, row, strict=False) if cell.strip()}


def _decimal_mark(numbers: list[str], delimiter: str) -> str:
    """`1,024` could be either. Any other number in the file tells which, or else the delimiter does."""
    for number in numbers:
        marks = re.findall("[.,]", number)
        if len(marks) > 1 and len(set(marks)) == 1:
            return "." if marks[0] == "," else ","
        if marks and not re.fullmatch(_GROUPED.format(marks[-1]), number):
            return str(marks[-1])
    return "," if delimiter == ";" else "."
