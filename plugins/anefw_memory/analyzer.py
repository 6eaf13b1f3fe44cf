"""The `memory` analyzer."""

from collections.abc import Iterator
from dataclasses import dataclass

import anefw
from anefw import Analyzer, Context, Finding, Image, Lint, ProgramImage
from anefw.isa import Program
from anefw_memory.findings import AddressPage, BufferUsage, Dataflow, L2Occupancy, MemoryAccess, PageRun
from anefw_memory.pages import DEFAULT_PAGE_SIZE, check_page_size, group_by_page


@dataclass(frozen=True)
class MemoryAnalyzer(Analyzer):
    name = "memory"
    produces = (MemoryAccess, BufferUsage, PageRun, Dataflow, L2Occupancy, AddressPage, Lint)

    page_size: int = DEFAULT_PAGE_SIZE
    max_steps: int = 5_000_000

    def __post_init__(self) -> None:
        check_page_size(self.page_size)

    def accepts(self, image: Image) -> bool:
        return image.kind == "instructions" or (isinstance(image, ProgramImage) and image.stream is not None)

    def analyze(self, image: "ProgramImage | anefw.InstructionImage", context: Context) -> Iterator[Finding]:
        if isinstance(image, ProgramImage):
            yield from self.program_findings(image.program)
            return
        for page, count in group_by_page(image.addresses(), self.page_size).items():
            yield AddressPage(page=page, page_size=self.page_size, accesses=count)

    def program_findings(self, program: Program) -> Iterator[Finding]:
        from anefw_memory.survey import Survey  # It imports numpy.

        return Survey(program, self.page_size, self.max_steps).findings()
