"""The analyzer that finds commands and external methods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from anefw import AnalysisGap, CodeImage, Command, CommandRead, Context, ExternalMethod, Finding, Function, Image
from anefw.code import NoReturn, NoteEffect, contained
from anefw_symbolic.commands.findings import DispatcherCandidate
from anefw_symbolic.deep import DeepAnalyzer, dead_ends_of, functions_of
from anefw_symbolic.parts import in_part, in_parts
from anefw_symbolic.rejections import without_rejected


@dataclass(frozen=True)
class CommandAnalyzer(DeepAnalyzer):
    name = "commands"
    version = 12
    requires = (Function, NoReturn)
    produces = (Command, CommandRead, DispatcherCandidate, ExternalMethod, AnalysisGap, NoteEffect)

    max_steps: int = 200_000
    """The instructions to run for one function and one value that may be its id. Memory is counted in them too."""

    def split_with(self, image: Image, context: Context) -> Sequence[frozenset[int]]:
        assert isinstance(image, CodeImage)
        return in_parts(functions_of(image, context))

    def analyze(self, image: CodeImage, context: Context) -> Sequence[object]:
        from anefw_symbolic.commands.code import code_for
        from anefw_symbolic.commands.search import Search

        functions = functions_of(image, context)
        code = code_for(image, functions, dead_ends_of(context))
        return Search(code, self.max_steps).through(in_part(functions, context.part))

    def combine(self, image: CodeImage, results: Sequence[object], context: Context) -> Iterator[Finding]:
        from anefw_symbolic.commands import rows
        from anefw_symbolic.commands.code import code_for
        from anefw_symbolic.commands.drm import drm_ioctls
        from anefw_symbolic.commands.iokit import external_methods

        found: list[Finding] = [result for result in results if isinstance(result, AnalysisGap)]
        found += rows.named([result for result in results if isinstance(result, rows.Dispatcher)])
        found += rows.ranked([result for result in results if isinstance(result, rows.Candidate)])
        code = code_for(image, functions_of(image, context), dead_ends_of(context))
        # A table belongs to no function, so a failure is put down to the image's start.
        for read_tables, lost in ((drm_ioctls, "DRM ioctls"), (external_methods, "external methods")):
            with contained(found.append, function="(tables)", address=image.base, size=0, lost=lost):
                found += read_tables(code)
        yield from without_rejected(found, image.notes)
