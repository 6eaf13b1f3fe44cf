"""Publish what is known: a manual of each chip, and exports for other tools."""

from typing import TYPE_CHECKING

from anefw import hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def anefw_commands() -> "list[click.Command]":
    return []
