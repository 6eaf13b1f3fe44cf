"""Tell the ids that a function knows from the rest, and find the call that handles each.

An id is a command if it ends in other code than the wide ranges that are left, so compare trees, jump tables and
searches need no pattern each. Its handler is a call that no other command makes. An arm that only returns a negative
number is no command.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from anefw.code import is_error_result
from anefw_symbolic.commands.code import Code
from anefw_symbolic.commands.paths import Ending, Event
from anefw_symbolic.engine.terms import Value

# An arm that takes more ids than this is a default.
_WIDEST_CASE = 64
# A table's filler has this many times the slots of any handler, and this share of all slots.
_FILLER_TO_HANDLER = 3
_FILLER_SHARE = 1 / 4


class Arm(NamedTuple):
    id: int
    address: int
    call: Event | None
    """None if the handler is inlined."""
    events: list[Event]
    """What happens for this id, beyond what happens for any."""


class Switch(NamedTuple):
    arms: list[Arm]
    default: list[Event]
    defaults: list[Ending]
    """The paths that take more ids than any case does."""
    has_own_default: bool
    """Whether unknown ids get something that no command gets, such as an error in the reply."""


def switch(code: Code, paths: Sequence[Ending], takes_message: Callable[[Event], bool]) -> Switch:
    by_id: dict[int, dict[Event, None]] = defaultdict(dict)
    last_arms: dict[int, int] = {}
    wide = [path for path in paths if len(path.ids) > _WIDEST_CASE]
    for path in paths:
        if len(path.ids) <= _WIDEST_CASE:
            for number in path.ids.numbers:
                by_id[number].update(dict.fromkeys(path.events))
                last_arms.setdefault(number, path.arm)
    default = list(dict.fromkeys(event for path in wide for event in path.events))
    usual = {event.effect for event in default}
    behaviours = _default_behaviours(wide)
    known = {}
    for number in sorted(by_id):
        events = list(by_id[number])
        effects = _effects(events)
        if effects - usual or not any(behaviour <= effects for behaviour in behaviours):
            known[number] = [event for event in events if event.effect not in usual]

    callers: dict[Value, set[int]] = defaultdict(set)
    for number, events in known.items():
        for event in events:
            if event.kind == "call":
                callers[event.target].add(number)
    # Ids that share all their effects are one case, and so one user of what they call.
    cases = {number: frozenset(_effects(events)) for number, events in known.items()}
    users = {target: len({cases[number] for number in numbers}) for target, numbers in callers.items()}
    arms = []
    for number, events in known.items():
        call = _handler(events, users, len(set(cases.values())), takes_message)
        if call or not _is_refusal(events):
            first = call or next((event for event in events if event.kind != "load"), None)
            arms.append(Arm(number, first.arm if first else last_arms[number], call, events))
    shared = {event.effect for events in by_id.values() if _effects(events) - usual for event in events}
    has_own_default = bool(_effects(default) - shared)
    return Switch(_without_filler(code, _within_tables(arms)), default, wide, has_own_default)


def _is_refusal(events: Sequence[Event]) -> bool:
    """Whether an arm finds a table's slot empty, or does nothing but return an error."""
    errors = {e.effect for e in events if e.kind == "return" and _is_error(e.target)}
    return any(event.kind == "empty slot" for event in events) or (bool(errors) and errors == _effects(events))


def _effects(events: Iterable[Event]) -> set[object]:
    return {event.effect for event in events if event.kind != "load"}


def _default_behaviours(wide: Sequence[Ending]) -> list[set[object]]:
    """What is done with each range of unknown ids. A path that stops short of telling ids apart is no such range."""
    behaviours: dict[object, set[object]] = defaultdict(set)
    for path in wide:
        if path.ids.is_tested:
            behaviours[path.ids] |= _effects(path.events)
    return list(behaviours.values())


def _handler(
    events: Sequence[Event], users: dict[Value, int], cases: int, takes_message: Callable[[Event], bool]
) -> Event | None:
    """The call that is most this command's own. One that many arms make is a helper, such as a logger."""
    candidates = []
    has_stored = False
    for event in events:
        has_stored |= event.kind == "store"
        if event.kind != "call":
            continue
        is_helper = users[event.target] > 1 and 2 * users[event.target] > cases
        if is_helper:
            continue
        if event.is_indirect or takes_message(event) or (users[event.target] == 1 and not has_stored):
            candidates.append(event)
    return min(candidates, key=lambda e: (users[e.target], not e.is_indirect, not takes_message(e)), default=None)


def _within_tables(arms: list[Arm]) -> list[Arm]:
    """An id with no bound reads past the end of a table of handlers. It comes to the table's call, and finds none."""
    at_tables = {arm.address for arm in arms if arm.call and arm.call.is_indirect}
    return [arm for arm in arms if _effects(arm.events) or arm.address not in at_tables]


def _without_filler(code: Code, arms: list[Arm]) -> list[Arm]:
    """A table may fill its unused slots with one function, which only fails or has far more ids than any handler."""
    tabled = [arm for arm in arms if arm.call and arm.call.is_indirect]
    counts = Counter(arm.call.target for arm in tabled if arm.call).most_common(2)
    if len(counts) < 2 or len({arm.address for arm in tabled}) > 1:
        return arms
    (commonest, most), (_, next_most) = counts
    is_everywhere = most > max(_FILLER_TO_HANDLER * next_most, _FILLER_SHARE * len(arms))
    if is_everywhere or (most > 1 and _only_fails(code, commonest)):
        return [arm for arm in arms if not arm.call or arm.call.target != commonest]
    return arms


def _only_fails(code: Code, callee: Value) -> bool:
    function = code.functions.get(callee) if isinstance(callee, int) else None
    return function is not None and all(map(_is_error, code.trace(function).returned))


def _is_error(value: Value) -> bool:
    return isinstance(value, int) and is_error_result(value)
