"""Run the commands of one dispatcher. What fails in one of them is a gap there."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from anefw import (
    AnalysisGap,
    Boot,
    BootMemory,
    CodeImage,
    Command,
    CommandPlan,
    Context,
    Finding,
    MmioAccess,
    MmioCall,
)
from anefw_symbolic.deep import dead_ends_of
from anefw_symbolic.solver.describing import about, described, guarded
from anefw_symbolic.solver.examples import Example, example
from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.layout import FieldSpan
from anefw_symbolic.solver.ordering import Attempt, Ordering
from anefw_symbolic.solver.questions import forget_answers
from anefw_symbolic.solver.results import Status, find_status
from anefw_symbolic.solver.snapshot import Snapshot
from anefw_symbolic.solver.stepper import LiftedCode

_STEPS_TO_A_RETURN = 500
"""For the one path of each command that shows where the status lies. A command that needs more is left out."""


class Draft(NamedTuple):
    """A command's example, before it is known which others must come first."""

    command: Command
    status: Status | None
    example: Example
    handler_argument: int | None
    layout: Sequence[FieldSpan]
    """Its message's fields, if the first load of each does not show them."""
    clears_status: bool
    """Whether some path writes 0 there."""


class Retry(NamedTuple):
    draft: Draft
    attempt: Attempt


class Outcome(NamedTuple):
    """Of a retry."""

    command: Command
    attempt: Attempt
    example: Example | None
    gaps: tuple[AnalysisGap, ...]


class Study:
    def __init__(self, image: CodeImage, context: Context, dispatcher: int, max_steps: int) -> None:
        forget_answers()
        self._image = image
        self._max_steps = max_steps
        self._dead_ends = dead_ends_of(context)
        boot = next(boot for boot in context.findings(Boot) if boot.dispatcher == dispatcher)
        place = next(command.message_path for command in context.findings(Command) if command.dispatcher == dispatcher)
        self._snapshot = Snapshot(image, boot, context.findings(BootMemory), place.address if place else None)
        accesses = (*context.findings(MmioCall), *context.findings(MmioAccess))
        self._sites = {
            site.address: site for site in accesses if site.origin == "symbolic" and site.address is not None
        }

    @cached_property
    def _code(self) -> LiftedCode:
        return LiftedCode(self._image, self._dead_ends)

    def of_commands(self, commands: Sequence[Command]) -> list[Finding | Draft]:
        begun: dict[int, Explorer] = {}
        status = self._status(commands, begun)
        results = list(self._studied(commands, status, begun))
        if status and not any(isinstance(result, Draft) and result.clears_status for result in results):
            # Nothing shows that it tells success from failure. SCMI's handlers all write the size of their reply.
            return list(self._studied(commands, None, {}))
        return results

    def _studied(
        self, commands: Sequence[Command], status: Status | None, begun: dict[int, Explorer]
    ) -> Iterator[Finding | Draft]:
        for command in commands:
            results: list[Finding | Draft] = []
            with guarded(results.append, command, "fields, conditions and example"):
                run = begun.pop(command.id, None)
                if run is None or not run.adopt(status):
                    run = self._explorer(command, self._snapshot, status)
                run = self._finished(run)
                results += described(run)
                with guarded(results.append, command, "example"):
                    clears = any(status in path.replies for path in run.accepted)
                    draft = Draft(command, status, example(run), run.handler_argument, run.memory.division, clears)
                    results.append(draft)
            yield from results

    def retried(self, retries: Sequence[Retry]) -> Iterator[Outcome]:
        for draft, attempt in retries:
            gaps: list[AnalysisGap] = []
            found = None
            with guarded(gaps.append, draft.command, "place in the order"):
                snapshot = self._snapshot.after(dict(attempt.effects))
                found = example(self._finished(self._explorer(draft.command, snapshot, draft.status, draft.layout)))
            yield Outcome(draft.command, attempt, found, tuple(gaps))

    def retries(self, drafts: Sequence[Draft], outcomes: Sequence[Outcome]) -> list[Retry]:
        """Those that the order of the commands depends on next."""
        ordering = self._ordering(drafts, outcomes)
        ordering.ordered()
        return [Retry(draft, attempt) for draft in drafts if (attempt := ordering.lacking.get(draft.command.id))]

    def plans(self, drafts: Sequence[Draft], outcomes: Sequence[Outcome]) -> Iterator[Finding]:
        by_id = {draft.command.id: draft for draft in drafts}
        examples = self._ordering(drafts, outcomes).ordered()
        yield from dict.fromkeys(gap for outcome in outcomes for gap in outcome.gaps)
        for command, status, _, handler_argument, *_ in drafts:
            chosen = examples[command.id]
            yield CommandPlan(
                **about(command),
                message=chosen.message,
                length=chosen.length % (1 << 63),
                length_register=chosen.length_register,
                settings=tuple(map(str, chosen.settings)),
                setting_values=chosen.settings,
                after=tuple(by_id[number].command.name or f"{number:#x}" for number in chosen.after),
                status_offset=status[0] if status else None,
                status_width=status[1] if status else None,
                solved=chosen.is_solved,
                handler_argument=handler_argument,
            )

    def _ordering(self, drafts: Sequence[Draft], outcomes: Sequence[Outcome]) -> Ordering:
        examples = {draft.command.id: draft.example for draft in drafts}
        return Ordering(examples, self._snapshot, {outcome.attempt: outcome.example for outcome in outcomes})

    def _status(self, commands: Sequence[Command], begun: dict[int, Explorer]) -> Status | None:
        """Where it lies is told by what they all write. The searches that this begins are entered by id."""

        def replies() -> Iterator[frozenset[Status]]:
            for command in (command for command in commands if command.message_path):
                found = None
                # A failure here comes again in the command's own run, and is reported then.
                with guarded(lambda _: None, command, "status"):
                    run = self._explorer(command, self._snapshot)
                    found = run.first_replies(_STEPS_TO_A_RETURN)
                    begun[command.id] = run
                if found is not None:
                    yield found

        return find_status(replies(), commands[0].id_offset)

    def _finished(self, run: Explorer) -> Explorer:
        """Each field must be one unknown, to have a range and a name. If one is not, that takes another search."""
        run.finish()
        layout = run.memory.message_loads.layout()
        first_loads = {(u.places[0], u.width) for u in run.unknowns.by_name.values() if u.kind == "field"}
        if not first_loads.issuperset(layout):
            run = self._explorer(run.command, run.snapshot, run.status, layout)
            run.finish()
        run.check_length()
        return run

    def _explorer(
        self, command: Command, snapshot: Snapshot, status: Status | None = None, layout: Sequence[FieldSpan] = ()
    ) -> Explorer:
        run = Explorer(self._code, snapshot, command, self._sites, self._max_steps)
        run.adopt(status)
        run.memory.divide_message(layout)
        return run
