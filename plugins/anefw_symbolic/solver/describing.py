"""Turn the paths of one command into its fields, conditions and flows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Literal

from anefw import AnalysisGap, Command, CommandCondition, CommandField, CommandFlow, Finding
from anefw.code import contained
from anefw_symbolic.solver.arrays import Array, arrays
from anefw_symbolic.solver.conditions import MessageCondition, conditions
from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.fields import MessageField, fields, folded
from anefw_symbolic.solver.flows import flows
from anefw_symbolic.solver.formulas import TooHard
from anefw_symbolic.solver.names import asserted_names, texts
from anefw_symbolic.solver.paths import UNFINISHED
from anefw_symbolic.solver.questions import at_most
from anefw_symbolic.solver.wording import formula_of, simplest, worded

_STEPS_IN_A_STAGE = 4000
"""The solver's work for each stage of describing a command."""


def about(command: Command) -> dict[str, Any]:
    return {"evidence": "inferred", "dispatcher": command.dispatcher, "id": command.id, "command": command.name}


@contextmanager
def guarded(report: Callable[[AnalysisGap], object], command: Command, what: str) -> Iterator[None]:
    """If the block fails or the solver gives up, only `what` of this command is lost."""
    lost = f"command {command.id:#x}: its {what}"
    with contained(report, function=command.dispatcher_name, address=command.arm, size=0, lost=lost):
        try:
            yield
        except TooHard:
            report(_gap(command, "budget", f"the solver gave up, so its {what} may be missing"))


def described(run: Explorer) -> list[Finding]:
    findings: list[Finding] = []

    @contextmanager
    def stage(what: str) -> Iterator[None]:
        with guarded(findings.append, run.command, what), at_most(_STEPS_IN_A_STAGE):
            yield

    found_conditions: list[MessageCondition] = []
    found_arrays: list[Array] = []
    found_fields: list[MessageField] = []
    with stage("conditions"):
        found_conditions.extend(conditions(run))
    with stage("arrays"):
        found_arrays = arrays(run)
    names = asserted_names(run, found_conditions)
    with stage("fields"):
        found_fields = fields(run, names)
    rows = folded(found_fields, found_arrays)
    with stage("conditions"):
        findings.extend(_conditions(run, found_conditions, _with_elements(run, names, found_arrays, rows)))
    findings += [CommandField(**about(run.command), **asdict(field)) for field in rows]
    with stage("flows"):
        findings.extend(_flows(run, found_fields, found_arrays))
    unfinished = {path.ending: path for path in run.paths if path.ending in UNFINISHED and not path.detour}
    for path in unfinished.values():
        cause: Literal["budget", "jump"] = "budget" if path.ending == "budget" else "jump"
        findings.append(_gap(run.command, cause, f"{path.detail}, so fields and conditions may be missing"))
    return findings


def _with_elements(
    run: Explorer, names: Mapping[str, str], found: Sequence[Array], rows: Sequence[MessageField]
) -> dict[str, str]:
    """An element is called by the field of the first record, and its index: `field_64[1]`."""
    row_names = {(row.offset, row.width): row.name or f"field_{row.offset:x}" for row in rows}
    elements = {}
    for array in found:
        for span, first in array.firsts.items():
            if first in row_names:
                index = (span.offset - first.offset) // array.stride
                elements[run.unknowns.field(*span).name] = f"{row_names[first]}[{index}]"
    return {**names, **elements}


def _conditions(
    run: Explorer, found: Sequence[MessageCondition], names: Mapping[str, str]
) -> Iterator[CommandCondition]:
    printed = texts(run, names)
    portable = texts(run, names, is_portable=True)
    seen = set()
    for condition in found:
        form = (
            formula_of(condition.tally) if condition.tally else simplest(condition.alternatives, run.unknowns.symbols)
        )
        text = worded(form, printed)
        if text not in seen:
            seen.add(text)
            yield CommandCondition(
                **about(run.command),
                condition=text,
                portable_condition=worded(form, portable),
                on_failure="error" if condition.is_error else "assertion" if condition.message else "panic",
                message=condition.message,
                result=condition.result,
                address=condition.address,
            )


def _flows(run: Explorer, layout: list[MessageField], found: Sequence[Array]) -> Iterator[CommandFlow]:
    firsts = {span.offset: first.offset for array in found for span, first in array.firsts.items()}
    for flow in sorted({flow._replace(offset=firsts.get(flow.offset, flow.offset)) for flow in flows(run, layout)}):
        yield CommandFlow(
            **about(run.command),
            **flow.moved._asdict(),
            offset=flow.offset,
            base=flow.base,
            register_offset=flow.register_offset,
            address=flow.address,
        )


def _gap(command: Command, cause: Literal["budget", "jump"], detail: str) -> AnalysisGap:
    return AnalysisGap(
        function=command.dispatcher_name,
        address=command.arm,
        size=0,
        cause=cause,
        detail=f"command {command.id:#x}: {detail}",
    )
