from pathlib import Path

import click

from anefw.cli.options import database_option, format_option, warn_if_outdated, whole_number, with_environment
from anefw.cli.output import print_json, print_tables
from anefw.environment import Environment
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
@with_environment
def status(db: Path, limit: int, output_format: str, environment: Environment) -> None:
    """Show a knowledge base's coverage, failures and slowest jobs, also while a batch runs."""
    tables = read_status(db=db, limit=limit)
    if output_format == "json":
        print_json(tables)
    else:
        print_tables(tables)
    warn_if_outdated(db, environment)
