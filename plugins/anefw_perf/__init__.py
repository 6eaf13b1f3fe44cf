"""What programs cost, and what timings say of the hardware."""

from typing import TYPE_CHECKING

from anefw import Analyzer, hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def anefw_analyzers() -> list[Analyzer]:
    from anefw_perf.analyzer import CostAnalyzer

    return [CostAnalyzer()]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_perf import commands

    return [commands.profile, commands.perf]
