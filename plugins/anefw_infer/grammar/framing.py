"""Find where tasks start and end: by a size in each header, or by a link to the next.

Every field that could be either is followed through the streams, all at once. Those that fit most streams are ranked by
how alike the headers are that they lead to.
"""

from collections.abc import Iterator, Sequence
from math import gcd
from typing import NamedTuple

import numpy as np

from anefw.spec import Bits
from anefw_infer.grammar.sampling import ODD_SHARE, Array, sample, spread, tasks_per_stream

MAX_HEADER = 24
_FRAMING_WORDS = 16
"""A size or a link lies in one of a header's first so many words."""
_SHORTEST_TASK = 5
_MOST_STEPS = 256
"""A field that leads this far through a stream is taken to fit it."""
_COMPARED_WORDS = 10
_ADDED_STREAMS = 12
_STREAMS_PER_MISS = 3
"""A field is dropped once it has missed more than one stream in so many, besides a first."""
_MOST_CUTS = 4000
_BEST_OF_A_FORM = 2
_USUAL_ALIGNMENT = 16
"""In bytes. It is taken where no task follows another, so that nothing shows the alignment."""
_WIDEST_ALIGNMENT = 1024

# The terms of a field's score, in bits, besides the likeness of its headers.
_SIZES_ADD_UP = 12.0
"""For each further length of stream that sizes add up to. A link that is always zero fits any stream."""
_FLUSH = 1.0
"""More for each, if no stream has padding at its end. Zeros that every stream ends with are likelier values."""
_MISSED_STREAM = 40.0
_MARKED_FRAME = 4.0
"""For each word that is not zero in a frame that holds no task."""
# These only break ties: for fewer zeros outside the tasks, and an early field with clear bits above it and no bias.
_EMPTY_FRAME = 0.01
_PADDING_WORD = 0.0001
_LATER_WORD = 0.05
_NARROWER_BIT = 0.2
_BIAS = 0.5
_LINK = 0.5


class Span(NamedTuple):
    """A task's words. Those from `used` on are zeros that may be padding."""

    words: tuple[int, ...]
    used: int


Tasks = dict[int, Span]
"""A stream's tasks, by the index of their first word."""


class Framing(NamedTuple):
    field: Bits
    """The task's size in words, or the next task's offset in bytes."""
    linked: bool
    step: int
    """In words. A sized task starts at a multiple of it."""
    score: float
    """Bits of evidence for it. A link that is always zero, which makes each file one task, has none."""

    def cut(self, stream: Array) -> Tasks:
        """Empty if the framing does not fit the stream."""
        words = stream.tolist()
        return self._cut_linked(words) if self.linked else self._cut_sized(words)

    def alignment(self, starts: Sequence[int]) -> int:
        """In bytes, given the indices at which tasks start."""
        common = gcd(*starts)
        if not common:
            return _USUAL_ALIGNMENT
        return 4 * (min(common & -common, _WIDEST_ALIGNMENT) if self.linked else self.step)

    def _number(self, words: Sequence[int], start: int) -> int:
        position = start + self.field.word
        return self.field.read(words[position] if position < len(words) else 0)

    def _cut_linked(self, words: Sequence[int]) -> Tasks:
        spans = {}
        start = 0
        while start < len(words):
            end = self._number(words, start) // 4 or len(words)
            if not start < end <= len(words) or not any(words[start:end]):
                return {}
            last = next(index for index in reversed(range(start, end)) if words[index])
            spans[start] = Span(tuple(words[start:end]), last + 1 - start)
            start = end
        return spans

    def _cut_sized(self, words: Sequence[int]) -> Tasks:
        spans = {}
        start = 0
        while start < len(words):
            size = self._number(words, start)
            following = _aligned(start + max(size, 1), self.step)
            if size:
                if size == self.field.bias or start + size > len(words) or any(words[start + size : following]):
                    return {}
                spans[start] = Span(tuple(words[start : start + size]), size)
            start = following
        return spans


class _Step(NamedTuple):
    """One task or empty frame of a stream, for each field that has come this far."""

    fields: Array
    """Their columns in the table of fields."""
    start: Array
    end: Array
    is_task: Array
    penalty: Array
    fits: Array
    """Whether the stream ends well here."""


def find_framings(typical: Sequence[Array], doubtful: Sequence[Array]) -> list[Framing]:
    """The likeliest ways to cut the streams into tasks, the best first."""
    streams = [stream for some in sample(typical, doubtful, len) for stream in some]
    framings = _ranked_framings(streams)
    # A size's top bit or the true alignment may show in only a few streams, which the sample lacks.
    sampled = set(map(id, streams))
    others = (stream for stream in (*typical, *doubtful) if id(stream) not in sampled)
    if framings and (missed := [stream for stream in others if not framings[0].cut(stream)]):
        return _ranked_framings([*streams, *spread(missed, _ADDED_STREAMS)]) or framings
    return framings


def _ranked_framings(streams: Sequence[Array]) -> list[Framing]:
    scored = [*_best_framings(streams, linked=False), *_best_framings(streams, linked=True)]
    least = -_MISSED_STREAM * (1 + ODD_SHARE * len(streams))
    return sorted((framing for framing in scored if framing.score > least), key=lambda framing: -framing.score)


def find_next_size(header_words: int, links: Sequence[tuple[Span, int]]) -> Bits | None:
    """The header field, if any, in which a linked task gives the words of the next. `links` pairs the two."""
    if len({size for _, size in links}) < 2:
        return None
    candidates = (
        Bits(lsb, width, word, bias=bias)
        for bias in (0, 1, header_words)
        for width in range(12, 4, -1)
        for word in range(header_words)
        for lsb in range(33 - width)
    )
    return next((bits for bits in candidates if all(bits.read(s.words[bits.word]) == n for s, n in links)), None)


def _aligned(position: int, step: int) -> int:
    return position + -position % step


def _all_fields(linked: bool) -> Array:
    """Rows of word, lsb, width, bias and unit, the likelier first. The unit scales a link, and aligns a sized task."""
    units = 2 ** np.arange(7) if linked else np.array([4, 8, 16, 2, 1, 32, 64, 128])
    biases = np.arange(1 if linked else MAX_HEADER + 1)
    widths = np.arange(30, 3, -1) if linked else np.arange(12, 4, -1)
    ranges = np.array([(lsb, width) for width in widths for lsb in range(33 - width)])
    bias, unit, chosen, word = (
        axis.ravel()
        for axis in np.meshgrid(biases, units, np.arange(len(ranges)), np.arange(_FRAMING_WORDS), indexing="ij")
    )
    return np.array([word, *ranges[chosen].T, bias, unit], dtype=np.int32)


def _best_framings(streams: Sequence[Array], linked: bool) -> Iterator[Framing]:
    fields, score = _distinct_survivors(streams, linked)
    score += _header_likeness(streams, fields, linked)
    for index in np.argsort(-score, kind="stable")[:_BEST_OF_A_FORM]:
        word, lsb, width, bias, unit = fields[:, index].tolist()
        if linked:
            yield Framing(Bits(lsb, width, word, scale=4 * unit), linked=True, step=1, score=score[index])
        else:
            yield Framing(Bits(lsb, width, word, bias=bias), linked=False, step=unit, score=score[index])


def _distinct_survivors(streams: Sequence[Array], linked: bool) -> tuple[Array, Array]:
    """The fields that fit most streams, with their scores so far. Of those that cut alike, only the best is kept."""
    fields = _all_fields(linked)
    word, _, width, bias, _ = fields
    oddness = _LINK if linked else _NARROWER_BIT * (width.max() - width) + np.where(bias, _BIAS, 0)
    score = -(_LATER_WORD * word + oddness)
    misses, cuts, lengths = np.zeros((3, len(score)), np.int64)
    unpadded = np.ones(len(score), bool)
    seen_lengths = set()
    for count, stream in enumerate(streams, 1):
        fits, flush, penalty, cut = _outcomes(stream, fields, linked)
        score -= np.where(fits, penalty, _MISSED_STREAM)
        misses += ~fits
        cuts = cuts * 1_000_003 + np.where(fits, cut, 0)
        unpadded &= flush | ~fits
        if len(stream) not in seen_lengths:
            seen_lengths.add(len(stream))
            lengths += fits
        keep = misses <= min(1 + count // _STREAMS_PER_MISS, len(streams) // _STREAMS_PER_MISS)
        fields = fields[:, keep]
        score, misses, cuts, lengths, unpadded = (each[keep] for each in (score, misses, cuts, lengths, unpadded))
    if not linked:
        score += np.where(unpadded, _SIZES_ADD_UP + _FLUSH, _SIZES_ADD_UP) * (lengths - 1)
    order = np.argsort(-score, kind="stable")
    _, first = np.unique(cuts[order], return_index=True)
    best = order[np.sort(first)[:_MOST_CUTS]]
    return fields[:, best], score[best]


def _outcomes(stream: Array, fields: Array, linked: bool) -> tuple[Array, Array, Array, Array]:
    """For each field: whether it fits, whether a task ends with the stream, its penalty, and a hash of its cuts."""
    fits, flush = np.zeros((2, fields.shape[1]), bool)
    penalty = np.zeros(fields.shape[1])
    cut = np.zeros(fields.shape[1], np.int64)
    for step in _follow(stream, fields, linked):
        tasks = step.fields[step.is_task]
        cut[tasks] = cut[tasks] * 8191 + step.end[step.is_task] + 1
        flush[tasks] = step.end[step.is_task] == len(stream)
        penalty[step.fields] += step.penalty
        fits[step.fields] = step.fits
    return fits & (cut != 0), flush, penalty, cut


def _follow(stream: Array, fields: Array, linked: bool) -> Iterator[_Step]:
    """Walk through the stream by all the fields at once. One that leads to an impossible place drops out."""
    length = len(stream)
    words = np.pad(stream, (0, _FRAMING_WORDS))
    nonzero_before = np.pad(np.cumsum(stream != 0), (1, 0))
    active = np.arange(fields.shape[1])
    start = np.zeros(len(active), np.int64)
    for steps in range(1, _MOST_STEPS + 1):
        word, lsb, width, bias, unit = fields
        value = words[start + word] >> lsb & (1 << width) - 1
        shortest = np.maximum(word + 1, _SHORTEST_TASK)
        if linked:
            end = following = np.where(value > 0, value * unit, length)
            is_task = np.ones(len(active), bool)
            # A field too narrow to reach across the stream is zero by chance.
            valid = (unit.astype(np.int64) << width >= length) & (start + shortest <= end) & (end <= length)
            valid &= (value == 0) | (end + _SHORTEST_TASK <= length)
            penalty = np.zeros(len(active))
        else:
            is_task = value > 0
            end = np.where(is_task, start + value + bias, start)
            following = np.minimum(np.maximum(end, start + 1) + unit - 1 & -unit, length)
            marks = nonzero_before[following] - nonzero_before[np.minimum(end, length)]
            # Padding is all zeros. A frame of size zero may hold a few flags, but is mostly zeros too.
            is_whole_task = (start + shortest <= end) & (end <= length) & (marks == 0)
            valid = np.where(is_task, is_whole_task, (bias == 0) & (2 * marks < unit))
            penalty = np.where(is_task, _PADDING_WORD * (following - end), _EMPTY_FRAME + _MARKED_FRAME * marks)
        done = (following >= length) | (steps == _MOST_STEPS)
        yield _Step(*(each[valid] for each in (active, start, end, is_task, penalty, done)))
        going = valid & ~done
        if not going.any():
            return
        active, start, fields = active[going], following[going], fields[:, going]


def _header_likeness(streams: Sequence[Array], fields: Array, linked: bool) -> Array:
    """For each field, the bits saved by coding each word of a later header from that word of other headers.

    Those are the first of each stream, and the others of its own. The later ones of other streams are left out,
    because similar streams are alike at any offset.
    """
    padded = [np.pad(stream, (0, _COMPARED_WORDS)) for stream in streams]
    words = np.concatenate(padded)
    _, ids, occurrences = np.unique(words, return_inverse=True, return_counts=True)
    owners, starts, numbers = _some_starts(streams, fields, linked)
    stream_of_word = np.repeat(np.arange(len(padded)), [len(stream) for stream in padded])
    chains = owners * len(streams) + stream_of_word[starts]
    later = numbers > 0

    def peers(keys: Array) -> Array:
        """For each later header, how many of those that it is compared with have its key."""
        firsts = _matches(owners * len(occurrences) + keys, ~later)
        own = _matches(chains * len(occurrences) + keys, later) - 1
        return np.asarray((firsts + own)[later])

    compared = peers(np.zeros_like(owners))
    saved = np.zeros(len(compared))
    for column in range(_COMPARED_WORDS):
        here = ids[starts + column]
        anywhere = occurrences[here[later]] / len(words)
        saved += np.log2((peers(here) / compared + anywhere) / 2 / anywhere)
    return np.bincount(owners[later], saved, minlength=fields.shape[1]).astype(float)


def _matches(keys: Array, counted: Array) -> Array:
    """For each entry, how many of the counted ones have its key."""
    _, groups = np.unique(keys, return_inverse=True)
    return np.bincount(groups, counted)[groups]


def _some_starts(streams: Sequence[Array], fields: Array, linked: bool) -> Array:
    """Rows of a field's column, a task's start in the padded and joined streams, and its number in its stream."""
    found = [np.zeros((3, 0), int)]
    base = 0
    for stream in streams:
        steps = list(_follow(stream, fields, linked))
        fits = np.zeros(fields.shape[1], bool)
        fits[np.concatenate([step.fields[step.fits] for step in steps])] = True
        taken = np.zeros(fields.shape[1], int)
        for step in steps:
            counts = step.is_task & fits[step.fields] & (taken[step.fields] < tasks_per_stream(len(streams)))
            owners = step.fields[counts]
            found.append(np.array([owners, base + step.start[counts], taken[owners]]))
            taken[owners] += 1
        base += len(stream) + _COMPARED_WORDS
    return np.concatenate(found, axis=1)
