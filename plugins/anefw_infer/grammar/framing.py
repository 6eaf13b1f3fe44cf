"""Find where tasks start and end: by a size in each header, or by a link to the next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anefw.spec import Bits

Array = NDArray[Any]

MAX_HEADER = 24
_FRAMING_WORDS = 16
_SHORTEST_TASK = 5
_MOST_STEPS = 512
_COMPARED_WORDS = 10
_SIZE_EVIDENCE = 12.0
"""Bits, for each further length of stream that the sizes add up to."""
_BROKEN_STREAM = 40.0
_FLUSH = 1.0
"""More bits for each, if no stream has padding at its end. Zeros that every stream ends with are likelier values."""
_EMPTY_FRAME = 0.01
_PADDING = 0.0001
"""These two only break ties, in favour of fewer zeros outside the tasks."""


class Span(NamedTuple):
    """A task's words. Those from `used` on are zeros that may be padding."""

    words: tuple[int, ...]
    used: int


class Framing(NamedTuple):
    field: Bits
    """The task's size in words, or the next task's offset in bytes."""
    linked: bool
    alignment: int
    streams: list[list[Span]]
    """The tasks of each stream that it fits."""


def find_framings(streams: Sequence[Array]) -> Iterator[Framing]:
    """Each way to cut the streams into tasks, those whose headers are most alike first."""
    likeness = _header_likeness(streams)
    ranked = [*_survivors(streams, likeness, linked=False), *_survivors(streams, likeness, linked=True)]
    for _, linked, (word, lsb, width, extra, unit) in sorted(ranked, key=lambda entry: -entry[0]):
        field = Bits(lsb, width, word, scale=4 * unit) if linked else Bits(lsb, width, word, bias=extra)
        cuts = [_cut(stream.tolist(), field, linked, unit) for stream in streams]
        starts = gcd(*(start for cut in cuts for start in cut))
        alignment = 4 * (min(starts & -starts, 1024) if linked else unit) if starts else 16
        yield Framing(field, linked, alignment, [list(cut.values()) for cut in cuts if cut])


def find_next_size(framing: Framing, header_words: int, sizes: Sequence[Sequence[int]]) -> Bits | None:
    """The header field, if any, in which a linked task gives the words of the next."""
    links = [
        (span.words, size)
        for spans, lengths in zip(framing.streams, sizes, strict=True)
        for span, size in zip(spans, lengths[1:], strict=False)
    ]
    if len({size for _, size in links}) < 2:
        return None
    candidates = (
        Bits(lsb, width, word, bias=bias)
        for bias in (0, 1, header_words)
        for width in range(12, 4, -1)
        for word in range(header_words)
        for lsb in range(33 - width)
    )
    return next((bits for bits in candidates if all(bits.read(words[bits.word]) == n for words, n in links)), None)


def _candidates(linked: bool) -> Array:
    """Rows of word, lsb, width, bias and unit, the likelier first. The unit scales a link, and aligns a sized task."""
    units = 2 ** np.arange(7) if linked else np.array([4, 8, 16, 2, 1, 32, 64, 128])
    biases = np.arange(1 if linked else MAX_HEADER + 1)
    widths = np.arange(16, 3, -1) if linked else np.arange(12, 4, -1)
    ranges = np.array([(lsb, width) for width in widths for lsb in range(33 - width)])
    bias, unit, chosen, word = (
        axis.ravel()
        for axis in np.meshgrid(biases, units, np.arange(len(ranges)), np.arange(_FRAMING_WORDS), indexing="ij")
    )
    return np.array([word, *ranges[chosen].T, bias, unit], dtype=np.int32)


def _survivors(
    streams: Sequence[Array], likeness: Sequence[Array], linked: bool
) -> Iterator[tuple[float, bool, list[int]]]:
    """The best few candidates that fit nearly every stream, one for each way of cutting."""
    candidates = _candidates(linked)
    gain, misses, cuts = (np.zeros(candidates.shape[1], dtype) for dtype in (float, np.int8, np.int64))
    # Among equals, the plainest field is likeliest: an early one, with clear bits above it and no bias.
    word, _, width, bias, _ = candidates
    gain -= 0.05 * word + (0.5 if linked else 0.2 * (width.max() - width) + 0.5 * (bias > 0))
    unpadded = np.ones(candidates.shape[1], bool)
    for stream, scores in zip(streams, likeness, strict=True):
        fits, flush, gained, path = _walk(stream, scores, candidates, linked)
        gain += np.where(fits, gained, -_BROKEN_STREAM)
        misses += ~fits
        cuts = cuts * 1_000_003 + path * fits
        unpadded &= flush | ~fits
        keep = misses <= min(2, len(streams) // 8)
        candidates, gain, misses, cuts = candidates[:, keep], gain[keep], misses[keep], cuts[keep]
        unpadded = unpadded[keep]
    if not linked:
        gain += (_SIZE_EVIDENCE + _FLUSH * unpadded) * (len(set(map(len, streams))) - 1)
    else:
        # A field too narrow to reach across a stream is zero by chance.
        keep = candidates[4].astype(np.int64) << candidates[2] >= max(map(len, streams))
        candidates, gain, cuts = candidates[:, keep], gain[keep], cuts[keep]
    order = np.argsort(-gain, kind="stable")
    _, first = np.unique(cuts[order], return_index=True)
    for index in order[np.sort(first)[:3]]:
        yield gain[index], linked, candidates[:, index].tolist()


def _walk(stream: Array, likeness: Array, candidates: Array, linked: bool) -> tuple[Array, ...]:
    """Follow all candidates at once.

    For each: whether it fits, whether a task ends with the stream, how alike its headers are, and a hash of its cuts.
    """
    length, count = len(stream), candidates.shape[1]
    words = np.concatenate([stream, np.zeros(_FRAMING_WORDS, np.int64)])
    nonzero = np.concatenate([[0], np.cumsum(stream != 0)])
    fits, flush, gain, path = (np.zeros(count, dtype) for dtype in (bool, bool, float, np.int64))
    active, start = np.arange(count), np.zeros(count, np.int64)
    for _ in range(_MOST_STEPS):
        word, lsb, width, bias, unit = candidates
        value = words[start + word] >> lsb & (1 << width) - 1
        if linked:
            following = end = value * unit
            done = value == 0
            valid = done | (following >= start + np.maximum(word + 1, _SHORTEST_TASK)) & (following < length - 4)
            is_task = valid
        else:
            end = start + (value + bias) * (value > 0)
            following = np.maximum(end, start + 1) + unit - 1 & -unit
            is_task = value > 0
            valid = np.where(is_task, (end - start > np.maximum(word, _SHORTEST_TASK)) & (end <= length), bias == 0)
            valid &= nonzero[np.minimum(following, length)] == nonzero[np.minimum(end, length)]
            done = following >= length
            gain[active] -= _PADDING * (np.minimum(following, length) - end) * is_task
            flush[active[is_task & (end == length)]] = True
        gain[active] += np.where(is_task, likeness[start], -_EMPTY_FRAME)
        path[active] = np.where(is_task, path[active] * 8191 + end + 1, path[active])
        fits[active[valid & done]] = True
        going = valid & ~done
        active, start, candidates = active[going], following[going], candidates[:, going]
        if not len(active):
            break
    fits[active] = True
    return fits, flush, gain, path


def _header_likeness(streams: Sequence[Array]) -> list[Array]:
    """For each position, the bits saved by coding the words there as a header like the streams' first ones."""
    everything = np.concatenate(streams)
    values, index = np.unique(everything, return_inverse=True)
    padded = [np.pad(stream, (0, _COMPARED_WORDS + 4)) for stream in streams]
    # A container's tasks may start with an empty frame.
    firsts = np.array([stream[0 if stream[:4].any() else 4 :][:_COMPARED_WORDS] for stream in padded])
    background = _surprise(values, everything)
    saved = np.zeros(len(everything))
    for column in range(_COMPARED_WORDS):
        saved += np.roll(np.clip(background - _surprise(values, firsts[:, column]), -4, 8)[index], -column)
    ends = np.cumsum([0, *map(len, streams)])
    scores = [saved[start:end] for start, end in pairwise(ends)]
    for score in scores:
        score[0] = 0
    return scores


def _surprise(values: Array, sample: Array) -> Array:
    """Bits to code each value, as one of `sample` or else bit by bit."""
    shifts = np.arange(32)
    ones = np.clip((sample[:, None] >> shifts & 1).mean(axis=0), 0.03, 0.97)
    by_bits = np.where(values[:, None] >> shifts & 1, ones, 1 - ones).prod(axis=1)
    seen = Counter(sample.tolist())
    share = np.array([seen[value] for value in values.tolist()]) / len(sample)
    return np.asarray(-np.log2((share + by_bits) / 2))


def _cut(words: list[int], field: Bits, linked: bool, unit: int) -> dict[int, Span]:
    """A stream's tasks by their first word's index, or none if the framing does not fit it."""
    spans, start = {}, 0
    while start < len(words):
        number = field.read(words[start + field.word]) if start + field.word < len(words) else field.bias
        if linked:
            end = following = number // 4 or len(words)
            used = next((index + 1 for index in range(min(end, len(words)) - 1, start, -1) if words[index]), start)
        else:
            end = used = start + number
            following = max(end, start + 1) + unit - 1 & -unit
        if end > len(words) or any(words[end:following]) or (linked and used <= start):
            return {}
        if end > start:
            spans[start] = Span(tuple(words[start:end]), used - start)
        start = following
    return spans
