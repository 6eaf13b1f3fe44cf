"""The analyzer that lists an image's functions."""

from collections.abc import Iterable
from dataclasses import dataclass

from anefw import CodeImage, Context, Finding, Function
from anefw_symbolic.deep import DeepAnalyzer
from anefw_symbolic.functions.findings import FunctionName


@dataclass(frozen=True)
class FunctionAnalyzer(DeepAnalyzer):
    name = "functions"
    version = 4
    produces = (Function, FunctionName)

    def analyze(self, image: CodeImage, context: Context) -> Iterable[Finding]:
        from anefw_symbolic.functions.finder import find_functions
        from anefw_symbolic.functions.names import name_functions

        return name_functions(image, find_functions(image))
