"""The analyzer that lists an image's functions."""

from collections.abc import Iterable
from dataclasses import dataclass

from anefw import CodeImage, Context, Finding, Function
from anefw.code import NoReturn, NoteEffect, never_returning
from anefw_symbolic.deep import DeepAnalyzer
from anefw_symbolic.functions.findings import FunctionName


@dataclass(frozen=True)
class FunctionAnalyzer(DeepAnalyzer):
    name = "functions"
    version = 6
    produces = (Function, FunctionName, NoReturn, NoteEffect)

    def analyze(self, image: CodeImage, context: Context) -> Iterable[Finding]:
        from anefw_symbolic.functions.finder import find_functions
        from anefw_symbolic.functions.names import name_functions
        from anefw_symbolic.functions.noted import with_notes

        found = list(with_notes(image, find_functions(image)))
        functions = [one for one in found if isinstance(one, Function)]
        yield from (one for one in found if isinstance(one, NoteEffect))
        dead_ends = list(never_returning(image, (range(one.address, one.address + one.size) for one in functions)))
        yield from name_functions(image, functions, {one.address for one in dead_ends})
        yield from dead_ends
