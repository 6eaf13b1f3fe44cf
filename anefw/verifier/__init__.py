"""Say whether a program would run on a chip, without running it.

The emulator finishes each task before the next, and reads all of a task's input before it writes. A chip does neither.
The spec's rules say what fails there; this package follows the program's bytes, and holds each task against them.
"""

from collections.abc import Iterator

from anefw.isa.accounting import auditor_for
from anefw.isa.program import Program
from anefw.model.findings import Lint
from anefw.spec.model import Rule
from anefw.verifier.bindings import binding_lints
from anefw.verifier.checks import CHECKS
from anefw.verifier.history import Step, follow


def verify(program: Program) -> list[Lint]:
    """What is wrong or doubtful in a program, in the order of its tasks."""
    steps = follow(program)
    found = list(binding_lints(program, steps))
    # The lifter has tried the rules for hangs already, so only the tasks that met one are tried again.
    hanging = [step for step in steps if any(doubt.effect == "hangs" for doubt in step.operation.doubts)]
    for rule in program.spec.rules:
        if rule.effect == "hangs":
            found += _breaches(program, rule, hanging)
    for rule in program.spec.hazards:
        found += _breaches(program, rule, steps)
    return [lint for _, lint in sorted(found, key=lambda pair: pair[0])]


def _breaches(program: Program, rule: Rule, steps: list[Step]) -> Iterator[tuple[int, Lint]]:
    auditor = auditor_for(program.spec)
    suspects = CHECKS[rule.check](program, rule, steps) if rule.check else ((step, "") for step in steps)
    for step, finding in suspects:
        if (setting := auditor.setting_that_meets(rule, step.task)) is not None:
            effect = "hangs the chip" if rule.effect == "hangs" else "may fail on the chip"
            sentences = (finding or f"{setting} {effect}", rule.doc, f"Source ({rule.evidence}): {rule.source}")
            message = ". ".join(filter(None, sentences))
            yield (
                step.number,
                Lint(rule=rule.name, location=f"task {step.number}", message=message, evidence=rule.evidence),
            )
