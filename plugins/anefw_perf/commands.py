"""`profile`, `perf fit` and `perf plan`."""

from pathlib import Path
from typing import Any

import click

import anefw
from anefw import Environment
from anefw.cli import (
    INPUT_FILE,
    format_option,
    model_options,
    model_or_program_argument,
    note,
    output_option,
    print_lines,
    program_from_options,
    target_option,
    with_environment,
)
from anefw_perf.systems import SYSTEMS, System

_NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_SYSTEM = click.Choice(list(SYSTEMS), case_sensitive=False)


@click.command()
@model_or_program_argument
@click.option(
    "--chip",
    metavar="CHIP",
    help="The chip to cost it on, such as m4.  [default: the first of the program's generation]",
)
@click.option("--system", type=_SYSTEM, help="The system that runs it.  [default: that of the chip's own figures]")
@click.option("--layers", is_flag=True, help="A row for each layer, and not for each task.")
@target_option
@model_options
@format_option("table", "json", "csv")
@with_environment
def profile(
    file: Path,
    chip: str | None,
    system: System | None,
    layers: bool,
    generation: str | None,
    output_format: str,
    environment: Environment,
    **options: Any,
) -> None:
    """Estimate what each task of a program or a model costs, and say what would make it cheaper."""
    from anefw_perf.analyzer import CostAnalyzer
    from anefw_perf.chips import find_chip
    from anefw_perf.profile import show, show_layers

    specs = environment.specs
    assumed = generation
    if chip and not generation and anefw.load(file, environment=environment).generation_source is None:
        assumed = find_chip(chip, specs)[1]  # A raw stream or a model says nothing of its chip.
    program = program_from_options(file, assumed, options, environment)
    if generation and not chip and specs.generation(generation) != program.spec.generation:
        note(f"warning: this is an {program.spec.generation} program; --chip {generation} costs it on that chip")
    found, its_generation = find_chip(chip or program.spec.generation, specs)
    if its_generation != program.spec.generation:
        note(
            f"warning: this is an {program.spec.generation} program; it is costed as if {found.name} ran the same tasks"
        )
    tasks, total, advice = CostAnalyzer(chip or "", system or "").costs(program, specs)
    if not layers:
        show(found.under(system), tasks, total, advice, output_format)
        return
    from anefw.graph import decompile

    with anefw.blaming(file):
        show_layers(decompile(program, with_weights=False).layers, tasks, total, output_format)


@click.group()
def perf() -> None:
    """Learn a chip's speeds from timings, and plan the timings to take."""


@perf.command()
@click.argument("file", metavar="TIMINGS", type=INPUT_FILE, help="A CSV file of timings.")
@click.option("--chip", metavar="CHIP", help="Only this chip's rows.  [default: each chip, fitted alone]")
@click.option("--system", type=_SYSTEM, help="Only this system's rows.  [default: each system, fitted alone]")
@click.option(
    "-o", "--output", "plot", type=_NEW_FILE, help="Draw the timings and the fit in this PNG, SVG or PDF file."
)
@click.option("--validate", is_flag=True, help="Predict each timing from the others, beside a plain linear fit.")
@format_option("text", "json")
@with_environment
def fit(
    file: Path,
    chip: str | None,
    system: System | None,
    plot: Path | None,
    validate: bool,
    output_format: str,
    environment: Environment,
) -> None:
    """Estimate launch cost, peak rate, bandwidth and cliffs from timings."""
    from anefw_perf.timings import report
    from anefw_perf.timings.fits import fit_file

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise anefw.UsageError(f"{plot}: a plot's name ends in .png, .svg or .pdf")
    fits = fit_file(file, chip, system, validate, environment.specs)
    report.show(fits, output_format)
    if plot:
        from anefw_perf.timings.plot import draw

        draw(fits, plot)


@perf.command()
@output_option
@click.option("--sheet", type=_NEW_FILE, help="The CSV file to fill in.  [default: the plan's name with .csv]")
def plan(output: Path, sheet: Path | None) -> None:
    """Write microbenchmarks as a probe plan, with a sheet for their timings."""
    from anefw_perf.timings.plan import write_plan

    sheet = sheet or output.with_suffix(".csv")
    count = write_plan(output, sheet)
    print_lines([f"{output}: {count} probes", f"{sheet}: fill in time_ms, then give it to anefw perf fit"])
