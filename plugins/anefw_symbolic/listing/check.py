"""Hold the calls in the C against those in the instructions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anefw_symbolic.index.values import IMAGE, NUMBER, STACK
from anefw_symbolic.listing.recovery.plan import Plan
from anefw_symbolic.listing.recovery.routine import Step
from anefw_symbolic.listing.source.names import function_name
from anefw_symbolic.listing.source.statements import CLine
from anefw_symbolic.listing.source.tree import Node

_CONSTANTS = {NUMBER: "number", IMAGE: "number", STACK: "stack"}


class CallMismatch(NamedTuple):
    text: str
    line: CLine | None = None
    """None for what the C lacks."""


def differences(plan: Plan, lines: Sequence[CLine]) -> Iterator[CallMismatch]:
    routine = plan.routine
    shown = defaultdict(list)
    for line in lines:
        for node in line.calls:
            shown[routine.steps[node.value]].append((line, node))
    for step in plan.calls:
        callee = routine.callee(step)
        name = "through a pointer" if callee is None else f"to {function_name(routine.program, callee)}"
        call = f"the call {name} at {step.place.site:#x}"
        if not shown[step]:
            yield CallMismatch(f"{call} is missing")
        for line, node in shown[step]:
            faults = [f"is shown {len(shown[step])} times"] if len(shown[step]) > 1 else _faults(plan, step, node)
            yield from (CallMismatch(f"{call} {fault}", line) for fault in faults)


def _faults(plan: Plan, step: Step, node: Node) -> Iterator[str]:
    if node.site != step.place.site:
        yield "stands in place of another"
    planned = plan.calls[step]
    arguments = node.args[1:] if plan.routine.callee(step) is None else node.args
    if len(arguments) != (count := len(planned.registers) + len(planned.stack)):
        yield f"has {count} arguments"
        return
    for position, (register, argument) in enumerate(zip(planned.registers, arguments, strict=False), start=1):
        value = step.known.get(register.number)
        if (
            value
            and argument.op == _CONSTANTS.get(value.base)
            and (argument.value - value.offset) % (1 << register.bits)
        ):
            yield f"has {value.offset:#x} as argument {position}"
