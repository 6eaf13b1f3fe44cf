"""Match the functions of two images: by their names, and otherwise by the weight of evidence.

Each pair gets odds from the traits that its functions share or lack. A function has at most one counterpart, so the
pairs that hold it compete, and that turns odds into probabilities. Each match is then evidence for its callers, its
callees and its neighbours in the next round. Every round judges all pairs anew, so an early mistake can be undone.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from anefw import Change, Function
from anefw_symbolic.diff.likeness import ORDER, Likeness, Numbers, Pairs, union
from anefw_symbolic.diff.side import Matches, Side
from anefw_symbolic.diff.traits import profiles

_WEIGHTS = {
    "text": (0.0, 0.9, -5.3, 0.0),
    "numbers": (0.0, 3.3, -2.5, -0.6),
    "roles": (0.0, 0.7, -4.8, -0.2),
    "shapes": (0.0, 1.6, 0.0, -2.0),
    "code": (0.0, 1.3, 0.0, 0.0),
    "slots": (4.8, 0.0, 0.0, -5.0),
    "callees": (0.0, 0.0, -6.7, 0.0),
    "callers": (0.0, 4.3, -2.2, -4.0),
    "before": (1.8, 0.0, -3.9, -1.3),
    "after": (2.7, 0.0, -4.4, -1.1),
    "sharers": (0.0, 0.0, -3.8, 0.0),
    "order": (0.8, 0.3, 0.0, 1.4),
}
_BIAS = -1.4
_ROUNDS = 10
_MIN_PROBABILITY = 0.9
_MIN_TO_SPREAD = 0.7
_MIN_TO_KEEP = 1e-4
_MAX_LOG_ODDS = 30
_MESSAGE_ROUNDS = 30


class Match(NamedTuple):
    address: int
    """Of the function in the new image."""
    probability: float
    basis: tuple[str, ...]
    """What speaks for it, the strongest first: `name`, or families of traits and links."""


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
            best = min(before, after, key=lambda function: ("symbol", "string", None).index(function.named_by))
            addresses = {"old": hex(before.address), "new": hex(after.address)}
            yield Change(change="matched", what="function", subject=best.name, evidence="inferred", **addresses)


class Contest:
    """The pairs that are still in the running, with the evidence for each."""

    def __init__(self, old: Side, new: Side) -> None:
        self._olds, self._news = (sorted(side.functions.values(), key=lambda one: one.address) for side in (old, new))
        self._likeness = Likeness(profiles(old), profiles(new))
        stems: dict[str, int] = {}
        self._symbols = [
            np.array([stems.setdefault(_stem(one), len(stems)) if one.named_by == "symbol" else -1 for one in side])
            for side in (self._olds, self._news)
        ]
        self._namesakes = _namesakes(self._olds, self._news)
        self.pairs = self._namesakes.where(slice(0))
        self.probabilities = np.zeros(0)
        self.measures: dict[str, Numbers] = {}

    def judge(self) -> bool:
        """Weigh all pairs by the matches so far. Returns whether the matches changed."""
        matched = self._matched()
        families = self._likeness.families(matched)
        kept = self.pairs.where(self.probabilities >= _MIN_TO_KEEP)
        self.pairs = self._allowed(union(kept, self._likeness.proposals(families.values(), matched)))
        self.measures = {name: family.measures(self.pairs) for name, family in families.items()}
        self.measures[ORDER] = self._likeness.order(self.pairs, matched)
        self.probabilities = _probabilities(self.pairs, _BIAS + sum(self._evidence().values()))
        return not np.array_equal(matched, self._matched())

    def matches(self) -> Iterator[tuple[int, Match]]:
        for a, b in zip(*self._namesakes, strict=True):
            yield self._olds[a].address, Match(self._news[b].address, 1.0, ("name",))
        evidence = self._evidence()
        for index in np.flatnonzero(self.probabilities >= _MIN_PROBABILITY):
            basis = sorted((name for name in evidence if evidence[name][index] > 0), key=lambda n: -evidence[n][index])
            match = Match(self._news[self.pairs.new[index]].address, float(self.probabilities[index]), tuple(basis))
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


def _stem(function: Function) -> str:
    """Without what a compiler appends to a specialised copy, like `.isra.0`."""
    return function.name.partition(".")[0]


def _namesakes(olds: list[Function], news: list[Function]) -> Pairs:
    before, after = _by_name(olds), _by_name(news)
    pairs = [(*group, *after[name]) for name, group in before.items() if len(group) == 1 == len(after.get(name, ()))]
    return Pairs(*np.array(pairs, np.int64).reshape(-1, 2).T)


def _by_name(functions: list[Function]) -> Mapping[str, list[int]]:
    """A name from a string may be that of an inlined callee, so it counts only as that string does."""
    positions = defaultdict(list)
    for position, function in enumerate(functions):
        if function.named_by not in (None, "string"):
            positions[_stem(function)].append(position)
    return positions


def _probabilities(pairs: Pairs, log_odds: Numbers) -> Numbers:
    """The chance of each pair, given that a function is in one pair at most. This is belief propagation."""
    odds = np.exp(np.minimum(log_odds, _MAX_LOG_ODDS))
    is_free = np.ones(len(odds))
    for _ in range(_MESSAGE_ROUNDS):
        claims = odds / (1 + _rivals(pairs.old, odds * is_free))
        is_free = 1 / (1 + _rivals(pairs.new, claims))
    return claims * is_free / (1 + claims * is_free)


def _rivals(functions, amounts):
    """For each pair, the sum over the other pairs that hold the same function."""
    return np.maximum(np.bincount(functions, amounts)[functions] - amounts, 0)
