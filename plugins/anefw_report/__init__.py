"""Publish what is known: a manual of each chip, and exports for other tools."""

from typing import TYPE_CHECKING, Any

from anefw import Exporter, hookimpl

if TYPE_CHECKING:
    import click

    from anefw_report.site.build import report
else:

    def __getattr__(name: str) -> Any:
        """Only `report` needs the pages and Jinja."""
        if name != "report":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from anefw_report.site.build import report

        return report


__all__ = ["report"]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_report.exports.command import export
    from anefw_report.site import command

    return [export, command.report]


@hookimpl
def anefw_exporters() -> tuple[Exporter, ...]:
    from anefw_report.exports import EXPORTERS

    return EXPORTERS
