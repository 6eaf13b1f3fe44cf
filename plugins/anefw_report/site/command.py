"""`report`."""

from pathlib import Path

import click

from anefw import Environment
from anefw.cli import database_option, output_folder_option, print_lines, warn_if_outdated, with_environment


@click.command()
@database_option
@output_folder_option("The folder to write. An earlier report there is replaced.", required=True)
@click.option("--gone", is_flag=True, help="Include the images that have no path left.")
@with_environment
def report(db: Path, output: Path, gone: bool, environment: Environment) -> None:
    """Write a manual of each chip, program and driver.

    It is a static site that works offline, with the same pages as Markdown in the sub-folder `markdown`. It holds
    facts and hashes, and no input's code or weights.
    """
    from anefw_report.site import build

    print_lines([str(build.report(output, db=db, gone=gone, environment=environment))])
    warn_if_outdated(db, environment)
