"""The cost model as an analyzer."""

from dataclasses import dataclass
from pathlib import Path

from anefw import Analyzer, Context, Finding, Image, ProgramImage, Query, isa
from anefw.spec import Specs
from anefw_perf.findings import Advice, ProgramCost, TaskCost
from anefw_perf.systems import find_system


@dataclass(frozen=True)
class CostAnalyzer(Analyzer):
    name = "cost"
    version = 4
    produces = (TaskCost, ProgramCost, Advice)
    queries = (
        Query(
            "costs",
            "What does each program cost, and what bounds it?",
            """SELECT min(last_path) AS path, chip, tasks, macs, bytes_moved, padding_bytes, time_us, bound, system
            FROM program_costs JOIN images USING (image) GROUP BY image ORDER BY time_us DESC, path""",
        ),
    )

    chip: str = ""
    """By default, the first chip of each program's generation that has figures."""
    system: str = ""
    """`linux` or `macos`. By default, the one that the chip's own figures are for."""

    def spec_files(self, specs: Specs) -> list[Path]:
        return specs.performance_files

    def accepts(self, image: Image) -> bool:
        return isinstance(image, ProgramImage) and image.stream is not None

    def analyze(self, image: ProgramImage, context: Context) -> list[Finding]:
        tasks, total, advice = self.costs(image.program, context.specs)
        return [*tasks, total, *advice]

    def costs(self, program: isa.Program, specs: Specs) -> tuple[list[TaskCost], ProgramCost, list[Advice]]:
        from anefw_perf.advice import advise
        from anefw_perf.chips import find_chip
        from anefw_perf.cost import CostModel

        chip, _ = find_chip(self.chip or program.spec.generation, specs)
        model = CostModel(chip.under(find_system(self.system) if self.system else None))
        tasks = [model.task(operation) for operation in program.operations]
        total = model.program(tasks)
        return tasks, total, list(advise(model, program.operations, tasks, total))
