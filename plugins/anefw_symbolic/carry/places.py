"""What the searches for a counterpart share."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from anefw.code import NoteKey

Key = TypeVar("Key", bound=Hashable)
Choice = TypeVar("Choice", bound=Hashable)

_MIN_SHARE = 2 / 3


class Placed(NamedTuple):
    key: NoteKey
    """In the new version."""
    basis: str
    """What shows it, to follow the word `by`."""


class NoPlace(Exception):
    """Its message says why something has no counterpart."""


def elected(votes: Mapping[Key, Counter[Choice]]) -> dict[Key, Choice]:
    """Each key's choice, where one has two thirds of its votes."""
    winners = {key: own.most_common(1)[0] for key, own in votes.items() if own}
    return {key: choice for key, (choice, count) in winners.items() if count >= _MIN_SHARE * votes[key].total()}


def grouped(pairs: Iterable[tuple[Key, Choice]]) -> dict[Key, list[Choice]]:
    groups: dict[Key, list[Choice]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups
