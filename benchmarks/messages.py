"""How long the solver takes for a command, and how many examples complete: `python benchmarks/messages.py FILE...`."""

import statistics
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from common import report

import anefw
from anefw import Boot, BootMemory, CodeImage, Command, CommandCondition, CommandPlan
from anefw_emulate.firmware.analyzer import ExampleAnalyzer
from anefw_symbolic.solver.analyzer import MessageAnalyzer
from anefw_symbolic.solver.study import Draft, Study

MEDIAN_SECONDS = 2
SAMPLE = Path(__file__).parents[1] / "corpus/firmware/toy1_ane_fw_O2.im4p"


def measure(path: Path) -> bool:
    solver, examples = MessageAnalyzer(), ExampleAnalyzer()
    image = next(image for _, image in anefw.load_all([path]) if isinstance(image, CodeImage))
    kinds = {*solver.requires, *examples.requires, Boot, BootMemory, Command} - {CommandPlan, CommandCondition}
    context = anefw.context_for(path, image, kinds, jobs=1)
    results, seconds = [], []
    for part in solver.split_with(image, context):
        started = time.process_time()
        for result in Study(image, context, part[0].dispatcher, solver.steps(context)).of_commands(part):
            results.append(result)
            if isinstance(result, Draft):
                seconds.append(time.process_time() - started)
                started = time.process_time()
    found = list(solver.combine(image, results, context))
    required = {kind: [one for one in found if type(one) is kind] for kind in map(type, found)}
    tried = examples.analyze(image, replace(context, required={**context.required, **required}))
    outcomes = Counter((f"{one.dispatcher:#x}", one.outcome) for one in tried if isinstance(one, anefw.CommandExample))
    print(
        f"{path.name}: " + ", ".join(f"{count} {outcome} in {at}" for (at, outcome), count in sorted(outcomes.items()))
    )
    median = statistics.median(seconds)
    return report("  median CPU time of a command", f"{median:.2f} s", f"< {MEDIAN_SECONDS} s", median < MEDIAN_SECONDS)


if __name__ == "__main__":
    met = [measure(path) for path in [*map(Path, sys.argv[1:])] or [SAMPLE]]
    sys.exit(not all(met))
