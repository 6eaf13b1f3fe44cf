"""Account for every byte of an image's executable sections."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from anefw import AnalysisGap, CodeImage, Finding, Function, Section
from anefw.arm64 import NOP, Flow, Instruction
from anefw_symbolic.instructions import read_code, runs_as_code
from anefw_symbolic.linux import replacement_addresses
from anefw_symbolic.mmio.findings import CodeCoverage


def coverage(image: CodeImage, functions: Sequence[Function], gaps: Sequence[AnalysisGap]) -> Iterator[Finding]:
    """The shares of each section, and a gap for each stretch of code that lies in no function."""
    replacements = replacement_addresses(image)
    for section in image.sections:
        if not section.executable or not section.data:
            continue
        sizes: Counter[str] = Counter()
        address = section.address
        for kind, words in groupby(_kinds(image, section, functions, replacements)):
            size = 4 * len(list(words))
            if kind == "unowned":
                detail = "it can run, but no function was found to hold it"
                yield AnalysisGap(
                    function=section.name,
                    address=address,
                    size=size,
                    cause="unowned",
                    detail=detail,
                )
            sizes[kind] += size
            address += size
        in_gaps = min(sum(gap.size for gap in gaps if section.address <= gap.address < section.end), sizes["function"])
        yield CodeCoverage(
            evidence="inferred",
            section=section.name,
            analysed=sizes["function"] - in_gaps,
            data=sizes["data"] + len(section.data) % 4,
            padding=sizes["padding"],
            gaps=in_gaps + sizes["unowned"],
        )


def _unclaimed_kind(instruction: Instruction, is_code: bool) -> str:
    """What a word is if no function claims it."""
    if instruction.word in (0, NOP) or instruction.flow is Flow.TRAP:
        return "padding"
    return "unowned" if is_code else "data"


def _kinds(image: CodeImage, section: Section, functions: Sequence[Function], replacements: set[int]) -> list[str]:
    code = read_code(image, section.address, len(section.data))
    is_code = runs_as_code(image, section.address, code)
    kinds = [_unclaimed_kind(word, bool(runs)) for word, runs in zip(code, is_code, strict=False)]

    def mark(start: int, end: int, kind: str) -> None:
        first, last = (min(max(address - section.address, 0) // 4, len(kinds)) for address in (start, end))
        kinds[first:last] = [kind] * (last - first)

    own = [function for function in functions if function.section == section.name]
    for function in own:
        mark(function.address, function.address + function.size, "function")
    for index, instruction in enumerate(code):
        if kinds[index] == "function" and (pool := instruction.literal(section.address + 4 * index)):
            mark(pool.start, pool.stop, "data")
    for address in replacements:
        mark(address, address + 4, "data")
    return kinds
