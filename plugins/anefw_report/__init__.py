"""Publish what is known: a manual of each chip, and exports for other tools."""

from typing import TYPE_CHECKING

import lazy_loader

from anefw import Exporter, hookimpl

if TYPE_CHECKING:
    import click

# pluggy finds hooks with `dir`, so the loader's `__dir__`, which lists only the public names, is left out.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_report.exports.command import export
    from anefw_report.site import command

    return [export, command.report]


@hookimpl
def anefw_exporters() -> tuple[Exporter, ...]:
    from anefw_report.exports import EXPORTERS

    return EXPORTERS
