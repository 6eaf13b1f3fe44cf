"""Publish what is known: a manual of each chip, and exports for other tools."""

from typing import TYPE_CHECKING

from anefw import Exporter, hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_report.exports.command import export

    return [export]


@hookimpl
def anefw_exporters() -> tuple[Exporter, ...]:
    from anefw_report.exports import EXPORTERS

    return EXPORTERS
