"""A plugin as its author would write it from the tutorial."""

from dataclasses import dataclass
from math import prod

import click

import anefw


@dataclass(frozen=True, kw_only=True)
class PaddedTensor(anefw.Finding):
    """A tensor whose buffer is mostly padding."""

    view = "padded_tensors"
    subject = "{name}"
    summary = "{used:.2f} of its buffer is data"

    name: str
    used: float


@dataclass(frozen=True, kw_only=True)
class PaddingTotal(anefw.Finding):
    """How many of a generation's tensors are padded."""

    view = "padding_totals"
    subject = "padding"
    summary = "{tensors} tensors in {programs} programs"

    tensors: int
    programs: int


@dataclass(frozen=True)
class Padding(anefw.Analyzer):
    name = "padding"
    produces = (PaddedTensor,)
    queries = (anefw.Query("padded", "The emptiest tensors", "SELECT name, used FROM padded_tensors ORDER BY used"),)

    threshold: float = 0.75

    def accepts(self, image):
        return isinstance(image, anefw.ProgramImage)

    def analyze(self, image, context):
        for tensor in image.tensors:
            used = prod(tensor.shape) * anefw.isa.ELEMENT_SIZES[tensor.dtype] / tensor.size
            if used < self.threshold:
                yield PaddedTensor(name=tensor.name, used=used, evidence="observed")


class Totals(anefw.CorpusAnalyzer):
    name = "padding-totals"
    produces = (PaddingTotal,)
    requires = (PaddedTensor,)

    def analyze(self, corpus):
        (row,) = corpus.query("SELECT count(*) AS n FROM padded_tensors WHERE generation = :generation")
        yield PaddingTotal(tensors=row["n"], programs=len(list(corpus.images("program"))), evidence="observed")


@click.command()
@click.argument("path")
def tensors(path):
    """Print the names of a program's tensors."""
    click.echo(" ".join(sorted(tensor.name for tensor in anefw.load(path).tensors)))


@anefw.hookimpl
def anefw_analyzers():
    return [Padding()]


@anefw.hookimpl
def anefw_corpus_analyzers():
    return [Totals()]


@anefw.hookimpl
def anefw_commands():
    return [tensors]
