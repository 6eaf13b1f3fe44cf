"""The functions that were added, removed or changed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from anefw import Change, Function
from anefw.code import without_parameters
from anefw_symbolic.diff.behaviour import Behaviour, Behaviours
from anefw_symbolic.diff.features import CALL, ENTRY, KINDS, NUMBER, OFFSET, STRING, Feature, Features
from anefw_symbolic.diff.side import Matches, Side
from anefw_symbolic.instructions import read_code

_ORDER = ("added", "removed", "changed", "renamed", "unsure", "inlined", "extracted")
_CELL = 48
"""In characters: no more features are listed once a cell is this long."""
_NAMED_BY = ("notes", "symbol", "string", None)
_REBUILT_SHARE, _REBUILT_COUNT = 0.1, 3
"""More doubtful differences than this, for each function that is the same and in all, suggest another compiler."""
_INLINED_SHARE = 0.75
"""Of a function's features, that its callers must have in the other image."""


class _Functions:
    """Those of one image that are compared, and what each does."""

    def __init__(self, side: Side, other: Side, identities: dict[int, Hashable]) -> None:
        self.side = side
        self.identities = identities
        self._behaviours = Behaviours(side, other, identities)
        self.addresses = [address for address in side.functions if self._behaviours.is_from_source(address)]
        self.unmatched = {one: self._behaviours.of(one) for one in self.addresses if one not in identities}
        self._known = dict(self.unmatched)
        self.inlined: set[int] = set()
        """The functions whose features the other image has in their callers."""

    def does_the_same(self, address: int, others: "_Functions", counterpart: int) -> bool:
        if self._behaviours.text_of(address) == others._behaviours.text_of(counterpart):
            return True
        is_alike = self[address].is_like(others[counterpart])
        for functions, key in ((self, address), (others, counterpart)):  # Only the features are needed again.
            functions._known[key] = functions[key]._replace(sure=frozenset(), possible=frozenset())
        return is_alike

    def __getitem__(self, address: int) -> Behaviour:
        if address not in self._known:
            self._known[address] = self._behaviours.of(address)
        return self._known[address]

    def within_reach(self, address: int) -> Features:
        """With those of the callees that the other image lacks: code may have moved into them."""
        own = self[address]
        callees = (self.unmatched[callee] for callee in own.callees.values() if callee in self.unmatched)
        return {feature: text for one in (*callees, own) for feature, text in one.features.items()}

    def features_against(self, address: int, others: Features) -> Features:
        """A callee that the other version has inlined counts as a part of the function."""
        features = dict(self[address].features)
        values = {feature.value for feature in others}
        pending = list(self[address].callees.items())
        seen = {address}
        for call, callee in pending:
            if call not in others and callee not in seen and _is_mostly_among(self[callee].features, values):
                seen.add(callee)
                self.inlined.add(callee)
                features.pop(call, None)
                features = {one: text for one, text in self[callee].features.items() if one.use != "result"} | features
                pending += self[callee].callees.items()
        return features


def function_changes(old: Side, new: Side, matches: Matches) -> Iterator[Change]:
    olds = _Functions(old, new, {a: a for a in matches})
    news = _Functions(new, old, {b: a for a, b in matches.items()})
    twins = [*_twins(olds, news, _effects), *_twins(olds, news, _outline)]
    rows = [row for a, b in twins if (row := _renaming(old.functions[a], new.functions[b]))]
    whole = set(olds.addresses), set(news.addresses)
    pairs = [(a, b) for a, b in sorted(matches.items()) if a in whole[0] and b in whole[1]]
    pairs += twins
    differing = [(a, b) for a, b in pairs if not olds.does_the_same(a, news, b)]
    differences = sorted((_Difference.of(olds, news, a, b) for a, b in differing), key=lambda one: one.rank)
    doubtful = sum(not one.is_sure for one in differences)
    is_rebuilt = doubtful > max(_REBUILT_SHARE * (len(pairs) - len(differing)), _REBUILT_COUNT)
    rows += (one.row("unsure" if is_rebuilt and not one.is_sure else "changed") for one in differences)
    for a in _largest_first(olds):
        rows.append(_row("inlined" if a in olds.inlined else "removed", old.functions[a], old=_summary(olds, a)))
    for b in _largest_first(news):
        rows.append(_row("extracted" if b in news.inlined else "added", new.functions[b], new=_summary(news, b)))
    yield from sorted(rows, key=lambda row: _ORDER.index(row.change))


def _twins(
    olds: _Functions, news: _Functions, key: Callable[[_Functions, int], Hashable | None]
) -> Iterator[tuple[int, int]]:
    """Pair off the unmatched functions that have one key. Nothing tells those apart, so their callers cannot either."""
    waiting: dict[Hashable, list[int]] = defaultdict(list)
    for b in news.unmatched:
        waiting[key(news, b)].append(b)
    for a in list(olds.unmatched):
        if (shared := key(olds, a)) is not None and waiting[shared]:
            b = waiting[shared].pop(0)
            olds.identities[a] = news.identities[b] = min(olds[a].sure, default=b"")
            del olds.unmatched[a], news.unmatched[b]
            yield a, b


def _effects(functions: _Functions, address: int) -> Hashable:
    return functions[address].sure


def _outline(functions: _Functions, address: int) -> Hashable | None:
    """It stays the same when only the layout of a structure changes. None if offsets are all that it has."""
    features = frozenset(feature for feature in functions[address].features if feature.kind != OFFSET)
    code = read_code(functions.side.image, address, functions.side.functions[address].size)
    return (features, tuple(instruction.mnemonic for instruction in code)) if features else None


def _renaming(old: Function, new: Function) -> Change | None:
    if old.named_by == new.named_by == "symbol" and old.name != new.name:
        return _row("renamed", new, old=without_parameters(old.name), new=without_parameters(new.name))
    return None


class _Difference(NamedTuple):
    """Between two versions of a function."""

    old: Function
    new: Function
    lost: Features
    gained: Features

    @classmethod
    def of(cls, olds: _Functions, news: _Functions, a: int, b: int) -> "_Difference":
        reached = olds.within_reach(a), news.within_reach(b)
        before, after = olds.features_against(a, reached[1]), news.features_against(b, reached[0])
        lost, gained = _missing(before, reached[1] | after), _missing(after, reached[0] | before)
        return cls(olds.side.functions[a], news.side.functions[b], lost, gained)

    @property
    def is_sure(self) -> bool:
        """Whether a compiler is unlikely to have made it: a call, a string, or values in the place of others."""
        lost, gained = (Counter((one.kind, one.use) for one in side) for side in (self.lost, self.gained))
        if not lost and not gained:
            return self.old.size == self.new.size
        is_replaced = any(isinstance(use, tuple) or use == "address" for _, use in lost.keys() & gained.keys())
        return bool(self._count(CALL, STRING)) or is_replaced or lost == gained

    @property
    def rank(self) -> tuple[int, ...]:
        """Offsets come last, since one new member of a structure shifts them everywhere."""
        has_only_offsets = 0 < self._count(OFFSET) == self._count(*KINDS)
        return has_only_offsets, -self._count(CALL, STRING), -self._count(NUMBER, ENTRY)

    def row(self, change: str) -> Change:
        cells = _listed(self.lost), _listed(self.gained)
        if not any(cells):
            cells = f"{self.old.size} bytes", f"{self.new.size} bytes, other logic or order"
        named = min(self.new, self.old, key=lambda function: _NAMED_BY.index(function.named_by))
        if not named.named_by and self.old.name != self.new.name:
            named = replace(named, name=f"{self.old.name}, now {self.new.name}")
        return _row(change, named, old=cells[0], new=cells[1])

    def _count(self, *kinds: str) -> int:
        return sum(feature.kind in kinds for feature in (*self.lost, *self.gained))


def _missing(own: Features, others: Features) -> Features:
    """A number that the other version has too is missing only if another has taken its place."""
    numbers = {feature.value for feature in others if feature.kind in (NUMBER, OFFSET)}
    replaced = {feature.use for feature in others if feature.kind == NUMBER and feature not in own} - {None}
    return {
        feature: text
        for feature, text in own.items()
        if feature not in others
        and (feature.kind not in (NUMBER, OFFSET) or feature.value not in numbers or feature.use in replaced)
    }


def _is_mostly_among(features: Iterable[Feature], values: set[Hashable]) -> bool:
    own = {feature.value for feature in features}
    return len(own & values) >= _INLINED_SHARE * len(own)


def _largest_first(functions: _Functions) -> list[int]:
    return sorted(functions.unmatched, key=lambda address: (-functions.side.functions[address].size, address))


def _summary(functions: _Functions, address: int) -> str:
    telling = {one: text for one, text in functions[address].features.items() if one.kind in (CALL, STRING)}
    return ", ".join(filter(None, (f"{functions.side.functions[address].size} bytes", _listed(telling))))


def _listed(features: Features) -> str | None:
    texts = list(dict.fromkeys(features[one] for one in sorted(features, key=lambda one: KINDS.index(one.kind))))
    shown: list[str] = []
    for text in texts:
        if shown and len(", ".join([*shown, text])) > _CELL:
            return f"{', '.join(shown)}, and {len(texts) - len(shown)} more"
        shown.append(text)
    return ", ".join(shown) or None


def _row(change: str, function: Function, *, old: str | None = None, new: str | None = None) -> Change:
    subject = without_parameters(function.name)
    return Change(change=change, what="function", subject=subject, old=old, new=new, evidence="inferred")
