"""An anefw plugin: the compiler's cycle estimate for each task, from its header."""

from collections.abc import Iterator
from dataclasses import dataclass

from anefw import Analyzer, Context, Finding, Image, ProgramImage, hookimpl


@dataclass(frozen=True, kw_only=True)
class TaskCycles(Finding):
    view = "task_cycles"
    subject = "task {task}"
    summary = "the compiler expects {cycles} cycles"

    task: int
    cycles: int


class CyclesAnalyzer(Analyzer):
    name = "cycles"
    produces = (TaskCycles,)

    def accepts(self, image: Image) -> bool:
        return isinstance(image, ProgramImage) and image.stream is not None

    def analyze(self, image: ProgramImage, context: Context) -> Iterator[TaskCycles]:
        header = image.program.spec.header.values()
        for field in (field for word in header for field in word.fields if field.name == "cycles"):
            for number, task in enumerate(image.program.tasks):
                cycles = (task.header[field.address // 4] & field.mask) >> field.lsb
                yield TaskCycles(task=number, cycles=cycles, evidence=field.evidence)


@hookimpl
def anefw_analyzers() -> list[Analyzer]:
    return [CyclesAnalyzer()]
