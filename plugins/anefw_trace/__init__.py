"""Hardware traces, how they agree with executed and symbolic accesses, and timelines of them all."""

from typing import TYPE_CHECKING

from anefw import Analyzer, Differ, Loader, hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def anefw_loaders() -> list[Loader]:
    from anefw_trace.loaders import MmioLogLoader, PowerLogLoader

    return [MmioLogLoader(), PowerLogLoader()]


@hookimpl
def anefw_analyzers() -> list[Analyzer]:
    from anefw_trace.analyzers import PowerAnalyzer, TraceAnalyzer

    return [TraceAnalyzer(), PowerAnalyzer()]


@hookimpl
def anefw_differs() -> list[Differ]:
    from anefw_trace.differs import PowerDiffer, TraceDiffer

    return [TraceDiffer(), PowerDiffer()]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_trace.commands import timeline

    return [timeline]
