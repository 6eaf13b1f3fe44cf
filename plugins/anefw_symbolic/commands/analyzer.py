"""The analyzer that finds commands and external methods."""

from collections.abc import Iterator
from dataclasses import dataclass

from anefw import AnalysisGap, CodeImage, Command, CommandRead, Context, ExternalMethod, Finding, Function
from anefw.code import NoReturn
from anefw_symbolic.deep import DeepAnalyzer, dead_ends_of, functions_of


@dataclass(frozen=True)
class CommandAnalyzer(DeepAnalyzer):
    name = "commands"
    version = 6
    requires = (Function, NoReturn)
    produces = (Command, CommandRead, ExternalMethod, AnalysisGap)

    max_steps: int = 200_000
    """The instructions to run for one function and one candidate for its id, over all paths."""

    def analyze(self, image: CodeImage, context: Context) -> Iterator[Finding]:
        from anefw_symbolic.commands.code import Code
        from anefw_symbolic.commands.dispatchers import Dispatcher, dispatchers, findings
        from anefw_symbolic.commands.drm import drm_ioctls
        from anefw_symbolic.commands.explorer import OutOfSteps
        from anefw_symbolic.commands.iokit import external_methods
        from anefw_symbolic.commands.names import NameTables
        from anefw_symbolic.commands.sieve import may_dispatch

        code = Code(image, functions_of(image, context), dead_ends_of(context))
        tables = NameTables(code)
        found: list[Dispatcher] = []
        for function in code.functions.values():
            try:
                if may_dispatch(code, function):
                    found += dispatchers(code, tables, function, self.max_steps)
            except OutOfSteps:
                yield AnalysisGap(
                    evidence="observed",
                    function=function.name,
                    address=function.address,
                    size=function.size,
                    cause="budget",
                    detail="the steps ran out, so any commands that it dispatches are missing",
                )
        yield from findings(found)
        yield from drm_ioctls(code)
        yield from external_methods(code)
