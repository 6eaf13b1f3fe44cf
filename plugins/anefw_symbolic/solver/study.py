"""Turn the runs of a dispatcher's commands into findings, and put the commands in an order that works."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from anefw import (
    AnalysisGap,
    Boot,
    BootMemory,
    CodeImage,
    Command,
    CommandCondition,
    CommandField,
    CommandFlow,
    CommandPlan,
    Context,
    Finding,
    MmioAccess,
    MmioCall,
)
from anefw_symbolic.solver.conditions import Condition, conditions
from anefw_symbolic.solver.examples import Example, example
from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.fields import fields, name_fields
from anefw_symbolic.solver.flows import flows
from anefw_symbolic.solver.formulas import TooHard, at_most, forget_answers
from anefw_symbolic.solver.paths import UNFINISHED
from anefw_symbolic.solver.results import Status, find_status
from anefw_symbolic.solver.snapshot import Snapshot
from anefw_symbolic.solver.stepper import Code
from anefw_symbolic.solver.wording import worded

_MOST_TRIES = 8
"""How many other commands are tried before one that needs another state."""
_MOST_QUERIES = 2000
"""For each stage of describing a command's paths. A query takes about 3 ms, and PSCI's commands need up to 1,000."""


class Draft(NamedTuple):
    """A command's example, before it is known which others must come first."""

    command: Command
    status: Status | None
    example: Example
    handler_argument: int | None


class Study:
    def __init__(self, image: CodeImage, context: Context, max_steps: int) -> None:
        self._image, self._max_steps = image, max_steps
        memory = context.findings(BootMemory)
        self._snapshots = {boot.dispatcher: Snapshot(image, boot, memory) for boot in context.findings(Boot)}
        accesses = (*context.findings(MmioCall), *context.findings(MmioAccess))
        self._sites = {
            site.address: site for site in accesses if site.origin == "symbolic" and site.address is not None
        }

    @cached_property
    def _code(self) -> Code:
        return Code(self._image)

    def of_commands(self, commands: Sequence[Command]) -> Iterator[Finding | Draft]:
        """They share a dispatcher. Where the status lies is told by what they all write."""
        searches = (
            self._explorer(command, None, {}).search(self._max_steps) for command in commands if command.message
        )
        firsts = [next((path for path in paths if path.result is not None), None) for paths in searches]
        status = find_status([path for path in firsts if path])
        for command in commands:
            run = self._run(command, status, {})
            try:
                yield from _findings(run)
            except TooHard:
                yield _gap(command, "budget", "the solver gave up")
            yield Draft(command, status, example(run), run.handler_argument)

    def plans(self, drafts: Sequence[Draft]) -> Iterator[CommandPlan]:
        """The drafts share a dispatcher. A command that becomes ready may be what another waits for."""
        examples, tried = {draft.command.id: draft.example for draft in drafts}, set[tuple[int, int]]()
        has_changed = True
        while has_changed:
            has_changed = False
            for draft in drafts:
                if better := self._after_another(draft, examples, tried):
                    examples[draft.command.id], has_changed = better, True
        labels = {draft.command.id: draft.command.name or f"{draft.command.id:#x}" for draft in drafts}
        for command, status, _, handler_argument in drafts:
            chosen = examples[command.id]
            yield CommandPlan(
                **_about(command),
                message=chosen.message,
                length=chosen.length % (1 << 63),
                length_register=chosen.length_register,
                settings=tuple(map(str, chosen.settings)),
                setting_values=chosen.settings,
                after=tuple(labels[number] for number in chosen.after),
                status_offset=status[0] if status else None,
                status_width=status[1] if status else None,
                solved=chosen.is_solved,
                handler_argument=handler_argument,
            )

    def _after_another(self, draft: Draft, examples: dict[int, Example], tried: set[tuple[int, int]]) -> Example | None:
        """Its example after one more command that writes what it tests, if that leaves fewer obstacles."""
        own, number = examples[draft.command.id], draft.command.id
        for other, first in sorted(examples.items()):
            is_useful = own.obstacles and first.is_solved and not first.obstacles and own.wanted & first.effects.keys()
            if not is_useful or (number, other) in tried or sum(n == number for n, _ in tried) >= _MOST_TRIES:
                continue
            tried.add((number, other))
            order = tuple(dict.fromkeys((*own.after, *first.after, other)))
            effects = {at: byte for earlier in order for at, byte in examples[earlier].effects.items()}
            then = example(self._run(draft.command, draft.status, effects))
            if then.is_solved and then.obstacles < own.obstacles:
                return replace(then, after=order, effects=effects | then.effects)
        return None

    def _run(self, command: Command, status: Status | None, effects: dict[int, int]) -> Explorer:
        forget_answers()
        run = self._explorer(command, status, effects)
        list(run.search(self._max_steps))
        layout = run.memory.message_loads.layout()
        first_loads = {(u.places[0], u.width) for u in run.unknowns.by_name.values() if u.kind == "field"}
        if not first_loads.issuperset(layout):  # Each field must be one unknown, to have a range and a name.
            run = self._explorer(command, status, effects)
            run.memory.divide_message(layout)
            list(run.search(self._max_steps))
        return run

    def _explorer(self, command: Command, status: Status | None, effects: dict[int, int]) -> Explorer:
        return Explorer(self._code, self._snapshots[command.dispatcher].after(effects), command, self._sites, status)


def _about(command: Command) -> dict[str, Any]:
    return {"evidence": "inferred", "dispatcher": command.dispatcher, "id": command.id, "command": command.name}


def _findings(run: Explorer) -> Iterator[Finding]:
    about, by_text = _about(run.command), dict[str, Condition]()
    with at_most(_MOST_QUERIES):
        found = list(conditions(run))
    names = name_fields(run, found)
    texts = {name: unknown.text for name, unknown in run.unknowns.by_name.items()} | names
    with at_most(_MOST_QUERIES):
        for condition in found:
            by_text.setdefault(worded(condition.alternatives, run.unknowns.symbols, texts), condition)
    for text, condition in by_text.items():
        yield CommandCondition(
            **about,
            condition=text,
            on_failure="error" if condition.is_error else "assertion" if condition.message else "panic",
            message=condition.message,
            result=condition.result,
            address=condition.address,
        )
    with at_most(_MOST_QUERIES):
        layout = fields(run, names)
    yield from (CommandField(**about, **field._asdict()) for field in layout)
    for flow in flows(run, layout):
        place = {name: getattr(flow, name) for name in ("offset", "base", "register_offset", "address")}
        yield CommandFlow(**about, **place, **flow.moved._asdict())
    unfinished = {path.ending: path for path in run.paths if path.ending in UNFINISHED and not path.detour}
    for path in unfinished.values():
        yield _gap(run.command, "budget" if path.ending == "budget" else "jump", path.detail)


def _gap(command: Command, cause: Literal["budget", "jump"], detail: str) -> AnalysisGap:
    return AnalysisGap(
        evidence="observed",
        function=command.dispatcher_name,
        address=command.arm,
        size=0,
        cause=cause,
        detail=f"command {command.id:#x}: {detail}, so fields and conditions may be missing",
    )
