"""What must hold for a command to be accepted.

A branch is a condition if every path from one of its sides is rejected, and not every path from another. If it is
only met after an earlier choice, that choice is part of it:

    if (length != 40) assert(length == 16);        gives        length == 16 || length == 40
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.formulas import Formula, claripy
from anefw_symbolic.solver.paths import REJECTED, Decision, HandlerPath
from anefw_symbolic.solver.questions import can_hold, only_value

_SOURCE_FILE = re.compile(r"\.(c|cc|cpp|h|hpp)$")
_OPERATOR = re.compile(r"[=!<>&|]")


class MessageCondition(NamedTuple):
    alternatives: tuple[Formula, ...]
    """One of them must hold. The last is the branch's own."""
    is_error: bool
    message: str | None
    result: int | None
    address: int | None
    tally: tuple[Formula, ...] = ()
    """If a loop counts its choices, as with "seven of nine records are valid": the unknowns that it looks at.
    Only a few of the ways through such a loop are followed, so `alternatives` would say too much."""


def conditions(run: Explorer) -> Iterator[MessageCondition]:
    sides: dict[int, dict[int, list[HandlerPath]]] = defaultdict(lambda: defaultdict(list))
    for path in run.paths:
        for decision in path.decisions:
            sides[decision.fork][decision.side].append(path)
    rejecting = {
        (fork, side)
        for fork, by_side in sides.items()
        for side, paths in by_side.items()
        if all(_is_rejected(path, run) for path in paths)
    }
    choices = {fork for fork, by_side in sides.items() if sum((fork, side) not in rejecting for side in by_side) > 1}
    for fork, side in sorted(rejecting):
        if all((fork, other) in rejecting for other in sides[fork]):
            continue
        paths = sides[fork][side]
        position = next(n for n, decision in enumerate(paths[0].decisions) if decision.fork == fork)
        failure, before = paths[0].decisions[position], paths[0].decisions[:position]
        if not failure.site and _result(paths) is None:
            continue  # The result is passed on from elsewhere, and the code makes no test.
        guards = [decision.condition for decision in before if decision.fork in choices]
        needed = _needed(guards, failure.condition, run.accepted)
        yield MessageCondition(
            alternatives=tuple(claripy.Not(condition) for condition in (*needed, failure.condition)),
            is_error=paths[0].ending == "error",
            message=_message(paths[0], failure),
            result=_result(paths),
            address=failure.target,
            tally=_tally(run, failure, [decision for decision in before if decision.fork in choices]),
        )


def _is_rejected(path: HandlerPath, run: Explorer) -> bool:
    """A command that never returns, such as one that turns the power off, hangs when it is accepted."""
    return path.ending in REJECTED if run.accepted else path.ending == "error"


def _tally(run: Explorer, failure: Decision, choices: list[Decision]) -> tuple[Formula, ...]:
    """The same branch, on other fields, could go either way in earlier rounds."""
    fields = {unknown for unknown in run.unknowns.of(failure.condition) if unknown.kind == "field"}
    earlier = [choice.condition for choice in choices if choice.site == failure.site]
    if not fields or not earlier or any(fields.intersection(run.unknowns.of(one)) for one in earlier):
        return ()
    rounds = (decision for path in run.paths for decision in path.decisions if decision.site == failure.site)
    names = {name for decision in rounds for name in decision.condition.variables}
    return tuple(symbol for name, symbol in run.unknowns.symbols.items() if name in names)


def _needed(guards: list[Formula], failure: Formula, accepted: Sequence[HandlerPath]) -> list[Formula]:
    """The earlier choices without which the condition would forbid something that is accepted."""

    def forbids_too_much(kept: list[Formula]) -> bool:
        return any(can_hold(claripy.And(failure, *kept), path.constraints) for path in accepted)

    if not accepted:
        return guards
    if not forbids_too_much([]):
        return []
    for guard in list(guards):
        if not forbids_too_much(others := [other for other in guards if other is not guard]):
            guards = others
    return guards


def _message(path: HandlerPath, failure: Decision) -> str | None:
    """Of the strings that it passes on its way out: for an error the format, and else the one most like a condition."""
    texts = [text.strip() for text in path.texts[failure.texts_before :] if not _SOURCE_FILE.search(text)]
    return min(
        texts, key=lambda text: (("%" in text) != (path.ending == "error"), not _OPERATOR.search(text)), default=None
    )


def _result(paths: list[HandlerPath]) -> int | None:
    errors = (path for path in paths if path.ending == "error")
    results = {None if path.result is None else only_value(path.result, path.constraints) for path in errors}
    return results.pop() if len(results) == 1 else None
