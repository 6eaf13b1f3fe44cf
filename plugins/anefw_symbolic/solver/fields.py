"""The fields of a message and its reply: where they are, and which values are accepted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from anefw_symbolic.solver.arrays import Array
from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.formulas import Formula, TooHard, substituted
from anefw_symbolic.solver.layout import FieldSpan
from anefw_symbolic.solver.paths import UNFINISHED, HandlerPath, allowed_by
from anefw_symbolic.solver.questions import can_hold, greatest, least
from anefw_symbolic.solver.registers import REGISTER_SIZE
from anefw_symbolic.solver.unknowns import Unknown
from anefw_symbolic.solver.wording import used_part

_ID_IN_A_REGISTER = 4
"""In bytes, for a call whose arguments count as its message."""
_LOWER_HALF = 0xFFFF_FFFF


@dataclass(frozen=True, kw_only=True)
class MessageField:
    """As `CommandField`."""

    offset: int
    width: int
    direction: Literal["in", "out", "in-out"]
    name: str | None = None
    minimum: int | None = None
    maximum: int | None = None
    array_offset: int | None = None
    stride: int | None = None
    count: int | None = None
    count_offset: int | None = None


def message_inputs(run: Explorer) -> dict[str, int]:
    """The offset of each unknown that is part of the message."""
    kind, scale = ("argument", REGISTER_SIZE) if run.command.message_path is None else ("field", 1)
    return {u.name: scale * u.places[0] for u in run.unknowns.by_name.values() if u.kind == kind}


def fields(run: Explorer, names: Mapping[str, str]) -> list[MessageField]:
    """A detour that was not followed to its end counts too: the host may have to fill in what it reads."""
    command = run.command
    found: dict[FieldSpan, MessageField] = {}
    for offset, width in {reply for path in run.accepted for reply in path.replies}:
        found[FieldSpan(offset, width)] = MessageField(offset=offset, width=width, direction="out")
    if run.status:
        found[FieldSpan(*run.status)] = MessageField(
            offset=run.status[0], width=run.status[1], direction="out", name="status"
        )
    for field in _inputs(run, names):
        span = FieldSpan(field.offset, field.width)
        found[span] = replace(field, direction="in-out") if span in found else field
    if id_span := _id_span(run):
        found[id_span] = MessageField(
            **id_span._asdict(), direction="in", name="id", minimum=command.id, maximum=command.id
        )
    return [found[span] for span in sorted(found)]


def folded(found: Sequence[MessageField], arrays: Sequence[Array]) -> list[MessageField]:
    """With one field for all the records of an array. Its range spans theirs."""
    rows: dict[FieldSpan, MessageField] = {}
    for field in found:
        span = FieldSpan(field.offset, field.width)
        array = next((array for array in arrays if span in array.firsts), None)
        if array:
            span = array.firsts[span]
            field = replace(
                field,
                offset=span.offset,
                array_offset=array.start,
                stride=array.stride,
                count=array.count,
                count_offset=array.counter.places[0] if array.counter else None,
            )
        rows[span] = _merged(rows[span], field) if span in rows else field
    return [rows[span] for span in sorted(rows)]


def uses(path: HandlerPath, unknown: Unknown) -> bool:
    """A field is used once it is loaded. An argument is there from the start, so it must have had some effect."""
    if unknown.kind != "argument":
        return unknown.name in path.reads
    values = (*path.constraints, *(write.value for write in path.register_writes))
    return unknown.name in path.pins or any(unknown.name in value.variables for value in values)


def _id_span(run: Explorer) -> FieldSpan | None:
    command = run.command
    if command.id_argument is not None:
        return FieldSpan(REGISTER_SIZE * command.id_argument, _ID_IN_A_REGISTER)
    return run.memory.id_span if command.message_path and not command.id_mask else None


def _inputs(run: Explorer, names: Mapping[str, str]) -> Iterator[MessageField]:
    dropped = [path for path in run.paths if path.ending == "dropped"]
    for name, offset in message_inputs(run).items():
        unknown = run.unknowns.by_name[name]
        label = str(unknown.label) if unknown.kind == "argument" else names.get(name)
        field = MessageField(offset=offset, width=unknown.width, direction="in", name=label)
        if readers := [path for path in run.accepted if uses(path, unknown)]:
            try:
                value, low, high = _accepted(run, unknown, readers)
            except TooHard:
                yield field
            else:
                if not run.sees_errors and _is_tested(unknown, readers):  # Some of its values may be refused unseen.
                    low = low or None
                    high = None if high == (1 << value.size()) - 1 else high
                yield replace(field, width=value.size() // 8, minimum=low, maximum=high)
        elif unknown.kind == "field" and any(uses(path, unknown) for path in dropped):
            yield field


def _is_tested(unknown: Unknown, paths: list[HandlerPath]) -> bool:
    return any(unknown.name in constraint.variables for path in paths for constraint in path.constraints)


def _merged(first: MessageField, later: MessageField) -> MessageField:
    lows = [field.minimum for field in (first, later) if field.minimum is not None]
    highs = [field.maximum for field in (first, later) if field.maximum is not None]
    return replace(
        first,
        direction=first.direction if first.direction == later.direction else "in-out",
        name=first.name or later.name,
        minimum=min(lows, default=None),
        maximum=max(highs, default=None),
    )


def _accepted(run: Explorer, unknown: Unknown, readers: list[HandlerPath]) -> tuple[Formula, int | None, int | None]:
    """The part of it that counts, and its bounds. A bound that an unfinished path could move is not known."""
    # A loop is followed for a few rounds. The detours that go on stand for the larger counts.
    unfinished = [path for path in run.paths if path.ending in ("dropped", *UNFINISHED)]
    loops = [path for path in unfinished if path.detour and unknown.name in path.detour.condition.variables]
    allowed = allowed_by(readers + loops, unknown.symbol)
    possible = allowed_by(readers + loops + [path for path in unfinished if not path.detour], unknown.symbol)
    may_be_int = unknown.kind == "argument" and not any(_uses_upper_half(run, path, unknown) for path in readers)
    value = used_part(allowed, unknown.symbol) if may_be_int else unknown.symbol
    low, high = least(value, [allowed]), greatest(value, [allowed])
    if possible.hash() == allowed.hash():
        return value, low, high
    return (
        value,
        low if low == least(value, [possible]) else None,
        high if high == greatest(value, [possible]) else None,
    )


def _uses_upper_half(run: Explorer, path: HandlerPath, argument: Unknown) -> bool:
    """As a pointer, in a test, or in what the path leaves behind. A register that is only saved shows nothing."""
    stored = (byte.value for address, byte in path.written.items() if not run.snapshot.is_own_stack(address))
    values = (*stored, *(write.value for write in path.register_writes), *(value for _, value in path.indexed.values()))
    distinct = {value.hash(): value for value in values if argument.name in value.variables}
    cut = [(argument.symbol, argument.symbol & _LOWER_HALF)]
    is_pointer = path.pins.get(argument.name, 0) > _LOWER_HALF
    tests = (test for test in path.constraints if argument.name in test.variables)
    return (
        is_pointer
        or any(used_part(test, argument.symbol).size() == argument.symbol.size() for test in tests)
        or any(can_hold(value != substituted(value, cut)) for value in distinct.values())
    )
