from pathlib import Path

import click

from anefw.api import upkeep
from anefw.cli.options import NAME_OR_PATH, database_option, with_environment
from anefw.environment import Environment


@click.command()
@click.argument(
    "names",
    metavar="[PATH_OR_HASH]...",
    nargs=-1,
    type=NAME_OR_PATH,
    help="An image's path, a folder above it, or at least 8 digits of its image id or SHA-256.",
)
@database_option
@click.option("--gone", is_flag=True, help="Only the images that have no path left: all, or those that were at these.")
@with_environment
def forget(names: tuple[str, ...], db: Path, gone: bool, environment: Environment) -> None:
    """Remove images and their findings from a knowledge base.

    An image that is also at another path stays, unless it is named by its hash. A container's members go with it, and
    so do earlier builds at those paths. The knowledge base is written anew so that no trace of them stays, which takes
    free space of up to twice its size. The files that were analysed are not deleted.
    """
    if not names and not gone:
        raise click.UsageError("name a path or a hash, or give --gone")
    removed = upkeep.forget(names, db=db, gone=gone, environment=environment)
    click.echo("forgot 1 image" if removed == 1 else f"forgot {removed} images")
