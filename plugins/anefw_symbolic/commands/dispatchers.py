"""Find the switches of a function that pick a handler by an id."""

from __future__ import annotations

from anefw import Function, MessageLoad
from anefw_symbolic.commands import messages
from anefw_symbolic.commands.arms import switch
from anefw_symbolic.commands.code import Code
from anefw_symbolic.commands.explorer import Selector, explore
from anefw_symbolic.commands.ids import atoms
from anefw_symbolic.commands.names import NameTables
from anefw_symbolic.commands.origins import IdSource
from anefw_symbolic.commands.selectors import FEWEST_COMMANDS
from anefw_symbolic.commands.suspects import Suspect
from anefw_symbolic.engine.places import Places
from anefw_symbolic.engine.terms import Term, walk


def suspect_of(
    code: Code, tables: NameTables, function: Function, selector: Selector, max_steps: int
) -> Suspect | None:
    """None if the function does not switch on the selector, or does so in a way that no dispatcher does."""
    if _scans_text(code, function, selector.term):
        return None
    endings = explore(code, function, selector, max_steps).endings
    events = dict.fromkeys(event for ending in endings for event in ending.events)
    message = messages.locate(code.image, selector.term, events)
    found = switch(code, endings, message.is_given_to if message else lambda call: False)
    suspect = Suspect(code, tables, function, selector.term, endings, found, message)
    if len(suspect.cases) < FEWEST_COMMANDS or _calls_callbacks(suspect):
        return None
    if message and not message.has_header and IdSource.MAILBOX in suspect.provenance.origins:
        suspect.message = _from_id_on(message, suspect)
    return suspect


def _from_id_on(message: messages.Message, suspect: Suspect) -> messages.Message:
    """A mailbox that lies deep in a device, as in `owned`, starts at its id. What precedes it is other registers."""
    loads = (load for load in message.first_loads if load.address == suspect.load_site)
    moved = tuple(MessageLoad(load.address, load.offset - message.id_offset) for load in loads)
    return message._replace(start=suspect.word.args[0], id_offset=0, first_loads=moved)


def _calls_callbacks(suspect: Suspect) -> bool:
    """Whether all ids go through one table that is made at run time."""
    arms = suspect.switch.arms
    return len({arm.address for arm in arms}) == 1 and not any(map(suspect.handler, arms))


def _scans_text(code: Code, function: Function, selector: Term) -> bool:
    """A parser or an interpreter switches on each byte of an array in turn."""
    if not any(atom.op == "load" and atom.info[1] == 1 for atom in atoms(selector)):
        return False
    trace = code.own_trace(function)
    places = Places(code.image)
    scanned = {
        access.value
        for access in trace.accesses
        if access.width == 1 and not access.is_write
        for place in places.of(access.address)
        if (1,) in place.strides.values() or (isinstance(place.base, Term) and place.base.op == "varying")
    }
    decisions = [*(condition.value for condition in trace.conditions), *(call.target for call in trace.calls)]
    return sum(not scanned.isdisjoint(walk(decision)) for decision in decisions) >= FEWEST_COMMANDS
