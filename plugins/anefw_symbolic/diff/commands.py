"""The commands that were added, removed or renumbered."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from anefw import Change, Command
from anefw_symbolic.diff.messages import message_changes
from anefw_symbolic.diff.side import Matches, Side

Key = Callable[[Command], Hashable | None]


def paired_commands(old: Side, new: Side, matches: Matches) -> list[tuple[Command, Command]]:
    """The commands that both images have, in the order of their old ids.

    A command is known by its name, failing that by its handler, and failing that by its id.
    """
    olds, news = _distinct(old.commands), _distinct(new.commands)
    # Matched functions go by their new address.
    ways: list[tuple[Key, Key]] = [
        (lambda a: a.name and (a.name, a.id), lambda b: (b.name, b.id)),
        (lambda a: a.name, lambda b: b.name),
        (lambda a: (matches.get(a.handler or -1), a.id), lambda b: (b.handler, b.id)),
        (lambda a: matches.get(a.handler or -1), lambda b: b.handler),
        (lambda a: (matches.get(a.dispatcher), a.id), lambda b: (b.dispatcher, b.id)),
        (lambda a: a.id, lambda b: b.id),
    ]
    pairs = []
    for old_key, new_key in ways:
        candidates = _by(new_key, news)
        for key, (a, *rivals) in _by(old_key, olds).items():
            if not rivals and len(candidates.get(key, ())) == 1 and _may_be_one(a, b := candidates[key][0]):
                olds.remove(a)
                news.remove(b)
                pairs.append((a, b))
    return sorted(pairs, key=lambda pair: pair[0].id)


def command_changes(old: Side, new: Side, matches: Matches) -> Iterator[Change]:
    pairs = paired_commands(old, new, matches)
    for a, b in pairs:
        if a.id != b.id:
            yield _change("moved", a if a.name else b, hex(a.id), hex(b.id))
        yield from message_changes(_subject(a if a.name else b), (old, a), (new, b))
    kept = {a for a, _ in pairs}
    yield from (_change("removed", a, hex(a.id), None) for a in _distinct(old.commands) if a not in kept)
    kept = {b for _, b in pairs}
    yield from (_change("added", b, None, hex(b.id)) for b in _distinct(new.commands) if b not in kept)


def _distinct(commands: Sequence[Command]) -> list[Command]:
    """A dispatcher that was inlined twice does not double its commands."""
    found = {(command.id, command.name or command.handler or command.arm): command for command in commands}
    return sorted(found.values(), key=lambda command: command.id)


def _by(key: Key, commands: list[Command]) -> dict[Hashable, list[Command]]:
    groups = defaultdict(list)
    for command in commands:
        if (value := key(command)) is not None:
            groups[value].append(command)
    return groups


def _may_be_one(a: Command, b: Command) -> bool:
    return a.name is None or b.name is None or a.name == b.name


def _change(change: str, command: Command, old: str | None, new: str | None) -> Change:
    return Change(change=change, what="command", subject=_subject(command), old=old, new=new, evidence="inferred")


def _subject(command: Command) -> str:
    return command.name or command.handler_name or f"{command.id:#x} of {command.dispatcher_name}"
