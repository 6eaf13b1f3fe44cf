"""Measure how alike pairs of functions are, and propose the pairs that are worth measuring.

Functions go by their position in their image. Each family of traits is a sparse matrix for each side, with a row for
a function and a column for a trait. A trait weighs more the rarer it is (inverse document frequency).
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from anefw_symbolic.diff.traits import Profile

Positions = NDArray[np.int64]
Numbers = NDArray[np.float64]

TRAITS = ("text", "numbers", "roles", "shapes", "code", "slots", "inlined")
LINKS = ("callees", "callers", "before", "after", "sharers")
ORDER = "order"

# A trait that a whole image lacks says more of the compiler than of the function.
_ONE_SIDED_WEIGHT = 0.3
_PRIOR_WEIGHT = 1.0
"""Is added to each total, so that a share of next to nothing says next to nothing."""
_SMALL_GAP = 0.5
"""Half the weight of a trait that one function alone has."""
_MOST_PROPOSED = 400
"""A trait that would pair more functions proposes no match, though it still counts in one."""
_SHORTLIST = 6
_NEARBY = 3
"""How many unmatched functions are proposed on either side of where the link order expects one."""
_CHUNK = 1 << 14


class Pairs(NamedTuple):
    old: Positions
    new: Positions

    def where(self, chosen: NDArray[np.bool_] | Positions | slice) -> "Pairs":
        return Pairs(self.old[chosen], self.new[chosen])


def union(*parts: Pairs) -> Pairs:
    keys = np.unique(np.concatenate([part.old.astype(np.int64) << 32 | part.new for part in parts]))
    return Pairs(keys >> 32, keys & 0xFFFFFFFF)


class Family:
    """The traits of one kind that the functions of both images have."""

    def __init__(self, old: sparse.csr_array, new: sparse.csr_array) -> None:
        holders = [np.bincount(side.indices, minlength=side.shape[1]) for side in (old, new)]
        functions = old.shape[0] + new.shape[0]
        rarity = np.log1p(functions / np.maximum(holders[0] + holders[1], 1)) / np.log1p(functions)
        weights = sparse.diags_array(rarity * np.where(holders[0] * holders[1], 1, _ONE_SIDED_WEIGHT))
        self.old, self.new = (sparse.csr_array(side @ weights).sorted_indices() for side in (old, new))

    def measures(self, pairs: Pairs) -> Numbers:
        """For each pair: how much they share, that as a part of all, the part that only the smaller has, and any gap.

        Traits that only the larger function has say less, since it may have had a callee inlined. The last measure is
        near 1 for even a small difference, which is all that tells the copies of a template apart.
        """
        chunks = (pairs.where(slice(start, start + _CHUNK)) for start in range(0, len(pairs.old), _CHUNK))
        shared = np.concatenate([[], *(self.old[a].minimum(self.new[b]).sum(axis=1) for a, b in chunks)])
        old, new = self.old.sum(axis=1)[pairs.old], self.new.sum(axis=1)[pairs.new]
        unshared = old + new - 2 * shared
        total = shared + unshared + _PRIOR_WEIGHT
        lost = np.minimum(old, new) - shared
        return np.column_stack([np.log1p(shared), shared / total, lost / total, unshared / (unshared + _SMALL_GAP)])


class Likeness:
    def __init__(self, olds: Mapping[int, Profile], news: Mapping[int, Profile]) -> None:
        self._counts = len(olds), len(news)
        self._traits = {name: _trait_family(name, olds.values(), news.values()) for name in TRAITS}
        self._links = {name: (_link_matrix(name, olds), _link_matrix(name, news)) for name in LINKS}

    def families(self, matched: Pairs) -> dict[str, Family]:
        """Each match is a trait of the functions that are linked to it."""
        linked = {name: Family(old[:, matched.old], new[:, matched.new]) for name, (old, new) in self._links.items()}
        return self._traits | linked

    def proposals(self, families: Iterable[Family], matched: Pairs) -> Pairs:
        """For each unmatched function, those that share most of its rare traits and those that lie where it should."""
        olds, news = (np.setdiff1d(np.arange(count), taken) for count, taken in zip(self._counts, matched, strict=True))
        if not len(olds) or not len(news):
            return matched
        old, new = (
            sparse.hstack(parts, format="csr") for parts in zip(*((f.old, f.new) for f in families), strict=True)
        )
        alike = _most_alike(old[olds], new[news])
        # A match that is made already still has to beat the function that lies just where it should.
        rivals = _nearby(np.arange(self._counts[0]), np.arange(self._counts[1]), matched, 0)
        expected = union(_nearby(olds, news, matched, _NEARBY), rivals)
        expected_back = _nearby(news, olds, Pairs(matched.new, matched.old), _NEARBY)
        return union(Pairs(olds[alike.old], news[alike.new]), expected, Pairs(expected_back.new, expected_back.old))

    def order(self, pairs: Pairs, matched: Pairs) -> Numbers:
        """How well each pair fits between the matches around it: a linker keeps the order of the source.

        For each pair: on how many sides both lie equally far from one match, and how near they come to that. The
        first counts for more the better the order is kept elsewhere.
        """
        if not len(matched.old):
            return np.zeros((len(pairs.old), 2))
        misses = []
        for side in (-1, 1):
            for own, others in zip(pairs, matched, strict=True):
                anchor = _next_match(own, others, side)
                miss = np.abs((pairs.new - matched.new[anchor]) - (pairs.old - matched.old[anchor]))
                misses.append(np.where(anchor >= 0, miss, np.inf))
        nearness = np.maximum(1 - np.log1p(misses) / np.log1p(max(self._counts)), 0)
        breaks = np.count_nonzero(np.diff(np.argsort(matched.new)) != 1)
        steadiness = np.log(len(matched.new) / (breaks + 1))
        return np.column_stack([steadiness * np.equal(misses, 0).mean(axis=0), nearness.mean(axis=0)])


def _trait_family(name: str, olds: Iterable[Profile], news: Iterable[Profile]) -> Family:
    columns: dict[Hashable, int] = {}
    sides = []
    for side in (olds, news):
        rows = [profile.traits[name] for profile in side]
        indices = [columns.setdefault(trait, len(columns)) for row in rows for trait in row]
        # A trait counts for less each time that it is repeated.
        amounts = 1 + np.log([count for row in rows for count in row.values()])
        sides.append((amounts, indices, [len(row) for row in rows]))
    return Family(*(_matrix(*side, len(columns)) for side in sides))


def _link_matrix(name: str, functions: Mapping[int, Profile]) -> sparse.csr_array:
    positions = {address: position for position, address in enumerate(functions)}
    rows = [profile.links[name] for profile in functions.values()]
    indices = [positions[address] for row in rows for address in sorted(row)]
    return _matrix(np.ones(len(indices)), indices, [len(row) for row in rows], len(rows))


def _matrix(amounts: Numbers, indices: Sequence[int], lengths: Sequence[int], width: int) -> sparse.csr_array:
    return sparse.csr_array((amounts, np.array(indices, int), np.cumsum([0, *lengths])), shape=(len(lengths), width))


def _most_alike(old: sparse.csr_array, new: sparse.csr_array) -> Pairs:
    """For each row of either, the rows of the other with the greatest cosine over the rare columns."""
    holders = [np.bincount(side.indices, minlength=side.shape[1]) for side in (old, new)]
    rare = np.flatnonzero(holders[0] * holders[1] <= _MOST_PROPOSED)
    products = (old[:, rare] @ new[:, rare].T).tocoo()
    pairs = Pairs(products.row.astype(np.int64), products.col.astype(np.int64))
    lengths = [np.sqrt(side.power(2).sum(axis=1)) for side in (old, new)]
    cosines = products.data / lengths[0][pairs.old] / lengths[1][pairs.new]
    pairs = pairs.where(np.argsort(-cosines, kind="stable"))
    return pairs.where((_earlier_equals(pairs.old) < _SHORTLIST) | (_earlier_equals(pairs.new) < _SHORTLIST))


def _earlier_equals(values: Positions) -> Positions:
    """For each value, how often it has occurred before."""
    order = np.argsort(values, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(order)) - np.searchsorted(values[order], values[order])
    return counts


def _nearby(olds: Positions, news: Positions, matched: Pairs, reach: int) -> Pairs:
    """Each of `olds` with those of `news` that lie about as far from the matches before and after it."""
    if not len(matched.old):
        return matched
    found = []
    for side in (-1, 1):
        anchor = _next_match(olds, matched.old, side)
        expected = np.searchsorted(news, matched.new[anchor] + olds - matched.old[anchor])
        found += [Pairs(olds, news.take(expected + step, mode="clip")) for step in range(-reach, reach + 1)]
    return union(*found)


def _next_match(positions: Positions, matched: Positions, side: int) -> Positions:
    """For each position, the index in `matched` of the nearest one before it (-1) or after it (1). -1 is none."""
    order = np.argsort(matched)
    ranks = np.searchsorted(matched[order], positions, side="left" if side < 0 else "right")
    return np.append(order, -1)[ranks - 1 if side < 0 else ranks]
