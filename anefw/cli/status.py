from pathlib import Path

import click

from anefw.cli.options import database_option, format_option, whole_number
from anefw.cli.output import print_json, print_tables
from anefw.kb.status import status as read_status


@click.command()
@database_option
@click.option(
    "--limit",
    metavar="N",
    type=whole_number(0),
    default=10,
    show_default=True,
    help="Failures and slow jobs to show.",
)
@format_option("text", "json")
def status(db: Path, limit: int, output_format: str) -> None:
    """Show a knowledge base's coverage, failures and slowest jobs, also while a batch runs."""
    tables = read_status(db=db, limit=limit)
    if output_format == "json":
        print_json(tables)
    else:
        print_tables(tables)
