"""Turn judged switches into findings: commands and their reads, or candidates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from anefw import Command, CommandRead
from anefw.code import Location
from anefw_symbolic.commands.arms import Arm
from anefw_symbolic.commands.findings import DispatcherCandidate
from anefw_symbolic.commands.names import Naming
from anefw_symbolic.commands.origins import OUTSIDE, IdSource
from anefw_symbolic.commands.rules import Judgement, is_named_distinctly, logs_unknown_command
from anefw_symbolic.commands.suspects import Suspect
from anefw_symbolic.commands.uses import Read
from anefw_symbolic.commands.vtables import slot_of
from anefw_symbolic.engine.places import Places
from anefw_symbolic.engine.terms import ARGUMENTS

_IDS_SHOWN = 8


class Dispatcher(NamedTuple):
    commands: list[Command]
    """With no names yet, since dispatchers compete for the tables."""
    reads: dict[int, list[Read]]
    naming: Naming | None
    is_named_distinctly: bool


class Candidate(NamedTuple):
    promise: tuple[int, ...]
    """Greater for one that is more likely a dispatcher."""
    row: DispatcherCandidate
    """With no rank yet."""


def dispatcher(suspect: Suspect, basis: str) -> Dispatcher:
    message = _message_path(suspect)
    commands = [_command(suspect, arm, message, basis) for arm in suspect.switch.arms]
    naming = suspect.naming
    if naming and basis == "names" and not _refuses_others(suspect):
        commands += _acknowledged(commands[0], naming, suspect)
        naming = naming._replace(names=naming.others | naming.names)
    reads = {number: suspect.reads(number) for number in suspect.ids}
    return Dispatcher(commands, reads, naming, is_named_distinctly(suspect))


def candidate(suspect: Suspect, verdict: Judgement) -> Candidate:
    origin = suspect.provenance.strongest
    reasons = [f"for: {rule.reason}" for rule in verdict.signs] or ["nothing shows that it serves messages"]
    reasons += [f"against: {rule.reason}" for rule in verdict.objections]
    message = _message_path(suspect)
    row = DispatcherCandidate(
        evidence="inferred",
        function=suspect.function.name,
        address=suspect.function.address,
        ids=len(suspect.ids),
        first_ids=" ".join(hex(number) for number in suspect.ids[:_IDS_SHOWN]),
        id_place=_id_place(suspect, message),
        id_origin=origin.value,
        rank=0,
        reasons="; ".join(reasons),
    )
    balance = sum(rule.weight for rule in verdict.signs) - sum(rule.weight for rule in verdict.objections)
    return Candidate((balance, origin in OUTSIDE, len(suspect.calls), len(suspect.cases)), row)


def ranked(candidates: Sequence[Candidate]) -> Iterator[DispatcherCandidate]:
    for rank, one in enumerate(sorted(candidates, key=lambda one: one.promise, reverse=True), start=1):
        yield replace(one.row, rank=rank)


def named(found: Sequence[Dispatcher]) -> Iterator[Command | CommandRead]:
    for one in found:
        names = _names_won(one, found)
        for command in one.commands:
            name = names.get(command.id)
            yield replace(command, name=name, named_by="table" if name else None)
            for read in one.reads.get(command.id, ()):
                yield CommandRead(
                    evidence="inferred", dispatcher=command.dispatcher, id=command.id, command=name, **read._asdict()
                )


def _names_won(one: Dispatcher, found: Sequence[Dispatcher]) -> dict[int, str]:
    """A table that may fit by chance names only the dispatcher that it suits best, and those with ids in that place."""
    if one.naming is None or one.is_named_distinctly:
        return one.naming.names if one.naming else {}
    users = [other for other in found if other.naming and other.naming.table == one.naming.table]
    best = max(users, key=lambda other: other.naming.share if other.naming else 0)
    if one.naming.has_rivals and not best.is_named_distinctly:
        return {}  # A large image has many tables for the numbers 1 to 7.
    places = {(dispatcher.commands[0].id_offset, dispatcher.commands[0].id_size) for dispatcher in (one, best)}
    return one.naming.names if len(places) == 1 else {}


def _message_path(suspect: Suspect) -> Location | None:
    if suspect.message is None or suspect.traced_start is None:
        return None
    places = Places(suspect.code.image)
    first = places.location(suspect.message.start)
    # A loop that counts from 0 reads its first message at a plain address. Its trace shows the ring.
    if IdSource.RING in suspect.provenance.origins:
        slot = places.location(suspect.traced_start)
        if (slot.pointer, slot.offset) == (first.pointer, first.offset):
            return slot
    return first


def _id_place(suspect: Suspect, message: Location | None) -> str:
    if message and suspect.message:
        return f"[{message.moved(suspect.message.id_offset)}]"
    return str(Places(suspect.code.image).path(suspect.word))


def _command(suspect: Suspect, arm: Arm, message_path: Location | None, basis: str) -> Command:
    message = suspect.message
    slot = slot_of(arm.call) if arm.call else None
    vtable = suspect.vtables.get(slot.table) if slot else None
    handler = suspect.handler(arm)
    object_path = Places(suspect.code.image).location(slot.object) if slot and slot.object is not None else None
    return Command(
        evidence="inferred",
        dispatcher=suspect.function.address,
        dispatcher_name=suspect.function.name,
        id=arm.id,
        name=None,
        handler=handler,
        handler_name=suspect.code.name(handler) if arm.call and handler is not None else None,
        dispatch=_dispatch(arm),
        arm=arm.address,
        message=str(message_path) if message_path else None,
        message_path=message_path,
        message_loads=message.first_loads if message else (),
        id_offset=message.id_offset if message else None,
        id_size=message.id_size if message else None,
        id_mask=message.id_mask if message else None,
        id_argument=ARGUMENTS.index(suspect.word) if suspect.word in ARGUMENTS else None,
        object=str(object_path) if object_path else None,
        object_path=object_path,
        object_address=vtable.object if vtable else None,
        vtable=vtable.address if vtable else None,
        vtable_offset=slot.offset if slot else None,
        basis=basis,
    )


def _dispatch(arm: Arm) -> Literal["direct", "virtual", "table", "inline"]:
    if arm.call is None:
        return "inline"
    if slot_of(arm.call):
        return "virtual"
    return "table" if arm.call.is_indirect else "direct"


def _refuses_others(suspect: Suspect) -> bool:
    """Whether an unknown id is logged, or gets a result or a status that no command gets."""
    has_result = any(event.kind == "return" and event.target != 0 for event in suspect.switch.default)
    return has_result or suspect.switch.has_own_default or logs_unknown_command(suspect)


def _acknowledged(like: Command, naming: Naming, suspect: Suspect) -> list[Command]:
    """The ids that the table names, and that get only what every message gets."""
    like = replace(
        like, handler_name=None, object=None, object_path=None, object_address=None, vtable=None, vtable_offset=None
    )
    arms = {number: path.arm for path in suspect.switch.defaults for number in naming.others if number in path.ids}
    # A compiler may give such an id a case of its own, or leave it to the default.
    default = min(arms.values(), default=like.dispatcher)
    arms = dict.fromkeys(naming.others.keys() - suspect.ids, default) | arms
    return [replace(like, id=n, dispatch="acknowledge", arm=arm, handler=arm) for n, arm in sorted(arms.items())]
