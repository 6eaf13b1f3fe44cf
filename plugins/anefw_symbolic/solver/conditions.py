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
from anefw_symbolic.solver.formulas import Formula, can_hold, claripy, solutions
from anefw_symbolic.solver.paths import REJECTED, Decision, Path

_SOURCE_FILE = re.compile(r"\.(c|cc|cpp|h|hpp)$")
_OPERATOR = re.compile(r"[=!<>&|]")


class Condition(NamedTuple):
    alternatives: tuple[Formula, ...]
    """One of them must hold. The last is the branch's own."""
    is_error: bool
    message: str | None
    result: int | None
    address: int | None


def conditions(run: Explorer) -> Iterator[Condition]:
    sides: dict[int, dict[int, list[Path]]] = defaultdict(lambda: defaultdict(list))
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
        yield Condition(
            alternatives=tuple(claripy.Not(condition) for condition in (*needed, failure.condition)),
            is_error=paths[0].ending == "error",
            message=_message(paths[0], failure),
            result=_result(paths),
            address=failure.target,
        )


def _is_rejected(path: Path, run: Explorer) -> bool:
    """A command that never returns, such as one that turns the power off, hangs when it is accepted."""
    return path.ending in REJECTED if run.accepted else path.ending == "error"


def _needed(guards: list[Formula], failure: Formula, accepted: Sequence[Path]) -> list[Formula]:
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


def _message(path: Path, failure: Decision) -> str | None:
    """Of the strings that it passes on its way out: for an error the format, and else the one most like a condition."""
    texts = [text.strip() for text in path.texts[failure.texts_before :] if not _SOURCE_FILE.search(text)]
    return min(
        texts, key=lambda text: (("%" in text) != (path.ending == "error"), not _OPERATOR.search(text)), default=None
    )


def _result(paths: list[Path]) -> int | None:
    errors = (path for path in paths if path.ending == "error")
    results = {value for path in errors for value in solutions(path.result, path.constraints, 2)}
    return results.pop() if len(results) == 1 else None
