from contextlib import suppress
from pathlib import Path

import click

from anefw.cli.options import database_option, format_option, split_assignment, with_environment
from anefw.cli.output import note, print_rows
from anefw.environment import Environment
from anefw.kb.query import DEFAULT_SECONDS, named_queries, open_query
from anefw.text import parse_integer


@click.command()
@click.argument("sql", required=False)
@database_option
@format_option("table", "json", "csv")
@click.option("-p", "--parameter", "parameters", metavar="NAME=VALUE", multiple=True, help="Fill :NAME. Repeatable.")
@click.option("--list", "list_queries", is_flag=True, help="List the named queries, as with no SQL.")
@click.option(
    "--timeout",
    metavar="S",
    type=click.FloatRange(min=0, min_open=True),
    default=DEFAULT_SECONDS,
    show_default=True,
    help="Seconds that the query may take.",
)
@with_environment
def query(
    sql: str | None,
    db: Path,
    output_format: str,
    parameters: tuple[str, ...],
    list_queries: bool,
    timeout: float,
    environment: Environment,
) -> None:
    """Ask the knowledge base, read-only, in SQL or by a query's name."""
    if list_queries or sql is None:
        queries = sorted(named_queries(environment).items())
        print_rows(("name", "description"), [(name, named.description) for name, named in queries], output_format)
        return
    values = {name: _value(text) for name, text in (split_assignment(item, "-p NAME=VALUE") for item in parameters)}
    with open_query(sql, values, db, timeout, environment) as result:
        print_rows(result.columns, result.rows, output_format, result.hex_columns)
    if (
        not values
        and (named := named_queries(environment).get(sql.strip().lower()) if " " not in sql else None)
        and ":" in named.sql
    ):
        note(f"{named.description}; give parameters with -p NAME=VALUE")


def _value(text: str) -> int | float | str:
    with suppress(ValueError):
        number = float(text) if "." in text else parse_integer(text)
        # A run of digits too long for a number is part of a hash.
        return text if abs(number) >= 1 << 64 and text.isdigit() else number
    return text
