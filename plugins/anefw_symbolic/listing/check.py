"""Hold the calls in the C against those in the instructions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from angr.analyses.decompiler.structured_codegen import c

from anefw_symbolic.index.values import IMAGE, NUMBER
from anefw_symbolic.listing.lifting.graph import Lifted
from anefw_symbolic.listing.recovery.routine import Step
from anefw_symbolic.listing.rendering import CLine, function_name

_GOTO = re.compile(r"^\s*goto (label_\w+);")


class Difference(NamedTuple):
    text: str
    line: CLine | None = None
    """None for what the C lacks."""


def differences(lifted: Lifted, lines: Sequence[CLine]) -> Iterator[Difference]:
    routine = lifted.plan.routine
    shown = defaultdict(list)
    for line in lines:
        for step, node in line.calls:
            shown[step].append((line, node))
    for step in lifted.plan.calls:
        callee = routine.callee(step)
        name = "through a pointer" if callee is None else f"to {function_name(routine.program, callee)}"
        call = f"the call {name} at {step.place.site:#x}"
        if step not in shown:
            yield Difference(f"{call} is missing")
        for line, node in shown[step]:
            if len(shown[step]) > 1:
                yield Difference(f"{call} is shown {len(shown[step])} times", line)
            yield from (Difference(f"{call} {fault}", line) for fault in _faults(lifted, step, node))
    labels = {line.text.strip().partition(":")[0] for line in lines}
    for line in lines:
        if (goto := _GOTO.match(line.text)) and goto[1] not in labels:
            yield Difference(f"{goto[1]} is missing", line)


def _faults(lifted: Lifted, step: Step, node: Any) -> Iterator[str]:
    other = lifted.step_at.get(node.tags.get("ins_addr"))
    if other is not step and other in lifted.plan.calls:
        yield f"stands in place of the one at {other.place.site:#x}"
    planned = lifted.plan.calls[step]
    if len(node.args) != (count := len(planned.registers) + len(planned.stack)):
        yield f"has {count} arguments"
        return
    for position, (register, argument) in enumerate(zip(planned.registers, node.args, strict=False), start=1):
        value = step.known.get(register.number)
        while isinstance(argument, c.CTypeCast):
            argument = argument.expr
        if value and value.base in (NUMBER, IMAGE) and isinstance(argument, c.CConstant):
            if (argument.value - value.offset) % (1 << register.bits):
                yield f"has {value.offset:#x} as argument {position}"
