"""Static analysis of arm64 drivers and firmware, on code lifted by angr."""

from typing import TYPE_CHECKING

from anefw import Analyzer, CodeLister, CorpusAnalyzer, Differ, hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def anefw_analyzers() -> list[Analyzer]:
    from anefw_symbolic.commands.analyzer import CommandAnalyzer
    from anefw_symbolic.functions.analyzer import FunctionAnalyzer
    from anefw_symbolic.index.analyzer import ArmAnalyzer, UsesAnalyzer
    from anefw_symbolic.inventory.analyzer import InventoryAnalyzer
    from anefw_symbolic.mmio.analyzer import MmioAnalyzer
    from anefw_symbolic.solver.analyzer import MessageAnalyzer

    return [
        InventoryAnalyzer(),
        FunctionAnalyzer(),
        UsesAnalyzer(),
        MmioAnalyzer(),
        CommandAnalyzer(),
        ArmAnalyzer(),
        MessageAnalyzer(),
    ]


@hookimpl
def anefw_corpus_analyzers() -> list[CorpusAnalyzer]:
    from anefw_symbolic.registers.analyzer import RegisterAnalyzer

    return [RegisterAnalyzer()]


@hookimpl
def anefw_differs() -> list[Differ]:
    from anefw_symbolic.diff.differ import CodeDiffer

    return [CodeDiffer()]


@hookimpl
def anefw_code_listers() -> list[CodeLister]:
    from anefw_symbolic.listing.lister import Lister

    return [Lister()]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_symbolic.cli import notes

    return [notes]
