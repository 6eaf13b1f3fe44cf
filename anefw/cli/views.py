import tempfile
from contextlib import closing
from pathlib import Path

import click

from anefw.cli.options import completing, format_option, with_environment
from anefw.cli.output import print_lines, print_rows
from anefw.environment import Environment
from anefw.errors import UsageError
from anefw.kb.descriptions import View, describe_views
from anefw.kb.store import Store
from anefw.pipeline.plan import declare_analyzers
from anefw.text import unknown_name


def installed_views(environment: Environment) -> dict[str, View]:
    """The views that a new knowledge base gets. Only SQLite can tell their columns, so this makes an empty one."""
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder, "empty.db"))) as store:
        declare_analyzers(environment, store)
        return describe_views(store.connection, environment)


@click.command()
@click.argument(
    "name", metavar="[VIEW]", required=False, shell_complete=completing(installed_views), help="List its columns."
)
@format_option("table", "json", "csv")
@with_environment
def views(name: str | None, output_format: str, environment: Environment) -> None:
    """List the SQL views, or say what the columns of one mean."""
    known = installed_views(environment)
    if name is None:
        print_rows(("view", "plugin", "description"), (view[:3] for view in known.values()), output_format)
        return
    if (view := known.get(name.lower())) is None:
        raise UsageError(unknown_name("view", name, known))
    if output_format == "table" and view.description:
        print_lines([view.description, ""])
    print_rows(("column", "description"), view.columns.items(), output_format)
