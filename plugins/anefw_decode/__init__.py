"""Decode programs: tasks, register writes, fields, operations and lint."""

from typing import TYPE_CHECKING

from anefw import Analyzer, Differ, Loader, hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def anefw_analyzers() -> list[Analyzer]:
    from anefw_decode.analyzer import DecodeAnalyzer
    from anefw_decode.instructions import InstructionAnalyzer

    return [DecodeAnalyzer(), InstructionAnalyzer()]


@hookimpl
def anefw_loaders() -> list[Loader]:
    from anefw_decode.instruction_loader import InstructionLoader

    return [InstructionLoader()]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_decode import commands

    return [commands.explain, commands.disasm, commands.asm]


@hookimpl
def anefw_differs() -> list[Differ]:
    from anefw_decode.program_diff import ProgramDiffer
    from anefw_decode.spec_diff import SpecDiffer

    return [ProgramDiffer(), SpecDiffer()]
