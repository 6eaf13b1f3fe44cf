from pathlib import Path

import click

from anefw.api import upkeep
from anefw.cli.options import NAME_OR_PATH, database_option, with_environment
from anefw.environment import Environment


@click.command()
@click.argument(
    "names",
    metavar="PATH_OR_HASH...",
    nargs=-1,
    required=True,
    type=NAME_OR_PATH,
    help="An image's path, a folder above it, or at least 8 digits of its image id or SHA-256.",
)
@database_option
@with_environment
def forget(names: tuple[str, ...], db: Path, environment: Environment) -> None:
    """Remove images and their findings from a knowledge base.

    No file is deleted.
    """
    removed = upkeep.forget(names, db=db, environment=environment)
    click.echo(f"forgot {removed} image{'s' * (removed != 1)}")
