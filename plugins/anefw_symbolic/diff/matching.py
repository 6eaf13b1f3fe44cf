"""Match the functions of two images: by name, by role, by equal code, and then by likeness.

Likeness is the cosine of two sets of traits, weighted by inverse document frequency. Each match is a new trait for its
callers and callees, so a logger that is matched by its string helps to match those that call it in the next round.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping

from anefw import Change
from anefw_symbolic.diff.side import Matches, Side
from anefw_symbolic.diff.traits import Profile, profiles

# Matches spread by one call in each round.
_ROUNDS = 12
# A match must be this alike, and this far ahead of its best rival.
_MIN_LIKENESS, _MIN_LEAD = 0.5, 0.15
_MIN_SHARED_TRAITS = 2
# A trait that a whole image lacks says more of the compiler than of the function.
_ONE_SIDED_WEIGHT = 0.3
_COMMON = 60
"""A trait that more functions have proposes no match, though it still counts in one."""

Traits = dict[int, set[Hashable]]


def match_functions(old: Side, new: Side) -> Matches:
    before, after = profiles(old), profiles(new)
    matches: Matches = {}

    def add(pairs: Iterable[tuple[int, int]]) -> int:
        taken, known = set(matches.values()), len(matches)
        for a, b in pairs:
            # Two symbols that differ are two functions, however alike.
            differ = old.functions[a].named_by == new.functions[b].named_by == "symbol" and _stem(old, a) != _stem(
                new, b
            )
            if a not in matches and b not in taken and not differ:
                matches[a] = b
                taken.add(b)
        return len(matches) - known

    for keys in (_names, _handled_commands):
        add(_unique_pairs(keys(old), keys(new)))
    add(_unique_pairs(*(((profile.body, address) for address, profile in side.items()) for side in (before, after))))
    for _ in range(_ROUNDS):
        olds = _open_traits(before, {a: a for a in matches})
        news = _open_traits(after, {b: a for a, b in matches.items()})
        if not add(_likeliest_pairs(olds, news)):
            break
    return matches


def carried_names(old: Side, new: Side, matches: Matches) -> Iterator[Change]:
    """The matches that tell something: those whose functions are not called alike already."""
    for before, after in ((old.functions[a], new.functions[b]) for a, b in sorted(matches.items())):
        if before.name != after.name:
            best = min(before, after, key=lambda function: ("symbol", "string", None).index(function.named_by))
            addresses = {"old": hex(before.address), "new": hex(after.address)}
            yield Change(change="matched", what="function", subject=best.name, evidence="inferred", **addresses)


def _stem(side: Side, address: int) -> str:
    """Without what a compiler appends to a specialised copy, like `.isra.0`."""
    return side.functions[address].name.partition(".")[0]


def _names(side: Side) -> Iterator[tuple[Hashable, int]]:
    return ((_stem(side, address), address) for address, function in side.functions.items() if function.named_by)


def _handled_commands(side: Side) -> Iterator[tuple[Hashable, int]]:
    return ((one.name, one.handler) for one in side.commands if one.name and one.handler in side.functions)


def _unique_pairs(*sides: Iterable[tuple[Hashable, int]]) -> list[tuple[int, int]]:
    """The functions that, each on its side, are alone in having some key."""
    olds, news = (_grouped(side) for side in sides)
    return [(*group, *news[key]) for key, group in olds.items() if len(group) == 1 == len(news.get(key, ()))]  # type: ignore[misc]


def _grouped(pairs: Iterable[tuple[Hashable, int]]) -> dict[Hashable, set[int]]:
    groups = defaultdict(set)
    for key, address in pairs:
        groups[key].add(address)
    return groups


def _open_traits(functions: Mapping[int, Profile], matched: Mapping[int, int]) -> Traits:
    """Those of the functions not matched yet, with their matched callers and callees, by old address."""
    traits = {address: set(profile.traits) for address, profile in functions.items() if address not in matched}
    for caller, profile in functions.items():
        for callee in profile.callees:
            if caller in traits and callee in matched:
                traits[caller].add(("calls", matched[callee]))
            elif callee in traits and caller in matched:
                traits[callee].add(("called by", matched[caller]))
    return traits


def _likeliest_pairs(olds: Traits, news: Traits) -> list[tuple[int, int]]:
    """The pairs in which each is clearly the other's best. Rare traits weigh most."""
    holders = [_grouped((trait, address) for address, own in side.items() for trait in own) for side in (olds, news)]
    frequency = Counter(trait for side in (olds, news) for own in side.values() for trait in own)
    weight = {
        trait: math.log(1 + (len(olds) + len(news)) / times)
        * (1 if trait in holders[0] and trait in holders[1] else _ONE_SIDED_WEIGHT)
        for trait, times in frequency.items()
    }

    def total(traits: set[Hashable]) -> float:
        return math.fsum(map(weight.__getitem__, traits))

    sizes = [{address: total(own) for address, own in side.items()} for side in (olds, news)]
    scores = {}
    for a, own in olds.items():
        for b in {b for trait in own if frequency[trait] <= _COMMON for b in holders[1].get(trait, ())}:
            scores[a, b] = total(own & news[b]) / math.sqrt(sizes[0][a] * sizes[1][b])
    agreed = _clear_winners(scores, lambda pair: pair[0]) & _clear_winners(scores, lambda pair: pair[1])
    return sorted((a, b) for a, b in agreed if len(olds[a] & news[b]) >= _MIN_SHARED_TRAITS)


def _clear_winners(
    scores: Mapping[tuple[int, int], float], contest: Callable[[tuple[int, int]], int]
) -> set[tuple[int, int]]:
    entries = defaultdict(list)
    for pair, score in scores.items():
        entries[contest(pair)].append((score, pair))
    ranked = (sorted(rivals, reverse=True) for rivals in entries.values())
    return {
        best[1]
        for best, *others in ranked
        if best[0] >= _MIN_LIKENESS and (not others or best[0] - others[0][0] >= _MIN_LEAD)
    }
