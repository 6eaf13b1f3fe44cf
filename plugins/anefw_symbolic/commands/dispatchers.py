"""Find a function's dispatchers, and tell them from ordinary switches."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Literal, NamedTuple

from anefw import Command, CommandRead, Function
from anefw_symbolic.commands import messages
from anefw_symbolic.commands.arms import Arm, Switch, switch
from anefw_symbolic.commands.code import Code
from anefw_symbolic.commands.explorer import Explorer, Selector
from anefw_symbolic.commands.ids import atoms
from anefw_symbolic.commands.messages import HEADER_SIZE, Message, Read
from anefw_symbolic.commands.names import NameTables, Naming
from anefw_symbolic.commands.selectors import FEWEST_COMMANDS, selectors
from anefw_symbolic.commands.vtables import Vtable, find_vtables, slot_of
from anefw_symbolic.engine.algebra import linear
from anefw_symbolic.engine.places import Places
from anefw_symbolic.engine.terms import ARGUMENTS, Term, Value, walk
from anefw_symbolic.strings import references, string_at

_ABOUT_COMMANDS = re.compile(r"(?<![a-z])(cmd|command|opcode|msg|message)(?![a-z])|(?-i:Cmd|Command)", re.IGNORECASE)
_REFUSAL = re.compile("unknown|unsupported|not supported|unhandled|unexpected|unrecogni|invalid|bad ", re.IGNORECASE)
_FEWEST_UNNAMED, _FEWEST_INLINED = 4, 6
# Smaller numbers are any enumeration's, and larger ones are negative error codes.
_CALL_NUMBERS = range(1 << 24, (1 << 32) - 0x10000)


class Dispatcher(NamedTuple):
    commands: list[Command]
    """With no names yet, since dispatchers compete for the tables."""
    reads: dict[int, list[Read]]
    naming: Naming | None


def dispatchers(code: Code, tables: NameTables, function: Function, max_steps: int) -> Iterator[Dispatcher]:
    for selector in selectors(code, function, max_steps):
        if _scans_text(code, function, selector.term) or not _could_be_id(code, tables, function, selector):
            continue
        paths = Explorer(code, function, selector, max_steps).paths
        message = messages.locate(selector.term, dict.fromkeys(chain(*(path.events for path in paths))))
        found = switch(code, paths, message.is_given_to if message else lambda call: False)
        if len({arm.call.target if arm.call else arm.address for arm in found.arms}) < FEWEST_COMMANDS:
            continue
        vtables = find_vtables(code, function, [arm.call for arm in found.arms if arm.call])
        commands = [_command(code, function, arm, message, vtables) for arm in found.arms]
        if (word := next(iter(atoms(selector.term)))) in ARGUMENTS:
            commands = [replace(command, id_argument=ARGUMENTS.index(word)) for command in commands]
        if len({command.arm for command in commands}) == 1 and not any(command.handler for command in commands):
            continue  # callbacks, in a table that is made at run time
        naming = tables.best({command.id: command.handler for command in commands})
        is_named = naming is not None and _is_distinctive(naming)
        if not (_has_header(message) or _logs_commands(code, found) or is_named or _has_call_numbers(found)):
            continue  # before the costly look into its callees
        reads = {
            arm.id: _reads(code, message, arm, command.handler) if message else []
            for arm, command in zip(found.arms, commands, strict=True)
        }
        if basis := _basis(code, found, message, reads, naming):
            if naming and basis == "names" and not _refuses_others(code, found):
                commands += _acknowledged(commands[0], naming, found)
                naming = naming._replace(names=naming.others | naming.names)
            yield Dispatcher([replace(command, basis=basis) for command in commands], reads, naming)


def _could_be_id(code: Code, tables: NameTables, function: Function, selector: Selector) -> bool:
    """Following a value is costly. One that is in no message needs call numbers, a table of names or a log."""
    if selector.is_index or any(atom.op == "load" for atom in atoms(selector.term)):
        return True
    operands = (condition.args for condition in selector.conditions if len(condition.args) == 2)
    numbers = {(linear(b)[1] - linear(a)[1]) % 2**32 for a, b in operands}
    if any(number in _CALL_NUMBERS for number in numbers) or tables.has_most_of(numbers):
        return True
    return any(_is_refusal(string_at(code.image, one.target) or "") for one in references(code.image, function)[0])


def _scans_text(code: Code, function: Function, selector: Term) -> bool:
    """A parser or an interpreter switches on each byte of an array in turn."""
    if not any(atom.op == "load" and atom.info[1] == 1 for atom in atoms(selector)):
        return False
    trace, places = code.own_trace(function), Places(code.image)
    scanned = {
        access.value
        for access in trace.accesses
        if access.width == 1 and not access.is_write
        for place in places.of(access.address)
        if (1,) in place.strides.values() or (isinstance(place.base, Term) and place.base.op == "varying")
    }
    decisions = [*(condition.value for condition in trace.conditions), *(call.target for call in trace.calls)]
    return sum(not scanned.isdisjoint(walk(decision)) for decision in decisions) >= FEWEST_COMMANDS


def _acknowledged(like: Command, naming: Naming, found: Switch) -> list[Command]:
    """The ids that the table names, and that get only what every message gets."""
    like = replace(
        like, handler_name=None, object=None, object_path=None, object_address=None, vtable=None, vtable_offset=None
    )
    arms = {number: path.arm for path in found.defaults for number in naming.others if path.ids and number in path.ids}
    known = {arm.id for arm in found.arms}
    # A compiler may give such an id a case of its own, or leave it to the default.
    arms = dict.fromkeys(naming.others.keys() - known, min(arms.values(), default=like.dispatcher)) | arms
    return [replace(like, id=n, dispatch="acknowledge", arm=arm, handler=arm) for n, arm in sorted(arms.items())]


def _refuses_others(code: Code, found: Switch) -> bool:
    """Whether an unknown id is logged, or gets a result or a status that no command gets."""
    endings = {event.effect for event in found.default if event.kind == "return" and event.target != 0}
    return _logs_commands(code, found) or bool(endings) or found.has_own_default


def _has_call_numbers(found: Switch) -> bool:
    """Whether the ids are sparse 32-bit numbers with their upper bits in common, as SMC and ioctl numbers are."""
    if not all(arm.id in _CALL_NUMBERS for arm in found.arms):
        return False
    families = {arm.id >> 16 for arm in found.arms}
    callees = {arm.call.target for arm in found.arms if arm.call}
    return 2 * len(families) <= len(found.arms) and len(callees) >= _FEWEST_UNNAMED


def _command(
    code: Code, function: Function, arm: Arm, message: Message | None, vtables: dict[Value, Vtable]
) -> Command:
    slot = slot_of(arm.call) if arm.call else None
    vtable = vtables.get(slot.table) if slot else None
    handler: int | None = arm.address
    dispatch: Literal["direct", "virtual", "table", "inline"] = "inline"
    if arm.call:
        dispatch = "virtual" if slot else "table" if arm.call.is_indirect else "direct"
        handler = arm.call.target if isinstance(arm.call.target, int) else None
    if slot and vtable:
        handler = code.vtables.function_at(vtable.address + slot.offset)
    places = Places(code.image)
    message_path = places.location(message.start) if message else None
    object_path = places.location(slot.object) if slot and slot.object is not None else None
    return Command(
        evidence="inferred",
        dispatcher=function.address,
        dispatcher_name=function.name,
        id=arm.id,
        name=None,
        handler=handler,
        handler_name=code.name(handler) if arm.call and handler is not None else None,
        dispatch=dispatch,
        arm=arm.address,
        message=str(message_path) if message_path else None,
        message_path=message_path,
        message_loads=message.first_loads if message else (),
        id_offset=message.id_offset if message else None,
        id_size=message.id_size if message else None,
        id_mask=message.id_mask if message else None,
        object=str(object_path) if object_path else None,
        object_path=object_path,
        object_address=vtable.object if vtable else None,
        vtable=vtable.address if vtable else None,
        vtable_offset=slot.offset if slot else None,
        basis="",
    )


def _reads(code: Code, message: Message, arm: Arm, handler: int | None) -> list[Read]:
    reads = set(messages.arm_reads(message, arm.events))
    for event in arm.events:
        callee = handler if event is arm.call else event.target
        if event.kind == "call" and isinstance(callee, int):
            reads.update(messages.callee_reads(code, message, callee, event.arguments))
    return sorted(reads)


def _basis(
    code: Code, found: Switch, message: Message | None, reads: dict[int, list[Read]], naming: Naming | None
) -> str | None:
    cases = {arm.call.target if arm.call else arm.address: arm for arm in found.arms}.values()
    calls = [arm.call for arm in cases if arm.call]
    readers = sum(bool(reads[arm.id]) for arm in cases)
    has_header = _has_header(message)
    has_work = readers >= 2 or 2 * len(calls) > len(cases)
    if naming and has_work and _is_distinctive(naming):
        return "names"
    if len(cases) < _FEWEST_UNNAMED:
        return None
    if _has_call_numbers(found):
        return "numbers"
    given = sum(message.is_given_to(call) for call in calls) if message else 0
    if has_header and 2 * given > len(cases) and given >= _FEWEST_UNNAMED and readers:
        return "handlers"
    if has_header and 2 * sum(call.is_indirect for call in calls) > len(cases):
        return "handlers"
    if 2 * max(len(calls), readers) > len(cases) and _logs_commands(code, found):
        return "log"
    if message and has_header and readers >= _FEWEST_INLINED and 2 * readers > len(cases):
        # A parser switches on bytes, and a state machine changes what it switches on.
        stored = {message.offset_of(event.target) for arm in cases for event in arm.events if event.kind == "store"}
        return "arms" if message.id_size > 1 and message.id_offset not in stored else None
    return None


def _has_header(message: Message | None) -> bool:
    return message is not None and message.id_offset < HEADER_SIZE


def _logs_commands(code: Code, found: Switch) -> bool:
    addresses = {argument for event in found.default for argument in event.arguments[:4] if isinstance(argument, int)}
    texts = (string_at(code.image, address) or "" for address in addresses)
    return any(map(_is_refusal, texts))


def _is_refusal(text: str) -> bool:
    return bool(_ABOUT_COMMANDS.search(text) and _REFUSAL.search(text))


def _is_distinctive(naming: Naming) -> bool:
    """Whether ids and table can hardly agree by chance, as any two runs of small numbers do."""
    if naming.holds_handlers:
        return True
    ids = naming.names.keys()
    is_run = max(ids) < 2 * len(ids)
    about_commands = sum(bool(_ABOUT_COMMANDS.search(name)) for name in naming.names.values()) > len(ids) / 2
    return (naming.share >= 0.75 and (about_commands or not is_run or len(ids) >= 8)) or sum(n > 0xFF for n in ids) >= 3


def findings(found: list[Dispatcher]) -> Iterator[Command | CommandRead]:
    """A table names the dispatcher that it suits best, and others that read their ids from the same place."""
    for dispatcher in found:
        names = {}
        if naming := dispatcher.naming:
            rivals = [other for other in found if other.naming and other.naming.table == naming.table]
            best = max(rivals, key=lambda other: other.naming.share if other.naming else 0)
            place, best_place = ((d.commands[0].id_offset, d.commands[0].id_size) for d in (dispatcher, best))
            if place == best_place or _is_distinctive(naming):
                names = naming.names
        for command in dispatcher.commands:
            name = names.get(command.id)
            yield replace(command, name=name)
            for read in dispatcher.reads.get(command.id, ()):
                yield CommandRead(
                    evidence="inferred", dispatcher=command.dispatcher, id=command.id, name=name, **read._asdict()
                )
