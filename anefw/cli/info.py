from pathlib import Path
from typing import Any

import click

from anefw.cli.model_options import model_options, refuse_model_options, target_option
from anefw.cli.options import base_option, format_option, with_environment
from anefw.cli.output import print_json, print_lines, print_tables
from anefw.environment import Environment
from anefw.errors import UsageError, blaming
from anefw.files.direct import load_all, warn_of_unused_flags
from anefw.files.discovery import flag_hints
from anefw.model.images import Container
from anefw.model.models import ModelImage
from anefw.model.program import ProgramImage
from anefw.verifier import verify


@click.command()
@click.argument(
    "file",
    type=click.Path(exists=True, readable=False, path_type=Path),
    help="A program, a model, a code image, a container or a log.",
)
@target_option
@model_options
@base_option
@format_option("text", "json")
@with_environment
def info(
    file: Path, generation: str | None, base: int | None, output_format: str, environment: Environment, **options: Any
) -> None:
    """Say what a file is, and for a program or a model what would fail on a chip.

    A wrapper is followed by what it holds.
    """
    if file.suffix.lower() not in environment.model_formats:
        refuse_model_options(file, options)
        if file.is_dir():
            raise UsageError(f"{file} is a folder; `anefw analyze` reads all in it")
    layers: list[dict[str, Any]] = []
    for path, image in load_all([file], generation=generation, base=base, environment=environment):
        if not layers:
            warn_of_unused_flags(file, image, flag_hints(environment.specs, generation, base))
        found = list(image.lints)
        facts = image.describe()
        if isinstance(image, ModelImage):
            from anefw.cli.model_info import model_facts

            with blaming(file):
                more, found = model_facts(image, options, environment)
            facts |= more
        if isinstance(image, ProgramImage) and image.stream:
            found += verify(image.program)
        lints = [{"lint": lint.rule, "location": lint.location, "message": lint.message} for lint in found]
        layers.append({"path": path, **facts, "lints": lints})
        if not isinstance(image, Container) or len(image.members) != 1:
            break
    if not layers:
        raise UsageError(f"{file}: this is no image, but a manifest, a part of one's entry, or no regular file")
    if output_format == "json":
        print_json(layers[0] | ({"inside": layers[1:]} if layers[1:] else {}))
        return
    for depth, facts in enumerate(layers):
        if depth:
            print()
        _print_facts(facts)


def _print_facts(facts: dict[str, Any]) -> None:
    plain = {name: value for name, value in facts.items() if not isinstance(value, list) and value is not None}
    width = max(map(len, plain))
    print_lines(f"{name.replace('_', ' '):<{width}}  {_shown(value)}" for name, value in plain.items())
    if tables := {name: entries for name, entries in facts.items() if isinstance(entries, list) and entries}:
        print()
        print_tables(tables, hex_columns=("address",))


def _shown(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value
