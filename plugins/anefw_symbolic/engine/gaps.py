"""Report what a trace leaves out."""

from collections.abc import Iterator

from anefw import AnalysisGap, CodeImage, Function
from anefw_symbolic.engine.trace import Trace


def gaps(image: CodeImage, function: Function, trace: Trace) -> Iterator[AnalysisGap]:
    if not trace.complete:
        yield AnalysisGap(
            function=function.name,
            address=function.address,
            size=function.size,
            cause="budget",
            detail=f"the steps ran out, so none of its {function.size // 4} instructions is analysed",
        )
    for address in sorted(set(trace.undecodable)):
        yield AnalysisGap(
            function=function.name,
            address=address,
            cause="undecodable",
            detail=f"the word {image.read_integer(address, 4):#010x} was stepped over",
        )
    for address in sorted(trace.unresolved):
        yield AnalysisGap(
            function=function.name,
            address=address,
            cause="jump",
            detail="its destinations are not known, so the code that nothing else reaches is taken for them",
        )
