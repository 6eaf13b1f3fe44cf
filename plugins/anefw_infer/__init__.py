"""Infer the format of a generation that has no spec, and plan the probes for it."""

from typing import TYPE_CHECKING

from anefw import CorpusAnalyzer, hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def anefw_corpus_analyzers() -> list[CorpusAnalyzer]:
    from anefw_infer.analyzer import InferenceAnalyzer, ResetAnalyzer

    return [InferenceAnalyzer(), ResetAnalyzer()]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_infer import commands

    return [commands.infer, commands.probes, commands.suggest]
