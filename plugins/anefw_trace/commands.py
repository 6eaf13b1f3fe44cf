"""`timeline`."""

import re
from pathlib import Path

import click
from click.core import ParameterSource

from anefw import Environment
from anefw.cli import database_option, generation_option, note, output_option, with_environment

_SECONDS = {"": 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_HERTZ = {"": 1.0, "hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}


def _setting(text: str, units: dict[str, float], example: str) -> tuple[str, float]:
    source, _, quantity = text.rpartition("=")
    match = re.fullmatch(r"([+-]?(?:\d{1,15}\.?\d*|\.\d+)(?:e[+-]?\d)?) *([a-zµ]*)", quantity.strip().lower())
    if not source or not match or match[2] not in units:
        raise ValueError(f"write it as in {example}, not {text!r}")
    return source, float(match[1]) * units[match[2]]


def _offset(text: str) -> tuple[str, float]:
    return _setting(text, _SECONDS, "power.txt=1.5s")


def _rate(text: str) -> tuple[str, float]:
    source, hertz = _setting(text, _HERTZ, "boot.log=24MHz")
    if hertz <= 0:
        raise ValueError("a rate must be above zero")
    return source, hertz


@click.command()
@click.argument(
    "traces",
    metavar="[TRACE]...",
    nargs=-1,
    type=click.Path(exists=True, path_type=Path),
    help="m1n1 or powermetrics logs, or folders of them.",
)
@output_option
@database_option
@generation_option
@click.option("--source", "wanted", metavar="SOURCE", multiple=True, help="Only this trace or run. Repeatable.")
@click.option(
    "--offset", type=_offset, metavar="SOURCE=TIME", multiple=True, help="When it begins, such as 1.5s. Repeatable."
)
@click.option(
    "--rate", type=_rate, metavar="SOURCE=HZ", multiple=True, help="Its ticks or instructions a second. Repeatable."
)
@with_environment
def timeline(
    traces: tuple[Path, ...],
    output: Path,
    db: Path,
    generation: str | None,
    wanted: tuple[str, ...],
    offset: tuple[tuple[str, float], ...],
    rate: tuple[tuple[str, float], ...],
    environment: Environment,
) -> None:
    """Write runs and traces as one Chrome trace file, for Perfetto.

    It shows the TRACE files, or else the knowledge base; with --db, both. A SOURCE is a trace's file name or a
    run's label, and may have wildcards.
    """
    from anefw_trace.timeline import chrome, clocks, sources

    db_is_named = click.get_current_context().get_parameter_source("db") == ParameterSource.COMMANDLINE
    found = list(sources.from_files(traces, generation, environment))
    if db_is_named or not traces:
        given = {source.sha256 for source in found}
        found += [source for source in sources.from_database(db, generation, environment) if source.sha256 not in given]
    placed = clocks.place(sources.select(found, wanted), dict(offset), dict(rate))
    for title, count in chrome.write(placed, output).items():
        note(f"{title}: {count} events")
