"""The messages that a driver sends, and how they changed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

from anefw import Change
from anefw_symbolic.diff.side import Matches, Side

_WORD = 4


class SentMessage(NamedTuple):
    id: int
    length: int | None
    content: Mapping[int, int | None]
    """The bytes that are filled in, since a compiler may merge stores. None is known only at run time."""
    function: str
    builder: int | None
    """That function's old address, if it is matched."""


def sent_changes(old: Side, new: Side, matches: Matches) -> Iterator[Change]:
    olds = _messages(old, {old.functions[a].name: a for a in matches})
    news = _messages(new, {new.functions[b].name: a for a, b in matches.items()})
    gone = {number: own for number, own in olds.items() if number not in news}
    fresh = {number: own for number, own in news.items() if number not in olds}
    for builder in sorted({one.builder for own in gone.values() for one in own if one.builder is not None}):
        before, after = ([own[0] for own in side.values() if own[0].builder == builder] for side in (gone, fresh))
        if len(before) == len(after) == 1:
            del gone[before[0].id], fresh[after[0].id]
            yield _change("moved", after[0], f"{before[0].id:#x}", f"{after[0].id:#x}")
    yield from (_change("removed", own[0], _length(own[0]), None) for own in gone.values())
    yield from (_change("added", own[0], None, _length(own[0])) for own in fresh.values())
    for number in sorted(olds.keys() & news.keys()):
        yield from dict.fromkeys(_form_changes(olds[number], news[number]))


def _messages(side: Side, matched: Mapping[str, int]) -> dict[int, list[SentMessage]]:
    """By id. One id may have several forms, and several functions may send it."""
    contents: dict[tuple[int, int | None, str, int], dict[int, int | None]] = defaultdict(dict)
    for field in side.sent:
        content = contents[field.id, field.length, field.function, field.address]
        for index in range(field.width):
            content[field.offset + index] = None if field.value is None else field.value >> 8 * index & 0xFF
    messages = defaultdict(list)
    for (number, length, function, _), content in contents.items():
        messages[number].append(SentMessage(number, length, content, function, matched.get(function)))
    return dict(sorted(messages.items()))


def _form_changes(olds: list[SentMessage], news: list[SentMessage]) -> Iterator[Change]:
    """Of the forms of one id, those that nothing on the other side agrees with are paired, the most alike first."""
    lost = [a for a in olds if not any(_agree(a, b) for b in news)]
    gained = [b for b in news if not any(_agree(a, b) for a in olds)]

    def distance(pair: tuple[SentMessage, SentMessage]) -> tuple[int, ...]:
        a, b = pair
        return a.length != b.length, a.builder != b.builder, len(_differing_words(a, b))

    for a, b in sorted(product(lost, gained), key=distance):
        if a not in lost or b not in gained:
            continue
        lost.remove(a)
        gained.remove(b)
        if a.length != b.length:
            yield _change("changed", b, _length(a), _length(b))
            continue
        for offset in _differing_words(a, b):
            yield _change("changed", b, _word(a, offset), _word(b, offset))
    yield from (_change("removed", a, _length(a), None) for a in lost)
    yield from (_change("added", b, None, _length(b)) for b in gained)


def _agree(a: SentMessage, b: SentMessage) -> bool:
    return (a.length == b.length or None in (a.length, b.length)) and not _differing_words(a, b)


def _differing_words(a: SentMessage, b: SentMessage) -> list[int]:
    """The offsets of the words in which two messages are known to differ.

    A byte that is a constant in one build and a variable in the other does not count: the variable may hold that value.
    """
    known = (at for at in a.content.keys() & b.content.keys() if None not in (a.content[at], b.content[at]))
    differing = {at for at in known if a.content[at] != b.content[at]}
    if a.length is not None and a.length == b.length:
        differing |= a.content.keys() ^ b.content.keys()
    return sorted({at - at % _WORD for at in differing})


def _word(message: SentMessage, offset: int) -> str:
    own = {at - offset: message.content[at] for at in range(offset, offset + _WORD) if at in message.content}
    if not own or None in own.values():
        return f"{'a variable' if own else 'nothing'} at {offset:#x}"
    return f"{sum((byte or 0) << 8 * index for index, byte in own.items()):#x} at {offset:#x}"


def _length(message: SentMessage) -> str:
    return "of varying length" if message.length is None else f"{message.length} bytes"


def _change(change: str, about: SentMessage, old: str | None, new: str | None) -> Change:
    subject = f"{about.id:#x} from {about.function}"
    return Change(change=change, what="sent message", subject=subject, old=old, new=new, evidence="inferred")
