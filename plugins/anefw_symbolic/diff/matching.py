"""Match the functions of two images: by their names, and otherwise by the weight of evidence.

Each pair gets odds from the traits that its functions share or lack. A function has at most one counterpart, so the
pairs that hold it compete, and that turns odds into probabilities. Each match is then evidence for its callers, its
callees and its neighbours in the next round. Every round judges all pairs anew, so an early mistake can be undone.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from anefw import Change, Function
from anefw_symbolic.diff.likeness import ORDER, Likeness, Numbers, Pairs, Positions, union
from anefw_symbolic.diff.side import Matches, Side
from anefw_symbolic.diff.traits import profiles

# Log odds for each unit of what `Family.measures` and `Likeness.order` give. They are the most likely weights for the
# pairs of versions that docs/measurements.md calls fitted, with the sign of each fixed beforehand.
_WEIGHTS = {
    "text": (0.0, 0.0, -3.6, -0.7),
    "numbers": (0.0, 0.0, -0.9, 0.0),
    "roles": (0.9, 2.5, -3.4, -1.8),
    "shapes": (0.0, 4.3, -1.8, -0.6),
    "code": (0.3, 1.8, -1.2, 0.0),
    "slots": (4.3, 0.0, 0.0, -2.5),
    "inlined": (0.5, 7.7, 0.0, -2.6),
    "callees": (0.0, 0.0, -1.8, 0.0),
    "callers": (3.1, 1.9, -1.8, -2.2),
    "before": (0.0, 0.0, -2.0, -3.3),
    "after": (2.5, 2.9, -2.1, -1.9),
    "sharers": (0.0, 0.8, -2.7, -0.4),
    ORDER: (0.6, 3.8),
}
_BIAS = -2.1
_OVERWHELMING_SHARE = 0.75
"""More than half, so that at most one of a function's pairs has it."""
_WORDS = {
    **dict.fromkeys(("text", "numbers", "inlined"), "constants"),
    **dict.fromkeys(("shapes", "code"), "instructions"),
    **dict.fromkeys(("slots", "before", "after"), "place in a table"),
    "roles": "role",
    "callees": "callees",
    "callers": "callers",
    "sharers": "data",
    ORDER: "neighbours",
}
_MIN_PROBABILITY = 0.95
_MIN_TO_SPREAD = 0.6
"""A pair that is this likely is evidence for others. Above a half, no function is in two."""
# Matches spread by one link in each round.
_ROUNDS = 10
_MAX_LOG_ODDS = 200
"""Keeps sums of odds within floating point."""
_MESSAGE_ROUNDS = 30
_NAME_SOURCES = ("notes", "symbol", "string", None)
"""The best comes first."""

Names = list[str | None]
"""Of the functions of one image, in order."""


class Match(NamedTuple):
    address: int
    """Of the function in the new image."""
    basis: str
    """What speaks most for it, in words."""


def match_functions(old: Side, new: Side) -> Matches:
    return {address: match.address for address, match in explained_matches(old, new).items()}


def explained_matches(old: Side, new: Side) -> dict[int, Match]:
    """By the address of the old function."""
    if not old.functions or not new.functions:
        return {}
    contest = Contest(old, new)
    for _ in range(_ROUNDS):
        if not contest.judge():
            break
    return dict(contest.matches())


def carried_names(old: Side, new: Side, matches: Matches) -> Iterator[Change]:
    """The matches that tell something: those whose functions are not called alike already."""
    for before, after in ((old.functions[a], new.functions[b]) for a, b in sorted(matches.items())):
        if before.name != after.name:
            best = min(before, after, key=lambda function: _NAME_SOURCES.index(function.named_by))
            addresses = {"old": hex(before.address), "new": hex(after.address)}
            yield Change(change="matched", what="function", subject=best.name, evidence="inferred", **addresses)


class Contest:
    """The pairs that are still in the running, with the evidence for each."""

    def __init__(self, old: Side, new: Side) -> None:
        self._olds, self._news = (sorted(side.functions.values(), key=lambda one: one.address) for side in (old, new))
        self._likeness = Likeness(profiles(old), profiles(new))
        symbols = [_symbols(old, self._olds), _symbols(new, self._news)]
        numbers: dict[str | None, int] = {None: -1}
        self._symbols = [np.array([numbers.setdefault(name, len(numbers)) for name in side]) for side in symbols]
        self._namesakes = _namesakes([_given_names(old, self._olds), _given_names(new, self._news)], symbols)
        self.pairs = self._namesakes.where(slice(0))
        self.probabilities = np.zeros(0)
        self.measures: dict[str, Numbers] = {}

    def judge(self) -> bool:
        """Weigh all pairs by the matches so far. Returns whether the matches changed."""
        matched = self._matched()
        families = self._likeness.families(matched)
        self.pairs = self._allowed(union(self.pairs, self._likeness.proposals(families.values(), matched)))
        self.measures = {name: family.measures(self.pairs) for name, family in families.items()}
        self.measures[ORDER] = self._likeness.order(self.pairs, matched)
        self.probabilities = _probabilities(self.pairs, _BIAS + np.sum(list(self._evidence().values()), axis=0))
        return not np.array_equal(matched, self._matched())

    def matches(self) -> Iterator[tuple[int, Match]]:
        for a, b in zip(*self._namesakes, strict=True):
            yield self._olds[a].address, Match(self._news[b].address, "its name")
        evidence = self._evidence()
        for index in np.flatnonzero(self.probabilities >= _MIN_PROBABILITY):
            strongest = sorted(evidence, key=lambda name: -evidence[name][index])[:2]
            words = dict.fromkeys(_WORDS[name] for name in strongest if evidence[name][index] > 0)
            match = Match(self._news[self.pairs.new[index]].address, f"its {' and '.join(words)}")
            yield self._olds[self.pairs.old[index]].address, match

    def _matched(self) -> Pairs:
        return union(self._namesakes, self.pairs.where(self.probabilities >= _MIN_TO_SPREAD))

    def _evidence(self) -> dict[str, Numbers]:
        return {name: measures @ _WEIGHTS[name] for name, measures in self.measures.items()}

    def _allowed(self, pairs: Pairs) -> Pairs:
        """Two symbols that differ are two functions, however alike."""
        old, new = self._symbols[0][pairs.old], self._symbols[1][pairs.new]
        is_taken = np.isin(pairs.old, self._namesakes.old) | np.isin(pairs.new, self._namesakes.new)
        return pairs.where(~is_taken & ((old == new) | (old < 0) | (new < 0)))


def _given_names(side: Side, functions: list[Function]) -> Names:
    """A name from a string may be that of an inlined callee, so it counts only as that string does."""
    noted = side.image.notes.names
    return [noted.get(one.address, one.name) if one.named_by in ("notes", "symbol") else None for one in functions]


def _symbols(side: Side, functions: list[Function]) -> Names:
    """Even where the user has given another name, and without what a compiler appends to a copy, like `.isra.0`."""
    symbols = {one.address: one for one in reversed(side.image.symbols) if one.kind == "function"}
    names = (
        symbols[one.address].name if one.address in symbols else side.image.imports.get(one.address)
        for one in functions
    )
    return [name and name.partition(".")[0] for name in names]


def _namesakes(*namings: list[Names]) -> Pairs:
    """The functions that are alone in having some name, each on its side. An earlier naming goes first."""
    pairs: dict[int, int] = {}
    for naming in namings:
        before, after = map(_unique_positions, naming)
        taken = set(pairs.values())
        pairs = {before[name]: after[name] for name in before if name in after and after[name] not in taken} | pairs
    return Pairs(*np.array(sorted(pairs.items()), np.int64).reshape(-1, 2).T)


def _unique_positions(names: Names) -> dict[str, int]:
    counts = Counter(names)
    return {name: position for position, name in enumerate(names) if name and counts[name] == 1}


def _probabilities(pairs: Pairs, log_odds: Numbers) -> Numbers:
    """The chance of each pair, given that a function is in one pair at most. This is belief propagation."""
    odds = np.exp(np.minimum(log_odds, _MAX_LOG_ODDS))
    is_free = np.ones(len(odds))
    for _ in range(_MESSAGE_ROUNDS):
        claims = odds / (1 + _rivals(pairs.old, odds * is_free))
        is_free = 1 / (1 + _rivals(pairs.new, claims))
    return claims * is_free / (1 + claims * is_free)


def _rivals(functions: Positions, amounts: Numbers) -> Numbers:
    """For each pair, the sum over the other pairs that hold the same function."""
    totals = np.bincount(functions, amounts)[functions]
    # To take an overwhelming amount from its total would leave only rounding errors.
    is_leader = amounts > _OVERWHELMING_SHARE * totals
    rest = np.bincount(functions, np.where(is_leader, 0, amounts))[functions]
    return np.where(is_leader, rest, totals - amounts)
