from itertools import chain, islice
from pathlib import Path

import click

from anefw.cli.options import (
    completing,
    database_option,
    format_option,
    gone_option,
    split_assignment,
    timeout_option,
    warn_if_outdated,
    with_environment,
)
from anefw.cli.output import note, print_rows
from anefw.environment import Environment
from anefw.kb.query import DEFAULT_SECONDS, named_queries, open_query, parameter_value


@click.command()
@click.argument(
    "sql",
    metavar="[SQL_OR_NAME]",
    required=False,
    shell_complete=completing(named_queries),
    help="A SELECT over the views that `anefw views` lists, or the name of a query.",
)
@database_option
@format_option("table", "json", "csv")
@click.option("-p", "--parameter", "parameters", metavar="NAME=VALUE", multiple=True, help="Fill :NAME. Repeatable.")
@click.option("--list", "list_queries", is_flag=True, help="List the named queries, as with no argument.")
@gone_option
@timeout_option(DEFAULT_SECONDS, "the query")
@with_environment
def query(
    sql: str | None,
    db: Path,
    output_format: str,
    parameters: tuple[str, ...],
    list_queries: bool,
    gone: bool,
    timeout: float,
    environment: Environment,
) -> None:
    """Ask the knowledge base, read-only, in SQL or by a query's name."""
    if (list_queries and sql) or (sql is None and (parameters or gone)):
        raise click.UsageError("either name a query, or list them")
    if sql is None:
        rows = [
            (name, " ".join(named.parameters), named.description) for name, named in named_queries(environment).items()
        ]
        print_rows(("name", "parameters", "description"), sorted(rows), output_format)
        return
    assignments = (split_assignment(item, "-p NAME=VALUE") for item in parameters)
    values = {name: parameter_value(text) for name, text in assignments}
    with open_query(sql, values, db, timeout, environment, gone=gone) as result:
        first = list(islice(result.rows, 1))
        print_rows(result.columns, chain(first, result.rows), output_format, result.hex_columns)
    warn_if_outdated(db, environment)
    if not first and not values and (named := named_queries(environment).get(sql.strip().lower())) and named.parameters:
        note(f"no rows; {named.name} takes {' '.join(f'-p {name}=VALUE' for name in named.parameters)}")
