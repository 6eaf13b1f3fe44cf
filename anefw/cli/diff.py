import dataclasses
from typing import Any

import click

from anefw.api.diff import diff as compare
from anefw.cli.options import (
    NAME_OR_PATH,
    base_option,
    format_option,
    generation_option,
    other_database_option,
    with_environment,
)
from anefw.cli.output import note, print_rows
from anefw.model.contracts import Change


@click.command()
@click.argument("old", type=NAME_OR_PATH, help="A file, or a generation.")
@click.argument("new", type=NAME_OR_PATH, help="Another of the same kind.")
@generation_option
@base_option
@other_database_option("Keep the findings that the comparison needs here, and use those that it has.")
@format_option("table", "json", "csv")
@with_environment
def diff(old: str, new: str, output_format: str, **arguments: Any) -> None:
    """Compare two programs, two drivers or firmwares, or two generations."""
    changes = compare(old, new, progress=True, **arguments)
    if changes or output_format != "table":
        columns = [field.name for field in dataclasses.fields(Change)]
        print_rows(columns, map(dataclasses.astuple, changes), output_format)
    else:
        note("no differences")
