"""The fields of a message and its reply: where they are, what they are called, and which values are accepted."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from anefw_symbolic.solver.conditions import Condition
from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.formulas import Formula, greatest, least
from anefw_symbolic.solver.paths import UNFINISHED, Path, allowed_by
from anefw_symbolic.solver.unknowns import Unknown
from anefw_symbolic.solver.wording import used_part

_CALL = re.compile(r"\w+\s*\([^()]*\)")
_VARIABLE = re.compile(r"(?<![\w>.])(?:[A-Za-z_]\w*(?:->|\.))*([A-Za-z_]\w*)(?:\[(\d+)\])?")
_IS_C = re.compile(r"[=!<>&|]|^[\w>.-]+$")


class Field(NamedTuple):
    offset: int
    width: int
    direction: Literal["in", "out", "in-out"]
    name: str | None
    minimum: int | None = None
    maximum: int | None = None


def message_inputs(run: Explorer) -> dict[str, int]:
    """The offset of each unknown that is part of the message."""
    kind, scale = ("argument", 8) if run.command.message is None else ("field", 1)
    return {u.name: scale * u.places[0] for u in run.unknowns.by_name.values() if u.kind == kind}


def name_fields(run: Explorer, conditions: Iterable[Condition]) -> dict[str, str]:
    """An assertion on one field that mentions one variable names that field."""
    names: dict[str, str] = {}
    for condition in conditions:
        unknowns = run.unknowns.of(condition.alternatives[-1])
        variables = set(_variables("" if condition.is_error else condition.message or ""))
        is_one_field = [unknown.kind for unknown in unknowns] == ["field"] and len(variables) == 1
        if is_one_field and (name := variables.pop()) not in (*names.values(), "id", "status", "length"):
            names.setdefault(unknowns[0].name, name)
    return names


def _variables(text: str) -> Iterator[str]:
    """`cmd->priority <= MAX` has `priority`, and `msg->words[1]` has `words_1`. Calls and macros have none."""
    if "%" not in text and _IS_C.search(text):
        for name, index in _VARIABLE.findall(_CALL.sub("", text)):
            if not name.isupper():
                yield f"{name}_{index}" if index else name


def fields(run: Explorer, names: dict[str, str]) -> list[Field]:
    command, accepted, status = run.command, run.accepted, run.status
    replies = {reply for path in accepted for reply in path.replies} | ({status} if status else set())
    found = {reply: Field(*reply, "out", "status" if reply == status else None) for reply in replies}
    for name, offset in message_inputs(run).items():
        unknown = run.unknowns.by_name[name]
        if readers := [path for path in accepted if uses(path, unknown)]:
            value, low, high = _accepted(run, unknown, readers)
            place = offset, value.size() // 8
            label = unknown.text if unknown.kind == "argument" else names.get(name)
            found[place] = Field(*place, "in-out" if place in found else "in", label, low, high)
    if command.id_argument is not None:
        found[8 * command.id_argument, 4] = Field(8 * command.id_argument, 4, "in", "id", command.id, command.id)
    elif command.message is not None and not command.id_mask:
        place = command.id_offset or 0, command.id_size or 4
        found[place] = Field(*place, "in", "id", command.id, command.id)
    return sorted(found.values(), key=lambda field: field[:2])


def uses(path: Path, unknown: Unknown) -> bool:
    """A field is used once it is loaded. An argument is there from the start, so it must have had some effect."""
    if unknown.kind != "argument":
        return unknown.name in path.reads
    values = (*path.constraints, *(write.value for write in path.register_writes))
    return unknown.name in path.pins or any(unknown.name in value.variables for value in values)


def _accepted(run: Explorer, unknown: Unknown, readers: list[Path]) -> tuple[Formula, int | None, int | None]:
    """The part of it that counts, and its bounds. A bound that an unfinished path could move is not known."""
    # A loop is followed for a few rounds. The detours that go on stand for the larger counts.
    unfinished = [path for path in run.paths if path.ending in ("dropped", *UNFINISHED)]
    loops = [path for path in unfinished if path.detour and unknown.name in path.detour.condition.variables]
    allowed = allowed_by(readers + loops, unknown.symbol)
    possible = allowed_by(readers + loops + [path for path in unfinished if not path.detour], unknown.symbol)
    value = used_part(allowed, unknown.symbol) if unknown.kind == "argument" else unknown.symbol
    low, high = least(value, [allowed]), greatest(value, [allowed])
    if possible.hash() == allowed.hash():
        return value, low, high
    return (
        value,
        low if low == least(value, [possible]) else None,
        high if high == greatest(value, [possible]) else None,
    )
