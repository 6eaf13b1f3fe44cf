"""The analyzer that finds MMIO."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from anefw import AnalysisGap, CodeImage, Context, Finding, Function, Image, MmioAccess, MmioCall, MmioPoll
from anefw.code import NoReturn, NoteEffect, contained
from anefw_symbolic.deep import DeepAnalyzer, dead_ends_of, functions_of
from anefw_symbolic.mmio.findings import CodeCoverage, MmioCandidate
from anefw_symbolic.parts import in_part, in_parts
from anefw_symbolic.rejections import without_rejected
from anefw_symbolic.sent.findings import SentField


@dataclass(frozen=True)
class MmioAnalyzer(DeepAnalyzer):
    name = "symbolic"
    version = 9
    requires = (Function, NoReturn)
    produces = (MmioAccess, MmioCall, MmioPoll, MmioCandidate, AnalysisGap, CodeCoverage, SentField, NoteEffect)

    linux_hints: bool = True
    """Use what only Linux has: its barriers, `ioremap`, and its table of patched reads."""
    max_steps: int = 500_000
    """The instructions to run for one function, over all its passes."""
    whole_programs: bool = False
    """Survey all of a large program or library too, and not only what is near its mappings."""

    def split_with(self, image: Image, context: Context) -> Sequence[frozenset[int]]:
        assert isinstance(image, CodeImage)
        return in_parts(self._surveyed(image, functions_of(image, context)))

    def _surveyed(self, image: CodeImage, functions: Sequence[Function]) -> Sequence[Function]:
        from anefw_symbolic.mmio.scope import worth_surveying

        return functions if self.whole_programs else worth_surveying(image, functions)

    def analyze(self, image: CodeImage, context: Context) -> list[object]:
        from anefw_symbolic.engine.executor import engine_for
        from anefw_symbolic.engine.gaps import gaps
        from anefw_symbolic.linux import device_reads
        from anefw_symbolic.mmio.pointers import LinuxHints
        from anefw_symbolic.mmio.surveyor import survey
        from anefw_symbolic.sent.outline import outline

        functions = functions_of(image, context)
        engine = engine_for(image, functions, dead_ends_of(context), self.max_steps)
        hints = LinuxHints(device_reads(image)) if self.linux_hints else None
        results: list[object] = []
        for function in in_part(functions, context.part):
            with _contained(results.append, function, "its accesses"):
                trace = engine.trace(function)
                results += [*gaps(image, function, trace), survey(image, function, trace, hints)]
                results.append(outline(image, function, trace))
        return results

    def combine(self, image: CodeImage, results: Sequence[object], context: Context) -> Iterator[Finding]:
        from anefw_symbolic.mmio.coverage import coverage
        from anefw_symbolic.mmio.noted import judged
        from anefw_symbolic.mmio.rows import findings
        from anefw_symbolic.mmio.scope import passed_over
        from anefw_symbolic.mmio.survey import Survey
        from anefw_symbolic.sent.outline import Outline
        from anefw_symbolic.sent.rows import sent_messages

        functions = functions_of(image, context)
        surveys = [result for result in results if isinstance(result, Survey)]
        outlines = [result for result in results if isinstance(result, Outline)]
        found: list[Finding] = [result for result in results if isinstance(result, AnalysisGap)]
        found += passed_over(functions, self._surveyed(image, functions))
        # These two weigh all functions together, so a failure is put down to the first.
        for first in functions[:1]:
            with _contained(found.append, first, "the image's accesses"):
                accesses = findings(image, surveys, linux_hints=self.linux_hints)
                found += judged(accesses, image.notes) if image.notes else accesses
            with _contained(found.append, first, "the messages that the image sends"):
                sent = sent_messages(image, functions, dead_ends_of(context), outlines, found)
                found += without_rejected(sent, image.notes)
        yield from found
        yield from coverage(image, functions, [finding for finding in found if isinstance(finding, AnalysisGap)])


def _contained(report: Callable[[AnalysisGap], object], function: Function, lost: str) -> AbstractContextManager[None]:
    return contained(report, function=function.name, address=function.address, size=function.size, lost=lost)
