"""The analyzer that lists an image's functions."""

from collections.abc import Iterable
from dataclasses import dataclass

from anefw import ARM64, Analyzer, CodeImage, Context, Function, Image
from anefw_symbolic.functions.finder import find_functions


@dataclass(frozen=True)
class FunctionAnalyzer(Analyzer):
    name = "functions"
    produces = (Function,)

    def accepts(self, image: Image) -> bool:
        return isinstance(image, CodeImage) and image.architecture == ARM64

    def analyze(self, image: CodeImage, context: Context) -> Iterable[Function]:
        return find_functions(image)
