"""Tell a dispatcher from an ordinary switch.

A *sign* shows that a switch serves messages, and an *objection* that it does something else. A switch is a dispatcher
if it has a sign that no objection outweighs. Each rule names an input that needs it. A name such as `dense` is that of
a function in the C files of tests/commands.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from anefw_symbolic.commands.messages import distance, likely_arguments
from anefw_symbolic.commands.numbering import are_fourccs, are_ioctl_numbers, are_packed_codes, are_smc_numbers
from anefw_symbolic.commands.origins import IdSource
from anefw_symbolic.commands.paths import Event
from anefw_symbolic.commands.suspects import Suspect
from anefw_symbolic.commands.uses import Write
from anefw_symbolic.engine.algebra import linear
from anefw_symbolic.engine.terms import ARGUMENTS, STACK, Value, walk
from anefw_symbolic.strings import string_at

_ABOUT_COMMANDS = re.compile(r"(?<![a-z])(cmd|command|opcode|msg|message)(?![a-z])|(?-i:Cmd|Command)", re.IGNORECASE)
_ABOUT_OPTIONS = re.compile("command.line", re.IGNORECASE)
_ABOUT_STATUS = re.compile("status|state|result|error code|revision|version", re.IGNORECASE)
_REFUSAL = re.compile("unknown|unsupported|not supported|unhandled|unexpected|unrecogni|invalid|bad ", re.IGNORECASE)

_FEWEST_UNNAMED = 4
"""Cases, where no table names them. Three are as likely an `if` with two `else`s."""
_FEWEST_INLINED = 6
"""Cases that read the message, where no handler is given it. OP-TEE's entry for standard calls has this many."""
_FEWEST_NAMED_READERS = 2
_LEAST_SHARE_OF_TABLE = 0.75
_LEAST_SHARE_OF_HANDLERS = 0.5
"""Xen's table of drivers is searched by class, as `probing` does. The ids then reach only the first of each class."""
_LONGEST_RUN_BY_CHANCE = 7
"""Many tables name the numbers 0 to 6. Few have just as many names as a longer switch has ids."""
_FEWEST_LARGE_IDS = 3
"""This many ids above 255 do not match a table by chance, however much else it holds."""
_MAILBOX_SIZE = 0x100
_SHORTEST_MESSAGE = 4
_CASES_PER_TRANSITION = 8
"""A state machine sets at least one state for this many that it has. A protocol may rewrite one id of dozens."""


class Weight(IntEnum):
    """An objection outweighs the signs of its own weight and below."""

    SHAPE = 1
    """What the switch looks like, which many others share."""
    WORDS = 2
    """What the image says of it, or where its id is seen to come from."""


class Rule(NamedTuple):
    name: str
    weight: Weight
    holds: Callable[[Suspect], bool]
    reason: str


class Judgement(NamedTuple):
    signs: list[Rule]
    objections: list[Rule]

    @property
    def basis(self) -> str | None:
        """The first sign that stands. None for a candidate."""
        against = max((rule.weight for rule in self.objections), default=0)
        return next((rule.name for rule in self.signs if rule.weight > against), None)


def judge(suspect: Suspect) -> Judgement:
    signs = REGISTER_SIGNS if suspect.code.is_device_read(suspect.word) else SIGNS
    return Judgement(*([rule for rule in rules if rule.holds(suspect)] for rules in (signs, OBJECTIONS)))


def _is_most(count: int, suspect: Suspect) -> bool:
    return 2 * count > len(suspect.cases)


def _does_work(suspect: Suspect) -> bool:
    """Whether there are enough cases, and most call a handler or read the message. Others only pick a value."""
    if len(suspect.cases) < _FEWEST_UNNAMED:
        return False
    return _is_most(len(suspect.calls), suspect) or _is_most(suspect.readers, suspect)


def _has_header(suspect: Suspect) -> bool:
    return suspect.message is not None and suspect.message.has_header


def _given(suspect: Suspect) -> int:
    """How many handlers are given the message."""
    return sum(map(suspect.message.is_given_to, suspect.calls)) if suspect.message else 0


def _passes_whole(suspect: Suspect) -> bool:
    """Whether most handlers are given the message itself, and not just a part of it."""
    start = suspect.message.start if suspect.message else None
    return _is_most(sum(1 for call in suspect.calls if start in likely_arguments(call)), suspect)


# Signs


def is_named_distinctly(suspect: Suspect) -> bool:
    """Whether ids and table can hardly agree by chance, as any two runs of small numbers do."""
    naming = suspect.naming
    if naming is None:
        return False
    ids = naming.names.keys()
    if naming.holds_handlers:
        # nf_log_syslog has a table of its loggers with their names, and a switch that calls them without it.
        is_called = any(call.is_indirect for call in suspect.calls)
        return (is_called and naming.share >= _LEAST_SHARE_OF_HANDLERS) or _names_speak_of_commands(suspect)
    if sum(number > 0xFF for number in ids) >= _FEWEST_LARGE_IDS:
        return True
    # nfsd's table of the flags 1, 2, 4 and 8 is such a run too.
    is_run = max(ids) < 2 * len(ids) or all(number.bit_count() == 1 for number in ids)
    is_short_run = is_run and len(ids) <= _LONGEST_RUN_BY_CHANCE
    return naming.share >= _LEAST_SHARE_OF_TABLE and (not is_short_run or _names_speak_of_commands(suspect))


def _names_speak_of_commands(suspect: Suspect) -> bool:
    names = suspect.naming.names.values() if suspect.naming else ()
    return 2 * sum(1 for name in names if _ABOUT_COMMANDS.search(name)) > len(names)


def _has_names(suspect: Suspect) -> bool:
    """`inlined`, whose arms are too few and too plain for any other sign."""
    has_work = _is_most(len(suspect.calls), suspect) or suspect.readers >= _FEWEST_NAMED_READERS
    return has_work and is_named_distinctly(suspect)


def _has_names_of_commands(suspect: Suspect) -> bool:
    """Apple's firmware, with its table of CSNE_CMD_ names."""
    return _has_names(suspect) and _names_speak_of_commands(suspect)


def _has_call_numbers(suspect: Suspect) -> bool:
    """PSCI in Arm's Trusted Firmware, which gets its id in a register and is reached through a table."""
    is_numbered = are_smc_numbers(suspect.ids) or are_ioctl_numbers(suspect.ids)
    return is_numbered and len({call.target for call in suspect.calls}) >= _FEWEST_UNNAMED


def _refusals(suspect: Suspect) -> list[str]:
    """The default arm's texts that say that a command is unknown."""
    arguments = {argument for event in suspect.switch.default for argument in likely_arguments(event)}
    texts = (string_at(suspect.code.image, argument) for argument in arguments if isinstance(argument, int))
    refusals = (text for text in texts if text and _REFUSAL.search(text) and not _ABOUT_OPTIONS.search(text))
    return [text for text in refusals if _ABOUT_COMMANDS.search(text)]


def logs_unknown_command(suspect: Suspect) -> bool:
    return bool(_refusals(suspect))


def _has_log(suspect: Suspect) -> bool:
    """`separate`, whose id comes apart from its payload."""
    return logs_unknown_command(suspect) and _does_work(suspect)


def _register_has_log(suspect: Suspect) -> bool:
    """`mailed`, and Linux's cptvf, whose arms only store. The "unknown command status" of `completed` is no command."""
    acting = sum(1 for arm in suspect.cases if any(event.kind in ("call", "store") for event in arm.events))
    has_work = len(suspect.cases) >= _FEWEST_UNNAMED and _is_most(acting, suspect)
    return has_work and any(not _ABOUT_STATUS.search(text) for text in _refusals(suspect))


def _comes_from(origin: IdSource) -> Callable[[Suspect], bool]:
    """`trapped`, `slotted` and `served`."""
    return lambda suspect: origin in suspect.provenance.origins and _does_work(suspect)


def _comes_from_mailbox(suspect: Suspect) -> bool:
    """`polled`. The register of a chip's revision, as in `revised`, has no payload, no answer and no next value."""
    if IdSource.MAILBOX not in suspect.provenance.origins or not _does_work(suspect):
        return False
    with_payload = sum(1 for call in suspect.calls if _is_payload(suspect, call.arguments[0]))
    return _is_most(max(with_payload, suspect.readers), suspect) or _answers(suspect) or _reads_again(suspect)


def _is_payload(suspect: Suspect, argument: Value) -> bool:
    """Whether it is another word or argument, or more of the word whose field is the id. An x0 left alone is none."""
    words = {term for term in walk(argument, into_loads=False) if term.op in ("load", "register", "result")}
    return argument is not suspect.selector and bool(words - {suspect.selector, STACK, ARGUMENTS[0]})


def _answers(suspect: Suspect) -> bool:
    """`acknowledged`: whatever the id is, a register near it is written."""
    if suspect.message is None:
        return False
    stores = (event.target for event in suspect.switch.default if event.kind == "store")
    distances = (distance(suspect.message.start, address) for address in stores)
    return any(apart is not None and abs(apart) < _MAILBOX_SIZE for apart in distances)


def _reads_again(suspect: Suspect) -> bool:
    """`waiting`: some path comes round to the load of the id."""
    for ending in suspect.endings:
        if sum(1 for event in ending.events if event.kind == "load" and event.site == suspect.load_site) > 1:
            return True
    return False


def _passes_message(suspect: Suspect) -> bool:
    """`dense`, and the Venus driver's handlers of its firmware's messages."""
    if not _has_header(suspect):
        return False
    given = _given(suspect)
    return given >= _FEWEST_UNNAMED and _is_most(given, suspect) and suspect.readers > 0


def _calls_through_pointers(suspect: Suspect) -> bool:
    """`heap`, whose handlers may not be found, and so not be seen to read anything."""
    indirect = sum(1 for call in suspect.calls if call.is_indirect)
    return _has_header(suspect) and len(suspect.cases) >= _FEWEST_UNNAMED and _is_most(indirect, suspect)


def _has_inline_readers(suspect: Suspect) -> bool:
    """A parser switches on single bytes."""
    is_wide = suspect.message is not None and suspect.message.id_size > 1
    return _has_header(suspect) and is_wide and suspect.readers >= _FEWEST_INLINED


def _reads_message(suspect: Suspect) -> bool:
    """OP-TEE's entry for standard calls, and its Linux driver's for RPCs."""
    return _has_inline_readers(suspect) and _is_most(suspect.readers, suspect) and not _reads_in_common(suspect)


def _reads_in_common(suspect: Suspect) -> bool:
    """`adjusting`, and a codec's volume controls: only the code where the cases meet again reads the structure."""
    message = suspect.message
    if message is None or _is_most(_given(suspect), suspect):
        return False
    loads = ([event for event in arm.events if event.kind == "load"] for arm in suspect.cases)
    sites = {frozenset(load.site for load in own if message.offset_of(load.target) is not None) for own in loads}
    return len(sites) == 1 and all(sites)


def _writes_status(suspect: Suspect) -> bool:
    """`answering`: Apple's dispatcher without its names. Many of its arms read nothing."""
    message = suspect.message
    if message is None or not _has_header(suspect):
        return False
    offsets = (message.offset_of(event.target) for event in suspect.switch.default if event.kind == "store")
    return message.id_offset + message.id_size in offsets and _has_inline_readers(suspect)


SIGNS = (
    Rule("names", Weight.WORDS, _has_names_of_commands, "a table names its ids as commands"),
    Rule("names", Weight.SHAPE, _has_names, "a table names its ids"),
    Rule("numbers", Weight.WORDS, _has_call_numbers, "its ids are SMC or ioctl numbers"),
    Rule("exception", Weight.WORDS, _comes_from(IdSource.EXCEPTION), "its id comes with an exception"),
    Rule("mailbox", Weight.WORDS, _comes_from_mailbox, "its id comes from a mailbox or shared memory"),
    Rule("ring", Weight.WORDS, _comes_from(IdSource.RING), "its id comes from a ring"),
    Rule("received", Weight.WORDS, _comes_from(IdSource.RECEIVED), "its id was received"),
    Rule("log", Weight.WORDS, _has_log, "it logs an unknown command"),
    Rule("handlers", Weight.SHAPE, _passes_message, "its arms pass on the structure that holds the id"),
    Rule("handlers", Weight.SHAPE, _calls_through_pointers, "its arms call through pointers"),
    Rule("arms", Weight.SHAPE, _reads_message, "its arms read the structure that holds the id"),
    Rule("status", Weight.SHAPE, _writes_status, "it writes a status beside the id"),
)

# For an id that a Linux driver reads from its device. Most such switches are on a status, as `interrupted` is, and
# that is read in a loop and acknowledged just as a mailbox is. So only words count.
REGISTER_SIGNS = (
    Rule("names", Weight.WORDS, _has_names_of_commands, "a table names its ids as commands"),
    Rule("log", Weight.WORDS, _register_has_log, "it logs an unknown command"),
)


# Objections


def _is_given_constants(suspect: Suspect) -> bool:
    """`requested`: the side that sends also switches on commands, and may log an unknown one."""
    return suspect.provenance.origins == {IdSource.CONSTANT}


def _is_length(suspect: Suspect) -> bool:
    """`checking`. A message's length comes from outside as its id does, and each arm compares it with a size."""
    if suspect.message is not None or any(number < _SHORTEST_MESSAGE or number % 2 for number in suspect.ids):
        return False
    return any(_has_header(other) and 2 * len(other.cases) >= len(suspect.cases) for other in suspect.siblings)


def _is_state(suspect: Suspect) -> bool:
    """`stepping`, a protocol's state machine. Storing 0 says nothing, since a mailbox is emptied so."""
    message = suspect.message
    if message is None or not (message.has_header or _has_names(suspect)):
        return False
    writes = (use for uses in suspect.uses.values() for use in uses if isinstance(use, Write))
    stored = {write.constant for write in writes if write.offset == message.id_offset}
    transitions = (stored | suspect.provenance.stored).intersection(suspect.ids) - {0}
    return len(transitions) * _CASES_PER_TRANSITION >= len(suspect.cases) or _computes_next_state(suspect)


def _computes_next_state(suspect: Suspect) -> bool:
    """`closing`. A dispatcher may turn the id into a reply's, but then it has handlers or a status to show."""
    if _passes_whole(suspect) or _writes_status(suspect):
        return False
    stores = (event for arm in suspect.cases for event in arm.events if event.kind == "store")
    return any(event.target == suspect.word.args[0] and event.detail is None for event in stores)


def _is_looked_up(suspect: Suspect) -> bool:
    """`routing`, and TF-A's entry, which maps a call's number to a service's position. No sender knows that."""
    word = suspect.word
    if word.op != "load" or word.info[1] != 1 or suspect.readers:
        return False
    indices, table = linear(word.args[0])
    return 1 in indices.values() and suspect.code.image.section_at(table % 2**64) is not None


def _is_object(suspect: Suspect) -> bool:
    """`drawing`. No message from outside holds the address of a function or of a vtable."""
    message = suspect.message
    if message is None or not _has_header(suspect):
        return False
    events = (event for arm in suspect.cases for event in arm.events)
    targets = {event.target for event in events if event.kind == "call"}
    pointers = (term for target in targets for term in walk(target) if term.op == "load" and term.info[1] == 8)
    return any(message.offset_of(pointer.args[0]) is not None for pointer in pointers)


def _walks_records(suspect: Suspect) -> bool:
    """OP-TEE's ASN.1, and `measuring`. A queue of messages is walked too, but its handlers get them whole."""
    if suspect.message is None:
        return False
    if any(_is_recursion(suspect, event) for arm in suspect.cases for event in arm.events):
        return True
    if _passes_whole(suspect):
        return False
    address = suspect.word.args[0]
    events = (event for ending in suspect.endings for event in ending.events)
    later = {event.target for event in events if event.kind == "load" and event.site == suspect.load_site}
    first = linear(address)[0].keys()
    return any(other != address and first <= set(walk(other)) for other in later)


def _is_recursion(suspect: Suspect, event: Event) -> bool:
    return event.kind == "call" and event.target == suspect.function.address


def _has_packed_codes(suspect: Suspect) -> bool:
    """`deriving`, and OP-TEE's switches on attributes such as 0xd0000146."""
    is_numbered = are_smc_numbers(suspect.ids) or are_ioctl_numbers(suspect.ids) or are_fourccs(suspect.ids)
    return are_packed_codes(suspect.ids) and not is_numbered and not _passes_whole(suspect)


def _only_calculates(suspect: Suspect) -> bool:
    """`sizing`, by a picture's format: its handlers change nothing, and nothing that they read follows the id."""
    message = suspect.message
    if message is None or not _has_header(suspect) or not _is_most(len(suspect.calls), suspect):
        return False
    if not all(isinstance(call.target, int) and suspect.code.is_lookup(call.target) for call in suspect.calls):
        return False
    offsets = [read.offset for arm in suspect.cases for read in suspect.reads(arm.id)]
    return bool(offsets) and max(offsets) <= message.id_offset


OBJECTIONS = (
    Rule("constant", Weight.WORDS, _is_given_constants, "its callers pass only constants"),
    Rule("length", Weight.WORDS, _is_length, "it is the length of a message that the function dispatches"),
    Rule("state", Weight.SHAPE, _is_state, "the program sets the id itself, as a state"),
    Rule("map", Weight.SHAPE, _is_looked_up, "the id is looked up in a table of bytes"),
    Rule("object", Weight.SHAPE, _is_object, "the structure holds pointers to code"),
    Rule("records", Weight.SHAPE, _walks_records, "it walks a list or a tree of records"),
    Rule("formats", Weight.SHAPE, lambda suspect: are_fourccs(suspect.ids), "its ids are four letters each"),
    Rule("codes", Weight.SHAPE, _has_packed_codes, "its ids are packed fields, as those of algorithms are"),
    Rule("calculation", Weight.SHAPE, _only_calculates, "its handlers only calculate"),
    Rule("application", Weight.SHAPE, lambda suspect: suspect.code.image.is_hosted, "it is in a user-space program"),
)
