"""`infer` and `probes`. Each imports the search only when it is used."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING

import click

import anefw
from anefw import AnefwError, Environment, UsageError
from anefw.cli import (
    INPUT_FILE,
    complete_generation,
    format_option,
    note,
    output_folder_option,
    output_option,
    print_rows,
    with_environment,
)

if TYPE_CHECKING:
    from anefw.isa import Program
    from anefw_infer.fixed.instructions import Instructions
    from anefw_infer.inference import Tasks
    from anefw_infer.open_roles import OpenRoles

_PROBES = click.Path(exists=True, path_type=Path)
_TABLE = ("task", "location", "formula", "condition", "support", "rivals")
_WIDEST_CELL = 60
_OTHER_FILES = ("chips", "manifest", "performance")

generation_option = click.option(
    "-g",
    "--generation",
    metavar="GENERATION",
    shell_complete=complete_generation,
    help="The generation to infer, if the files name none or several.",
)
like_option = click.option(
    "--like",
    metavar="GENERATION,...",
    multiple=True,
    shell_complete=complete_generation,
    help="Take names and roles from these generations. Repeatable.  [default: all that have a spec]",
)
like_probes_option = click.option(
    "--like-probes",
    type=_PROBES,
    metavar="PATH",
    multiple=True,
    help="More probes and programs of known generations. Repeatable.",
)


@click.command()
@click.argument(
    "paths",
    metavar="PATH...",
    type=_PROBES,
    nargs=-1,
    required=True,
    help="Compiled probes and programs, or folders of them with a manifest.",
)
@output_option
@generation_option
@like_option
@like_probes_option
@format_option("table", "json", "csv")
@with_environment
def infer(
    paths: tuple[Path, ...],
    output: Path,
    generation: str | None,
    like: tuple[str, ...],
    like_probes: tuple[Path, ...],
    output_format: str,
    environment: Environment,
) -> None:
    """Infer a spec from compiled programs, and list the fields that follow their parameters."""
    if output.stem.lower() in _OTHER_FILES:
        raise UsageError(f"{output}: a file of this name is not read as a spec; choose another")
    generation, result = _inferred(paths, generation, like, like_probes, environment)
    anefw.write_file(output, result.spec(generation), parents=True)
    _print_claims(result, output_format)
    note(f"{generation}: {result.summary}")
    for remark in result.remarks():
        note(remark)
    streams = "1 stream" if len(result.probes) == 1 else f"{len(result.probes)} streams"
    doubts = sum(bool(claim.rivals) for claim in result.claims)
    note(f"{len(result.claims)} fields from {streams}, {doubts} with rivals; wrote {output}")
    if open_roles := _open_roles(result):
        for remark in open_roles.remarks():
            note(remark)
    if open_roles or any(claim.next_probes for claim in result.claims):
        note("`anefw probes plan --next DIR` lists the probes that would decide")


def _inferred(
    paths: Sequence[Path],
    generation: str | None,
    like: Sequence[str],
    like_probes: Sequence[Path],
    environment: Environment,
) -> "tuple[str, Tasks | Instructions]":
    from anefw_infer import inference
    from anefw_infer.reading import read_models, read_probes

    generation, probes = read_probes(paths, generation, environment, lambda error: note(f"warning: left out: {error}"))
    names = [name.strip() for names in like for name in names.split(",") if name.strip()]
    result = inference.infer(probes, read_models(names, like_probes, paths, generation, probes, environment))
    if result is None:
        raise AnefwError(f"{', '.join(map(str, paths))}: no format found")
    return generation, result


def _open_roles(result: "Tasks | Instructions") -> "OpenRoles | None":
    from anefw_infer.inference import Tasks

    return result.report.open_roles if isinstance(result, Tasks) and result.report else None


def _print_claims(result: "Tasks | Instructions", output_format: str) -> None:
    from anefw_infer.analyzer import InferredField

    def cell(value: object) -> object:
        text = ", ".join(value) if isinstance(value, tuple) else value
        return f"{text[: _WIDEST_CELL - 3]}..." if isinstance(text, str) and len(text) > _WIDEST_CELL else text

    rows = [asdict(InferredField.of(claim, result.reset(claim))) for claim in result.claims]
    if output_format != "table":
        columns = [field.name for field in fields(InferredField)]
        print_rows(columns, ([row[name] for name in columns] for row in rows), output_format)
    elif rows:
        print_rows(_TABLE, ([cell(row[name]) for name in _TABLE] for row in rows))


@click.command("spec suggest")
@click.argument("paths", metavar="PATH...", type=_PROBES, nargs=-1, required=True, help="Real programs, or folders.")
@click.option(
    "-g", "--generation", metavar="GENERATION", shell_complete=complete_generation, help="Only this generation's."
)
@output_folder_option("A folder for --spec-dir, with a file for each generation.  [default: stdout]")
@with_environment
def suggest(paths: tuple[Path, ...], generation: str | None, output: Path | None, environment: Environment) -> None:
    """Propose reset values and meanings for unnamed bits as a patch, and flag what the programs contradict."""
    from anefw_infer import suggest as suggestions

    generation = generation and environment.specs.generation(generation)
    programs: dict[str, list[Program]] = {}
    for _, image in anefw.load_all(paths, environment=environment):
        if isinstance(image, anefw.ProgramImage) and image.stream and generation in (None, image.generation):
            programs.setdefault(image.generation, []).extend([] if image.synthetic else [image.program])
    if not any(programs.values()):
        raise UsageError(
            f"{', '.join(map(str, paths))}: no real programs of {generation or 'a generation with a spec'}"
        )
    for position, name in enumerate(name for name in sorted(programs) if programs[name]):
        found = suggestions.suggest(environment.specs[name], programs[name])
        if output:
            anefw.write_file(output / f"{name}.yaml", found.text(), parents=True)
        else:
            if position:
                click.echo("---")
            click.echo(found.text(), nl=False)
        note(
            f"{name}: {found.changes} suggestions and {len(found.remarks)} remarks, from {len(programs[name])} programs"
        )


@click.group()
def probes() -> None:
    """Design probes for `infer`, and build them as Core ML models."""


@probes.command()
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The file to write.  [default: stdout]"
)
@click.option(
    "--next",
    "done",
    type=_PROBES,
    metavar="PATH",
    multiple=True,
    help="Plan only what settles the roles and the rivals that these programs leave open. Repeatable.",
)
@generation_option
@like_option
@like_probes_option
@with_environment
def plan(
    output: Path | None,
    done: tuple[Path, ...],
    generation: str | None,
    like: tuple[str, ...],
    like_probes: tuple[Path, ...],
    environment: Environment,
) -> None:
    """Write a plan: named probes, with their parameters."""
    from anefw_infer.like.stand_ins import StandIns
    from anefw_infer.plan import further_plan, standard_plan

    if (generation or like or like_probes) and not done:
        raise UsageError("--generation and --like need --next: the standard plan is the same for every generation")
    planned = standard_plan()
    if done:
        _, result = _inferred(done, generation, like, like_probes, environment)
        have = [probe.parameters for probe in result.probes]
        wanted = [parameters for claim in result.claims for parameters in claim.next_probes]
        if open_roles := _open_roles(result):
            fresh = (parameters for parameters in planned.values() if parameters not in have)
            wanted = [*open_roles.settling(fresh, StandIns(environment)), *wanted]
        planned = further_plan(wanted, have)
    if output:
        anefw.write_file(output, anefw.probe_plan_text(planned), parents=True)
        note(f"{len(planned)} probes in {output}")
    else:
        click.echo(anefw.probe_plan_text(planned), nl=False)


@probes.command()
@click.argument(
    "plan_file",
    metavar="[PLAN]",
    type=INPUT_FILE,
    required=False,
    help="What `probes plan` wrote.  [default: the standard plan]",
)
@output_folder_option(required=True)
def build(plan_file: Path | None, output: Path) -> None:
    """Write a plan's probes as .mlpackage files, with a manifest."""
    from anefw_infer.coreml import build_models
    from anefw_infer.plan import standard_plan

    planned = anefw.read_probe_plan(plan_file) if plan_file else standard_plan()
    output.mkdir(parents=True, exist_ok=True)
    build_models(planned, output)
    note(f"{len(planned)} models in {output}; compile each to NAME.hwx beside manifest.yaml")
