from pathlib import Path
from typing import Any

import click

from anefw.cli.options import (
    base_option,
    completing,
    database_option,
    generation_option,
    split_assignment,
    timeout_option,
    whole_number,
    with_environment,
)
from anefw.cli.output import note, print_lines
from anefw.pipeline.analyze import analyze as analyze_paths
from anefw.pipeline.summary import Summary
from anefw.pipeline.workers.pool import DEFAULT_JOB_SECONDS
from anefw.text import parse_size

_SHOWN = 20

_complete_analyzer = completing(
    lambda environment: (name for plugin, analyzer in environment.analyzers for name in (plugin.name, analyzer.name))
)


@click.command()
@click.argument(
    "paths",
    metavar="[PATH]...",
    nargs=-1,
    type=click.Path(readable=False, path_type=Path),
    help="Files, and folders to search.",
)
@database_option
@generation_option
@base_option
@click.option("-j", "--jobs", metavar="N", type=whole_number(1), help="Worker processes.  [default: one per core]")
@click.option(
    "--only",
    metavar="NAME",
    multiple=True,
    shell_complete=_complete_analyzer,
    help="Run this plugin, analyzer or PLUGIN.ANALYZER, and what it needs. Repeatable.",
)
@click.option(
    "--skip",
    metavar="NAME",
    multiple=True,
    shell_complete=_complete_analyzer,
    help="Leave out this plugin, analyzer or PLUGIN.ANALYZER, and what needs it. Repeatable.",
)
@click.option(
    "--option",
    "settings",
    metavar="ANALYZER.NAME=VALUE",
    multiple=True,
    help="Set an analyzer's option. Repeatable.",
)
@timeout_option(DEFAULT_JOB_SECONDS, "one job")
@click.option(
    "--max-memory",
    metavar="SIZE",
    type=parse_size,
    help="Memory that one job may use, such as 2G.  [default: its share of three quarters of the machine's]",
)
@click.option("--force", is_flag=True, help="Repeat runs that are finished.")
@click.option("--retry-failed", is_flag=True, help="Repeat only what failed, below the paths if there are any.")
@click.option("--scheduler", metavar="URL", help="Run the jobs on the workers of this Dask scheduler.")
@with_environment
def analyze(paths: tuple[Path, ...], db: Path, settings: tuple[str, ...], **arguments: Any) -> None:
    """Analyse files and folders into a knowledge base."""
    if not paths and not arguments["retry_failed"]:
        raise click.UsageError("name a file or folder, or give --retry-failed")
    options: dict[str, dict[str, str]] = {}
    for setting in settings:
        name, value = split_assignment(setting, "--option ANALYZER.NAME=VALUE")
        analyzer, _, option = name.partition(".")
        options.setdefault(analyzer, {})[option.replace("-", "_")] = value
    report(analyze_paths(paths, db=db, options=options, progress=True, **arguments), db)


def report(summary: Summary, db: Path) -> None:
    """Print the account of a batch, and exit with 1 if a file failed."""
    for warning in summary.warnings:
        note(f"warning: {warning}")
    for path, reason in list(summary.skipped.items())[:_SHOWN]:
        note(f"skipped: {path}: {reason}")
    for error in summary.errors[:_SHOWN]:
        note(f"error: {error.path}: {f'[{error.plugin}] ' if error.plugin else ''}{error.message}")
    if len(summary.errors) > _SHOWN:
        note(f"{len(summary.errors) - _SHOWN} more errors; `anefw query errors` lists them all")
    if summary.gone:
        note(f"files that have vanished: {summary.gone}; their findings stay until `anefw forget --gone`")
    total = sum(summary.images.values())
    kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(summary.images.items()))
    images = "1 image" if total == 1 else f"{total} images"
    if kinds:
        images += f" ({kinds})"
    print_lines([str(summary), f"{images} in {db}"])
    if summary.errors:
        raise click.exceptions.Exit(1)
