"""Options that several commands share."""

import functools
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from anefw.cli.output import note
from anefw.environment import Environment
from anefw.errors import AnefwError
from anefw.files.writing import refuse_loss
from anefw.running import note_force, note_inputs
from anefw.text import parse_integer

Command = TypeVar("Command", bound=Callable[..., Any])
Completer = Callable[[click.Context, click.Parameter, str], list[str]]

INPUT_FILE = click.Path(exists=True, dir_okay=False, readable=False, path_type=Path)
NAME_OR_PATH = click.Path(readable=False)
"""Any text, which shells complete as a file's name."""

_FOR_EVER = 1e9
"""Seconds. Timers overflow on much more."""
_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _remember_folders(context: click.Context, option: click.Parameter, folders: tuple[Path, ...]) -> None:
    known = context.meta.get(f"anefw.{option.name}", ())
    context.meta[f"anefw.{option.name}"] = tuple(dict.fromkeys((*known, *folders)))


def folder_options(command: Command) -> Command:
    """They may stand before the verb or after it."""
    for name, purpose in (("spec", "Add or override specs"), ("plugin", "Load plugins")):
        command = click.option(
            f"--{name}-dir",
            type=_FOLDER,
            multiple=True,
            is_eager=True,  # So that --help lists a plugin's verbs.
            envvar=f"ANEFW_{name.upper()}_DIR",
            show_envvar=True,
            expose_value=False,
            callback=_remember_folders,
            help=f"{purpose} from this folder. Repeatable.",
        )(command)
    return command


def current_environment(context: click.Context) -> Environment:
    folders = context.meta.get("anefw.plugin_dir", ()), context.meta.get("anefw.spec_dir", ())
    environments: dict[object, Environment] = context.meta.setdefault("anefw.environments", {})
    if folders not in environments:
        environments[folders] = Environment(*folders)
    return environments[folders]


def with_environment(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--plugin-dir` and `--spec-dir`, pass `environment`, and report the plugins that failed."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        context = click.get_current_context()
        _check_outputs(context)
        environment = current_environment(context)
        try:
            command(environment=environment, **arguments)
        finally:
            for plugin in environment.plugins.values():
                if plugin.error:
                    note(f"warning: plugin {plugin.name} ({plugin.origin}) failed: {plugin.error}")

    return folder_options(run)


def _check_outputs(context: click.Context) -> None:
    """`write_file` would refuse as well, but only once the work is done."""
    outputs: list[Path] = []
    inputs: list[Path] = []
    for parameter in context.command.params:
        if isinstance(parameter.type, click.Path) and (given := context.params.get(parameter.name or "")):
            paths = map(Path, given if isinstance(given, tuple) else [given])
            (outputs if "--output" in parameter.opts else inputs).extend(filter(os.path.isfile, paths))
    note_inputs(*inputs)
    for output in outputs:
        refuse_loss(output)


def _force(context: click.Context, option: click.Parameter, is_given: bool) -> None:
    if is_given:
        note_force()


force_option = click.option(
    "--force",
    is_flag=True,
    expose_value=False,
    callback=_force,
    help="Replace files that anefw did not write, or that have changed since.",
)


def offer_force(command: click.Command) -> click.Command:
    """Give --force to each verb that has --output, so that a plugin's verbs have it too."""
    flags = {flag for parameter in command.params for flag in parameter.opts}
    if "--output" in flags and "--force" not in flags:
        force_option(command)
    for inner in getattr(command, "commands", {}).values():
        offer_force(inner)
    return command


class _Formats(click.Choice[str]):
    """`table` and `text` both mean the form for people, whichever a command has."""

    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> str:
        is_for_people = str(value).lower() in ("table", "text")
        return super().convert(self.choices[0] if is_for_people else value, parameter, context)


def completing(names: Callable[[Environment], Iterable[str]]) -> Completer:
    """Make a `shell_complete` that offers these names."""

    def complete(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
        with suppress(AnefwError):  # The command itself will say what is wrong.
            return sorted({name for name in names(current_environment(context)) if name.startswith(begun.lower())})
        return []

    return complete


complete_generation = completing(lambda environment: environment.specs.described)


def _address(text: str) -> int:
    address = parse_integer(text)
    if not 0 <= address < 1 << 64:
        raise ValueError(f"{text} does not fit 64 bits")
    return address


generation_option = click.option(
    "-g",
    "--generation",
    metavar="GENERATION",
    shell_complete=complete_generation,
    help="For files that name none and have no manifest. Any name will do: h16, m4, t8132.",
)
program_argument = click.argument("file", metavar="PROGRAM", type=INPUT_FILE, help="A .hwx, .ane or .td file.")
base_option = click.option("--base", type=_address, metavar="ADDRESS", help="Load raw arm64 code at this address.")
output_option = click.option(
    "-o",
    "--output",
    type=_FILE,
    required=True,
    help="The file to write.",
)
input_option = click.option(
    "-i",
    "--input",
    "assignments",
    metavar="NAME=FILE",
    multiple=True,
    help="An input as a .npy in N, C, H, W order; or, without a name, a .npz of inputs. Repeatable.",
)
gone_option = click.option("--gone", is_flag=True, help="Count the images that have no path left too.")
database_option = click.option(
    "--db",
    type=_FILE,
    default="anefw.db",
    show_default=True,
    envvar="ANEFW_DB",
    show_envvar=True,
    help="The knowledge base.",
)


def output_folder_option(purpose: str = "The folder to write.", **settings: Any) -> Callable[[Command], Command]:
    """`--output`, for a verb that writes a folder. `settings` are click's."""
    folder = click.Path(file_okay=False, path_type=Path)
    return click.option("-o", "--output", type=folder, show_default=True, help=purpose, **settings)


def other_database_option(purpose: str, **settings: Any) -> Callable[[Command], Command]:
    """`--db`, for a verb that uses the usual knowledge base only if it is named. `settings` are click's."""
    return click.option("--db", type=_FILE, show_default=True, help=purpose, **settings)


def warn_if_outdated(db: Path, environment: Environment) -> None:
    """Say in one line on stderr if the knowledge base has findings from older analyzers."""
    from anefw.kb.outdated import outdated_notice

    if notice := outdated_notice(db, environment):
        note(f"warning: {notice}")


def format_option(*formats: str) -> Callable[[Command], Command]:
    """`--format`, passed as `output_format`. The first is the default.

    Commands that print rows offer `table`, `json` and `csv`. The others offer `text` and `json`.
    """
    choice = _Formats(formats, case_sensitive=False)
    return click.option(
        "--format", "output_format", type=choice, default=formats[0], show_default=True, help="How to print."
    )


def timeout_option(default: float, what: str) -> Callable[[Command], Command]:
    return click.option(
        "--timeout",
        metavar="SECONDS",
        type=parse_seconds,
        default=f"{default:g}",
        show_default=True,
        help=f"How long {what} may take.",
    )


def parse_seconds(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return min(float(text), _FOR_EVER)
    raise ValueError(f"{text!r} is not a number of seconds above 0")


def whole_number(least: int, most: int = 1 << 60) -> Callable[[object], int]:
    """The type of an option that counts something. Like every number, it may be written with 0x."""

    def parse(text: object) -> int:
        number = parse_integer(str(text))
        if not least <= number <= most:
            raise ValueError(f"it must be at least {least}" if number < least else f"it must be at most {most}")
        return number

    return parse


def split_assignment(text: str, form: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"write {form}, not {text!r}")
    return name.strip(), value
