from pathlib import Path

import click

from anefw.api import upkeep
from anefw.cli.options import INPUT_FILE, output_option, with_environment
from anefw.cli.output import note
from anefw.environment import Environment


@click.command()
@click.argument("inputs", metavar="DB...", nargs=-1, required=True, type=INPUT_FILE, help="The knowledge bases.")
@output_option
@with_environment
def merge(inputs: tuple[Path, ...], output: Path, environment: Environment) -> None:
    """Join knowledge bases into a new one.

    Where they disagree, the newer analyzer's run and the later state of a path are kept. In a tie the later input wins.
    A failure never replaces findings, a path's time is by the clock of the machine that saw it, and the installed spec
    is kept. Corpus analyzers run again where a generation's images came from several inputs, and can read only the
    files that are on this machine. The inputs are left alone.
    """
    for warning in upkeep.merge(inputs, output, environment=environment):
        note(f"warning: {warning}")
