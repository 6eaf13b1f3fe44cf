"""The analyzer that lists an image's functions."""

from collections.abc import Iterable
from dataclasses import dataclass

from anefw import ARM64, Analyzer, CodeImage, Context, Finding, Function, Image
from anefw_symbolic.functions.findings import FunctionName


@dataclass(frozen=True)
class FunctionAnalyzer(Analyzer):
    name = "functions"
    version = 2
    produces = (Function, FunctionName)

    def accepts(self, image: Image) -> bool:
        return isinstance(image, CodeImage) and image.architecture == ARM64

    def analyze(self, image: CodeImage, context: Context) -> Iterable[Finding]:
        from anefw_symbolic.functions.finder import find_functions
        from anefw_symbolic.functions.names import name_functions

        return name_functions(image, list(find_functions(image)))
