"""How programs use memory: bytes, pages, padding, reuse, L2, and which task feeds which."""

from typing import TYPE_CHECKING

from anefw import Analyzer, hookimpl
from anefw_memory.pages import group_by_page

if TYPE_CHECKING:
    import click

__all__ = ["group_by_page"]


@hookimpl
def anefw_analyzers() -> list[Analyzer]:
    from anefw_memory.analyzer import MemoryAnalyzer

    return [MemoryAnalyzer()]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_memory import commands

    return [commands.memory, commands.pages]
