"""Values on their way from a form into SQL, and from a result onto a page."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from anefw.cli.output import csv_cell, plain_value, printable_lines
from anefw.kb.query import bindable, parameter_value, with_generations
from anefw.kb.tables import to_unsigned
from anefw.spec import Specs


def typed_parameters(form: Mapping[str, str], specs: Specs) -> dict[str, Any]:
    """Read them as `anefw query -p` does. A blank is NULL."""
    typed = {name: bindable(name, parameter_value(text)) if text else None for name, text in form.items()}
    return with_generations(typed, specs)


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
