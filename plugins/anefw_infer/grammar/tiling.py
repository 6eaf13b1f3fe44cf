"""Find every way of reading a record's length under which records fill the tasks exactly.

A few tasks that are trusted refute nearly all rules. The rules that are left may each miss some of the other tasks, and
pay for those dearly.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, islice, permutations
from typing import Literal, NamedTuple

import numpy as np

from anefw_infer.grammar.framing import MAX_HEADER, Span
from anefw_infer.grammar.sampling import Array
from anefw_infer.grammar.surprise import Surprise

MISSED_TASK = 2
"""A task that records do not fill costs so many times its words, so that explaining more comes before saving bits."""
_MOST_REPEATS = 2
"""A compiler may emit one record twice in a task. A word that occurs more often is most likely a value."""


class Length(NamedTuple):
    """How a record word says how many values follow it."""

    form: Literal["single", "count", "mask"]
    lsb: int = 0
    width: int = 0
    bias: int = 1

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.lsb

    def count(self, word: int) -> int:
        number = (word & self.mask) >> self.lsb
        return self.bias + (number.bit_count() if self.form == "mask" else number)

    def steps(self, word: int) -> Sequence[int]:
        """The distance, in words, of each value's register from the record's address."""
        number = (word & self.mask) >> self.lsb
        if self.form == "mask":
            return [0, *(bit + 1 for bit in range(self.width) if number >> bit & 1)]
        return range(number + self.bias)


class Tagging(NamedTuple):
    """The bits that tell record kinds apart, and their value for each kind. A third kind has a single value."""

    lsb: int
    width: int
    values: tuple[int, ...]

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.lsb

    def kind(self, word: int) -> int:
        return self.values.index((word & self.mask) >> self.lsb)


class Tiling(NamedTuple):
    """One division of the tasks into records, with the rules for each kind that give it."""

    header_words: int
    tagging: Tagging
    lengths: tuple[tuple[Length, ...], ...]

    def starts(self, span: Span, header_words: int) -> list[int] | None:
        """Where the task's records start, or `None` if they do not fill it."""
        starts: list[int] = []
        position = header_words
        while position < span.used:
            word = span.words[position]
            if (word & self.tagging.mask) >> self.tagging.lsb not in self.tagging.values:
                return None
            count = self.count(word)
            if not count or _is_filler(span, [*starts[-_MOST_REPEATS:], position]):
                return None
            starts.append(position)
            position += 1 + count
        return starts if starts and position <= len(span.words) else None

    def count(self, word: int) -> int:
        """How many values follow a record word."""
        return self.lengths[self.tagging.kind(word)][0].count(word)


def _is_filler(span: Span, starts: Sequence[int]) -> bool:
    """Whether these records in a row are too many copies of one: then they are a run of equal values."""
    return len(starts) > _MOST_REPEATS and len({span.words[start] for start in starts}) == 1


LENGTHS = (
    Length("single"),
    *(Length("count", lsb, width, bias) for width in range(2, 9) for lsb in range(33 - width) for bias in (1, 0)),
    *(Length("mask", lsb, width) for width in range(3, 25) for lsb in range(33 - width)),
)
ONE_KIND = [Tagging(0, 0, (0,))]
TWO_KINDS = [Tagging(bit, 1, (0, 1)) for bit in range(31, -1, -1)]
THREE_KINDS = [
    Tagging(lsb, 2, values)
    for lsb in range(30, -1, -1)
    for values in permutations(range(4), 3)
    if values[0] < values[1]
]

_LSB, _BIAS, _MASK = (np.array([getattr(rule, name) for rule in LENGTHS]) for name in ("lsb", "bias", "mask"))
_IS_MASK = np.array([rule.form == "mask" for rule in LENGTHS])
_SINGLE = LENGTHS.index(Length("single"))
_NO_KIND = 3
_FEW_ENOUGH = 2000
_MOST_PAIRED_TASKS = 12
_TASKS_PER_MISS = 3
"""After the tasks that a tiling must fill, it may miss one in so many."""
_MOST_CANDIDATES = 300_000
_MOST_WORK = 300_000_000
"""Candidates times words, for all taggings together: a few seconds. Bytes that refute no rule would take minutes."""
_FIRST_BEAM = (2000, 1500, 800, 400, 200, 100, 40)
_BEAM = (_MOST_CANDIDATES,) * len(_FIRST_BEAM) + (1000, 600, 400, 200)
"""How many distinct tilings are kept after each task: first for each tagging, and then for all together."""
_MOST_TILINGS = 24
_MOST_ALIKE = 4
"""Taggings that give the same records, and would otherwise crowd out the rest."""
_FLAW = 6
"""Bits, for a record word that recurs in its task and for an extra header word."""


class _Task:
    """A task, with the end and the cost of a record at each position under each rule."""

    def __init__(self, span: Span, surprise: Surprise) -> None:
        self.words = np.array(span.words[: span.used], dtype=np.int64)
        self.span = span
        self.end = span.used
        self.dead = span.used + 1
        """Where a record that is impossible leads."""
        self.cost_if_missed = MISSED_TASK * surprise.without_records(span)
        numbers = (self.words[:, None] & _MASK) >> _LSB
        counts = np.where(_IS_MASK, np.bitwise_count(numbers), numbers) + _BIAS
        after = np.arange(self.end)[:, None] + 1 + counts
        # Values recur within a task, and record words seldom do. So two records in a row whose words both recur are
        # taken for values, unless they are one record and its repetition.
        _, index, occurrences = np.unique(self.words, return_inverse=True, return_counts=True)
        recurs = np.append(occurrences[index] > 1, False)
        following_record = np.minimum(after, self.end)
        is_same_word = np.append(index, -1)[following_record] == index[:, None]
        is_repetition = is_same_word & (occurrences[index] <= _MOST_REPEATS)[:, None]
        both_recur = recurs[:-1, None] & recurs[following_record] & ~is_repetition
        broken = (counts == 0) | (after > len(span.words)) | both_recur
        self.after = np.where(broken, self.dead, following_record)
        following = surprise.after_each_word(span)
        cost = np.take_along_axis(following, np.minimum(counts + 1, following.shape[1] - 1), axis=1)
        # One sum then gives both a tiling's cost, in its high half, and a hash of its records.
        marks = np.random.default_rng(0).integers(1 << 22, size=(self.end, 1))
        self.score = (cost + _FLAW * recurs[:-1, None] << 32) + marks
        self.header_score = surprise.of_header(span) << 32

    def kinds(self, taggings: Sequence[Tagging]) -> Array:
        """For each tagging, each word's kind."""
        lsbs, masks, tables = _tag_tables(tuple(taggings))
        return np.take_along_axis(tables, (self.words & masks) >> lsbs, axis=1)


@cache
def _tag_tables(taggings: tuple[Tagging, ...]) -> tuple[Array, Array, Array]:
    tables = [[t.values.index(tag) if tag in t.values else _NO_KIND for tag in range(4)] for t in taggings]
    return np.array([[t.lsb] for t in taggings]), np.array([[t.mask] for t in taggings]), np.array(tables)


class Tiler:
    def __init__(self, trusted: Sequence[Span], others: Sequence[Span], shortest_header: int) -> None:
        """A tiling must fill the first few of the `trusted` tasks that it is tried on."""
        # Tasks of different lengths refute different rules, and short ones do it soonest.
        by_length = sorted(set(trusted), key=lambda span: (len(span.words) - span.used > 1, span.used, span))
        unlike = list({span.used: span for span in by_length}.values())
        unlike = [*unlike[:2], *unlike[:: len(unlike) // 6 + 1], *unlike]
        spans = list(dict.fromkeys([*unlike, *by_length, *others]))
        surprise = Surprise(spans)
        self.tasks = [_Task(span, surprise) for span in spans]
        self.required = min(len(by_length), _MOST_PAIRED_TASKS)
        self.headers = np.arange(shortest_header, min(MAX_HEADER + 1, *(span.used for span in trusted)))

    def tilings(self, taggings: Sequence[Tagging]) -> list[Tiling]:
        """The distinct tilings under these taggings, those whose records best predict what follows them first."""
        if not len(self.headers):
            return []
        words = int(np.mean([task.end for task in self.tasks[: self.required]]))
        most = min(_MOST_CANDIDATES, _MOST_WORK // (words * len(taggings)))
        found = (self._pairs(number, tagging)[:, :most] for number, tagging in enumerate(taggings))
        candidates = np.concatenate([self._sift(some, taggings, _FIRST_BEAM)[0] for some in found], axis=1)
        candidates, paths, used, cost = self._sift(candidates, taggings, _BEAM + _BEAM[-1:] * len(self.tasks))
        complete = np.flatnonzero(used == (1 << len(taggings[0].values)) - 1)
        order = complete[np.argsort(cost[complete], kind="stable")]
        alike = _grouped(taggings, candidates[:, order], paths[order])
        fewer = (sorted(group, key=self._rarest_kind, reverse=True)[:_MOST_ALIKE] for group in alike)
        return list(islice(chain.from_iterable(fewer), _MOST_TILINGS))

    def _rarest_kind(self, tiling: Tiling) -> int:
        """Its number of records. A tag that only a few records have is likelier some bit of their address."""
        starts = ((task.span, tiling.starts(task.span, tiling.header_words) or ()) for task in self.tasks[:8])
        kinds = Counter(tiling.tagging.kind(span.words[start]) for span, found in starts for start in found)
        return min(kinds[kind] for kind in range(len(tiling.lengths)))

    def _sift(self, candidates: Array, taggings: Sequence[Tagging], beam: Sequence[int]) -> tuple[Array, ...]:
        """The candidates that tile enough tasks, with their records' hash, the kinds that they use, and their cost.

        One task is tried for each entry of `beam`.
        """
        paths, used, cost, misses = np.zeros((4, candidates.shape[1]), np.int64)
        for count, (task, room) in enumerate(zip(self.tasks, beam, strict=False), 1):
            kinds = task.kinds(taggings)
            outcome = _walk(task, kinds, candidates, candidates[1])
            # Some tasks may have one more header word.
            longer = outcome[0] == 0
            outcome[:, longer] = _walk(task, kinds, candidates[:, longer], candidates[1, longer] + 1)
            kinds_used, score = outcome
            paths = paths * 1_000_003 + score
            used |= kinds_used
            misses += kinds_used == 0
            cost += np.where(kinds_used, (score >> 32) + np.where(longer, _FLAW, 0), task.cost_if_missed)
            keep = np.flatnonzero(misses <= self._allowed_misses(count))
            _, first = np.unique(paths[keep], return_index=True)
            if len(first) > room:
                keep = keep[cost[keep] <= np.partition(cost[keep[first]], room)[room]]
            candidates = candidates[:, keep]
            paths, used, cost, misses = (each[keep] for each in (paths, used, cost, misses))
        return candidates, paths, used, cost

    def _allowed_misses(self, tried: int) -> int:
        return 0 if tried <= self.required else tried // _TASKS_PER_MISS - self.required // _TASKS_PER_MISS + 1

    def _pairs(self, number: int, tagging: Tagging) -> Array:
        """Rows of tagging, header length and two rules, for the pairs of rules that tile a few tasks."""
        first = np.flatnonzero(_MASK & tagging.mask == 0)
        second = first if tagging.width else first[:1]
        alive = np.tile(_pack(np.ones(len(second), bool)), (len(self.headers), len(first), 1))
        for task in self.tasks[: self.required]:
            tiles = _tiles_from(task, task.kinds([tagging])[0], first, second)
            alive &= tiles[self.headers] | tiles[self.headers + 1]
            rows = alive.any(axis=(0, 2))
            alive, first = alive[:, rows], first[rows]
            if np.bitwise_count(alive).sum() < _FEW_ENOUGH:
                break
        header, row, chunk = np.nonzero(alive)
        entry, bit = np.nonzero(np.unpackbits(alive[header, row, chunk][:, None].view(np.uint8), axis=1))
        found = [np.full(len(entry), number), self.headers[header[entry]], first[row[entry]]]
        return np.array([*found, second[64 * chunk[entry] + bit]])


def _pack(flags: Array) -> Array:
    packed = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1)
    return packed.view(np.uint64)


def _tiles_from(task: _Task, kinds: Array, first: Array, second: Array) -> Array:
    """For each position and each rule of the first kind, the set of second rules that reach the end from there."""
    everything = _pack(np.ones(len(second), bool))
    tiles = np.zeros((task.dead + 1, len(first), len(everything)), np.uint64)
    tiles[task.end] = everything
    rows = np.arange(len(first))
    for position in range(task.end - 1, 0, -1):
        after = task.after[position]
        if kinds[position] == 0:
            tiles[position] = tiles[after[first], rows]
        elif kinds[position] == 1:
            targets = np.flatnonzero(np.bincount(after[second])[: task.dead])
            for target, rules in zip(targets, _pack(after[second] == targets[:, None]), strict=True):
                tiles[position] |= tiles[target] & rules
        elif kinds[position] == 2:
            tiles[position] = tiles[after[0]]
    return tiles


def _walk(task: _Task, kinds: Array, candidates: Array, position: Array) -> Array:
    """Rows of the set of kinds that each candidate uses, which is empty if it does not fit, and of its score."""
    outcome = np.zeros((2, len(position)), np.int64)
    active = np.flatnonzero(position < task.end)
    position, row = position[active], candidates[0, active] * task.end
    rules = candidates[2, active] | candidates[3, active] << 16
    score = task.header_score[position]
    used = np.zeros(len(active), np.int64)
    while len(active):
        kind = kinds.take(row + position)
        entry = position * len(LENGTHS) + (rules >> 16 * kind & 0xFFFF)
        score += task.score.take(entry)
        used |= 1 << kind
        position = task.after.take(entry)
        done = np.flatnonzero((position == task.end) & (used < 1 << _NO_KIND))
        outcome[:, active[done]] = used[done], score[done]
        going = np.flatnonzero(position < task.end)
        active, position, row, rules, score, used = (x.take(going) for x in (active, position, row, rules, score, used))
    return outcome


def _grouped(taggings: Sequence[Tagging], candidates: Array, paths: Array) -> Iterable[list[Tiling]]:
    """For each division into records, its tilings. Each joins the candidates that differ only in their rules."""
    groups: dict[tuple[int, int, int], tuple[set[int], set[int]]] = {}
    for (tagging, header, first, second), path in zip(candidates.T.tolist(), paths.tolist(), strict=True):
        firsts, seconds = groups.setdefault((tagging, header, path), (set(), set()))
        firsts.add(first)
        seconds.add(second)
    alike = defaultdict(list)
    for (tagging, header, path), (firsts, seconds) in groups.items():
        # Where one rule serves both kinds, any bit passes for a tag. One that marks lone values may still be true.
        if not (taggings[tagging].width and firsts & seconds) or _SINGLE in firsts ^ seconds:
            kinds = (firsts, seconds, {_SINGLE})[: len(taggings[tagging].values)]
            rules = tuple(tuple(LENGTHS[i] for i in sorted(kind)) for kind in kinds)
            alike[path].append(Tiling(header, taggings[tagging], rules))
    return alike.values()
