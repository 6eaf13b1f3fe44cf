"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from anefw.cli.output import note
from anefw.environment import Environment
from anefw.text import parse_integer

Command = TypeVar("Command", bound=Callable[..., Any])

INPUT_FILE = click.Path(exists=True, dir_okay=False, readable=False, path_type=Path)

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
        environment = current_environment(click.get_current_context())
        try:
            command(environment=environment, **arguments)
        finally:
            for plugin in environment.plugins.values():
                if plugin.error:
                    note(f"warning: plugin {plugin.name} ({plugin.origin}) failed: {plugin.error}")

    return folder_options(run)


def _address(text: str) -> int:
    address = parse_integer(text)
    if not 0 <= address < 1 << 64:
        raise ValueError(f"{text} does not fit 64 bits")
    return address


generation_option = click.option(
    "-g",
    "--generation",
    metavar="G",
    help="For files that name none and have no manifest: h16, m4, t8132, ...",
)
base_option = click.option("--base", type=_address, metavar="ADDRESS", help="Load raw arm64 code at this address.")
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The file to write.",
)
database_option = click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    default="anefw.db",
    show_default=True,
    envvar="ANEFW_DB",
    show_envvar=True,
    help="The knowledge base.",
)


def format_option(*formats: str) -> Callable[[Command], Command]:
    """`--format`, passed as `output_format`. The first is the default."""
    choice = click.Choice(formats, case_sensitive=False)
    return click.option(
        "--format", "output_format", type=choice, default=formats[0], show_default=True, help="How to print."
    )


def split_assignment(text: str, form: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"write {form}, not {text!r}")
    return name.strip(), value
