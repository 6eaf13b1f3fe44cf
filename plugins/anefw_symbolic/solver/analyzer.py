"""The analyzer that finds what each command's message must hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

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

_COMMANDS_IN_A_PART = 8
"""At the least. A part finds the status by what its commands have in common, so it needs several."""


@dataclass(frozen=True)
class MessageAnalyzer(DeepAnalyzer):
    name = "messages"
    version = 4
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
            commands, count = [by_id[number] for number in sorted(by_id)], max(len(by_id) // _COMMANDS_IN_A_PART, 1)
            parts += [commands[first::count] for first in range(count)]
        return [part for part in parts if part]

    def analyze(self, image: CodeImage, context: Context) -> Iterable[Any]:
        from anefw_symbolic.solver.study import Study

        commands: Sequence[Command] = context.part
        results: list[Any] = []
        with _contained(results.append, commands[0], "the fields and conditions of its commands"):
            results.extend(Study(image, context, commands[0].dispatcher, self.steps(context)).of_commands(commands))
        return results

    def combine(self, image: CodeImage, results: Sequence[Any], context: Context) -> Iterator[Finding]:
        if not results:
            return
        from anefw_symbolic.solver.study import Draft, Study

        yield from (result for result in results if not isinstance(result, Draft))
        drafts = sorted((result for result in results if isinstance(result, Draft)), key=lambda draft: draft.command.id)
        for boot in context.findings(Boot):
            findings: list[Finding] = []
            if own := [draft for draft in drafts if draft.command.dispatcher == boot.dispatcher]:
                with _contained(findings.append, own[0].command, "the examples of its commands"):
                    findings.extend(Study(image, context, boot.dispatcher, self.steps(context)).plans(own))
            yield from findings


def _contained(report: Callable[[AnalysisGap], object], command: Command, lost: str) -> AbstractContextManager[None]:
    """In the command's dispatcher."""
    return contained(report, function=command.dispatcher_name, address=command.dispatcher, size=0, lost=lost)
