"""`export`."""

from pathlib import Path

import click

import anefw
from anefw import Environment, UsageError
from anefw.cli import complete_generation, database_option, print_rows, with_environment


def _formats(context: click.Context, option: click.Parameter, start: str) -> list[str]:
    return [exporter.format for _, exporter in Environment().exporters if exporter.format.startswith(start)]


@click.command()
@click.option(
    "--format",
    "output_format",
    metavar="FORMAT",
    shell_complete=_formats,
    help="c, svd, json-schema, jsonl, ghidra, ida, or a plugin's. Leave it out to list them.",
)
@click.option(
    "-g",
    "--generation",
    metavar="GENERATION",
    shell_complete=complete_generation,
    help="The chip, by any of its names: h16, m4, t8132, ...",
)
@click.option(
    "--image",
    "images",
    metavar="PATH_OR_HASH",
    type=click.Path(readable=False),
    multiple=True,
    help="A file or folder in the knowledge base. For c and svd, it adds the registers found there. Repeatable.",
)
@database_option
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    help="The file to write.  [default: stdout]",
)
@with_environment
def export(
    output_format: str | None,
    generation: str | None,
    images: tuple[str, ...],
    db: Path,
    output: str | None,
    environment: Environment,
) -> None:
    """Write what is known in another tool's format."""
    if output_format is not None:
        target = None if output == "-" else output
        anefw.export(output_format, target, generation=generation, images=images, db=db, environment=environment)
        return
    formats = {exporter.format: exporter.description for _, exporter in environment.exporters}
    if generation or images or output:
        raise UsageError(f"give --format: {', '.join(formats)}")
    print_rows(("format", "description"), formats.items())
