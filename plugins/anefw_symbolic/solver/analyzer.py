"""The analyzer that finds what each command's message must hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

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
    Image,
    MmioAccess,
    MmioCall,
)
from anefw.code import NoReturn, contained
from anefw_symbolic.deep import DeepAnalyzer

if TYPE_CHECKING:
    from anefw_symbolic.solver.study import Draft, Outcome, Study

T = TypeVar("T")

_RETRIES_IN_A_PART = 2
"""At the least. One alone takes little longer than starting a job."""
_COMMANDS_IN_A_PART = 8
"""At the least. A part finds the status by what its commands have in common, so it needs several."""


@dataclass(frozen=True)
class MessageAnalyzer(DeepAnalyzer):
    name = "messages"
    version = 5
    requires = (Command, MmioAccess, MmioCall, Boot, BootMemory, NoReturn)
    produces = (CommandField, CommandCondition, CommandFlow, CommandPlan, AnalysisGap)

    max_steps: int = 2000
    """The work for one command, over all paths. A step is about one block of code."""
    max_image_steps: int = 100_000
    """Those for all commands together. Where there are many, each gets an equal share."""

    def steps(self, context: Context) -> int:
        """For each command of this image."""
        return min(self.max_steps, self.max_image_steps // max(len(context.findings(Command)), 1))

    def split_with(self, image: Image, context: Context) -> Sequence[Sequence[Command]]:
        parts = []
        for boot in context.findings(Boot):
            by_id = {c.id: c for c in context.findings(Command) if c.dispatcher == boot.dispatcher}
            parts += _dealt([by_id[number] for number in sorted(by_id)], _COMMANDS_IN_A_PART)
        return parts

    def analyze(self, image: CodeImage, context: Context) -> Iterable[Any]:
        """A part is some commands of one dispatcher, or some retries of them."""
        part = context.part
        results: list[Any] = []
        if isinstance(part[0], Command):
            with _contained(results.append, part[0], "the fields and conditions of its commands"):
                results.extend(self._study(image, context, part[0]).of_commands(part))
        else:
            results.extend(self._study(image, context, part[0].draft.command).retried(part))
        return results

    def split_again(self, image: CodeImage, results: Sequence[Any], context: Context) -> Sequence[Any]:
        parts = []
        for drafts, outcomes in _by_dispatcher(results, context):
            # A failure here comes again in `combine`, and is reported then.
            with _contained(lambda _: None, drafts[0].command, "the order of its commands"):
                parts += _dealt(
                    self._study(image, context, drafts[0].command).retries(drafts, outcomes), _RETRIES_IN_A_PART
                )
        return parts

    def combine(self, image: CodeImage, results: Sequence[Any], context: Context) -> Iterable[Finding]:
        findings = [result for result in results if isinstance(result, Finding)]
        for drafts, outcomes in _by_dispatcher(results, context):
            with _contained(findings.append, drafts[0].command, "the examples of its commands"):
                findings.extend(self._study(image, context, drafts[0].command).plans(drafts, outcomes))
        return findings

    def _study(self, image: CodeImage, context: Context, command: Command) -> Study:
        """Of the command's dispatcher. It imports angr, which an image without commands is spared."""
        from anefw_symbolic.solver.study import Study

        return Study(image, context, command.dispatcher, self.steps(context))


def _dealt(items: Sequence[T], fewest: int) -> list[Sequence[T]]:
    """In turn, to as many parts as can have the `fewest`. Neighbours tend to cost alike."""
    count = max(len(items) // fewest, 1) if items else 0
    return [items[first::count] for first in range(count)]


def _by_dispatcher(results: Sequence[Any], context: Context) -> Iterator[tuple[list[Draft], list[Outcome]]]:
    """For each that has drafts."""
    if not results:
        return
    from anefw_symbolic.solver.study import Draft, Outcome

    drafts = sorted((result for result in results if isinstance(result, Draft)), key=lambda draft: draft.command.id)
    outcomes = [result for result in results if isinstance(result, Outcome)]
    for boot in context.findings(Boot):
        if own := [draft for draft in drafts if draft.command.dispatcher == boot.dispatcher]:
            yield own, [outcome for outcome in outcomes if outcome.command.dispatcher == boot.dispatcher]


def _contained(report: Callable[[AnalysisGap], object], command: Command, lost: str) -> AbstractContextManager[None]:
    """In the command's dispatcher."""
    return contained(report, function=command.dispatcher_name, address=command.dispatcher, size=0, lost=lost)
