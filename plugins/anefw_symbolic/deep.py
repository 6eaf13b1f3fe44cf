"""What the analyzers that read instructions have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

from anefw import ARM64, Analyzer, CodeImage, Context, Function, Image, UsageError
from anefw.code import NoReturn

PATHS = """(SELECT image, min(last_path) AS path FROM images
    WHERE :file IS NULL OR instr(last_path, :file) GROUP BY image)"""
"""For a named query: each image with its path, narrowed by `:file`."""


@dataclass(frozen=True)
class DeepAnalyzer(Analyzer):
    background: bool = False
    """Also analyse the entries of a kernel collection that do not concern the ANE."""

    def accepts(self, image: Image) -> bool:
        return (
            isinstance(image, CodeImage) and image.architecture == ARM64 and (self.background or not image.background)
        )


def functions_of(image: CodeImage, context: Context) -> Sequence[Function]:
    """In address order. That none were looked for must not pass for there being none."""
    functions = sorted(context.findings(Function), key=lambda function: function.address)
    if not functions and image.background and any(section.executable and section.data for section in image.sections):
        raise UsageError("its functions are not known: add --option functions.background=true")
    return functions


def dead_ends_of(context: Context) -> frozenset[int]:
    """The addresses of the functions and imports that never return."""
    return frozenset(function.address for function in context.findings(NoReturn))
