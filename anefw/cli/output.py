"""Data goes to stdout, remarks to stderr, and text from inputs stays text in both."""

import json
import math
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from anefw.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(printable(line) + "\n" for line in lines)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_rows(
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    output_format: str = "table",
    hex_columns: Collection[str] = (),
) -> None:
    """Print as `table`, `json` (a list of objects) or `csv`. Only a table shows numbers in hex."""
    if output_format == "json":
        _print_objects(columns, rows)
    elif output_format == "csv":
        _print_csv(columns, rows)
    else:
        _print_table(columns, list(rows), hex_columns)


def print_tables(tables: Mapping[str, Sequence[Mapping[str, Any]]], hex_columns: Collection[str] = ()) -> None:
    """Print each table that has rows, under its name."""
    for position, (name, rows) in enumerate(item for item in tables.items() if item[1]):
        if position:
            print()
        print(printable(name))
        columns = list(dict.fromkeys(column for row in rows for column in row))
        print_rows(columns, [list(map(row.get, columns)) for row in rows], hex_columns=hex_columns)


def plain_value(value: Any) -> Any:
    """Spell out what JSON and CSV have no form for."""
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _print_objects(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    opening = "["
    for row in rows:
        sys.stdout.write(f"{opening}\n  {json.dumps(dict(zip(columns, map(plain_value, row), strict=True)))}")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    import csv

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(csv_cell, columns))
    # A row of another length would put its values under the wrong names.
    writer.writerows([csv_cell(value) for _, value in zip(columns, row, strict=True)] for row in rows)


def csv_cell(value: Any) -> Any:
    """CSV ends up in spreadsheets, which run formulas, and through `head` or `cat` in terminals."""
    if not isinstance(value, str):
        return plain_value(value)
    text = printable_lines(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) and not _is_number(text) else text


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[+-](inf|[0-9]*\.?[0-9]+(e[+-]?[0-9]+)?)", text))


def _print_table(columns: Sequence[str], rows: list[Sequence[Any]], hex_columns: Collection[str]) -> None:
    def cell(value: Any, column: str) -> str:
        if isinstance(value, int) and column in hex_columns:
            return f"{value:#x}"
        if isinstance(value, tuple):
            return ",".join(map(str, value))
        if isinstance(value, float):
            return f"{value:.6g}"
        return "" if value is None else printable(str(plain_value(value)))

    padded = []
    for position, column in enumerate(columns):
        cells = [printable(column), *(cell(row[position], column) for row in rows)]
        width = max(map(len, cells))
        cells.insert(1, "-" * width)
        is_numeric = any(isinstance(row[position], int | float) for row in rows)
        padded.append([text.rjust(width) if is_numeric else text.ljust(width) for text in cells])
    sys.stdout.writelines("  ".join(line).rstrip() + "\n" for line in zip(*padded, strict=True))
