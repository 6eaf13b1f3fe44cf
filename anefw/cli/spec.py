from copy import copy
from pathlib import Path

import click

from anefw.cli.options import complete_generation, current_environment, format_option, offer_force, with_environment
from anefw.cli.output import note, print_lines, print_rows
from anefw.environment import Environment
from anefw.spec import Specs


class _SpecVerbs(click.Group):
    """A plugin adds one by naming its command `spec NAME`."""

    def list_commands(self, context: click.Context) -> list[str]:
        return sorted({*self.commands, *self._from_plugins(context)})

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return self.commands.get(name) or self._from_plugins(context).get(name)

    def _from_plugins(self, context: click.Context) -> dict[str, click.Command]:
        found = {}
        for _, command in current_environment(context).commands:
            group, _, name = str(command.name).partition(" ")
            if group == self.name and name:
                found[name] = copy(offer_force(command))
                found[name].name = name
        return found


@click.group(cls=_SpecVerbs)
def spec() -> None:
    """Check, show and improve the chip specs."""


@spec.command()
@click.argument(
    "paths",
    metavar="[PATH]...",
    nargs=-1,
    type=click.Path(exists=True, path_type=Path),
    help="Spec files or folders to lay over those in use.",
)
@with_environment
def check(paths: tuple[Path, ...], environment: Environment) -> None:
    """Report overlaps, duplicates and typos, with file and line."""
    specs = Specs([*environment.spec_dirs, *paths])
    problems = specs.check()
    for remark in sorted(specs.displaced):
        note(f"warning: {remark}")
    print_lines(map(str, problems))
    if problems:
        note("1 problem" if len(problems) == 1 else f"{len(problems)} problems")
        raise click.exceptions.Exit(1)
    print_lines([f"no problems in {', '.join(specs.described)}"])


@spec.command()
@click.argument("generation", shell_complete=complete_generation, help="Any of its names: h16, m4, t8132.")
@format_option("table", "json", "csv")
@with_environment
def show(generation: str, output_format: str, environment: Environment) -> None:
    """List the fields of a generation."""
    found = environment.specs[generation]
    rows = [
        (
            found.generation,
            register.address,
            register.name,
            field.name,
            field.lsb,
            field.width,
            field.role,
            field.evidence,
        )
        for register in found.registers.values()
        for field in register.fields
    ]
    columns = ("generation", "address", "register", "field", "lsb", "width", "role", "evidence")
    print_rows(columns, rows, output_format, hex_columns=("address",))
