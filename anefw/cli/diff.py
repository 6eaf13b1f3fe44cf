import dataclasses
from pathlib import Path
from typing import Any

import click

from anefw.cli.options import base_option, format_option, generation_option, with_environment
from anefw.cli.output import note, print_rows
from anefw.model.contracts import Change
from anefw.pipeline.diff import diff as compare


@click.command()
@click.argument("old", metavar="A")
@click.argument("new", metavar="B")
@generation_option
@base_option
@click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep the findings that the comparison needs here, and use those that it has.",
)
@format_option("text", "json", "csv")
@with_environment
def diff(old: str, new: str, output_format: str, **arguments: Any) -> None:
    """Compare two programs, two drivers or firmwares, or two generations."""
    changes = compare(old, new, progress=True, **arguments)
    if changes or output_format != "text":
        columns = [field.name for field in dataclasses.fields(Change)]
        print_rows(columns, map(dataclasses.astuple, changes), output_format)
    else:
        note("no differences")
