"""Sets of bytes that strides describe, measured without visiting each address."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import gcd, prod
from typing import NamedTuple

from anefw.isa import ELEMENT_SIZES, View

Axis = tuple[int, int]
"""A stride in bytes, and a count."""
Span = tuple[int, int]
"""A start, and an end that is not included."""

MAX_SPANS = 200_000
"""Irregular sets are listed span by span, up to this many."""


class TooIrregular(Exception):
    """The answer would take more than `MAX_SPANS` spans."""


class Pattern(NamedTuple):
    """`run` adjacent bytes at `offset`, repeated along `axes`, which go from the shortest stride to the longest."""

    offset: int
    run: int
    axes: tuple[Axis, ...] = ()

    @property
    def end(self) -> int:
        return self.offset + self.run + sum(stride * (count - 1) for stride, count in self.axes)

    def __str__(self) -> str:
        if not self.axes:
            return "contiguous"
        return f"{self.run} bytes" + "".join(f", x{count} every {stride}" for stride, count in self.axes)


def make_pattern(offset: int, run: int, axes: Iterable[Axis], grain: int = 1) -> Pattern:
    """Merge the axes that continue each other. Gaps too small to hold a whole `grain` count as filled."""
    merged: list[Axis] = []
    for stride, count in sorted(axis for axis in axes if axis[0] and axis[1] > 1):
        if not merged and stride - run < grain:
            run += stride * (count - 1)
        elif merged and stride == prod(merged[-1]):
            merged[-1] = merged[-1][0], merged[-1][1] * count
        else:
            merged.append((stride, count))
    return Pattern(offset, run, tuple(merged))


def view_pattern(view: View) -> Pattern:
    """Interleaved channels move together, so a last, partly filled set of them counts whole."""
    run = ELEMENT_SIZES[view.dtype] * view.interleave
    return make_pattern(view.offset, run, zip(view.strides, view.counts, strict=True))


def grains_touched(patterns: Iterable[Pattern], grain: int) -> int:
    """How many aligned blocks of `grain` bytes hold a byte of any pattern. With 1, that is the bytes."""
    total = 0
    for group in _overlapping(sorted(set(patterns)), grain):
        coarse = [make_pattern(*pattern, grain) for pattern in group]
        if len(coarse) == 1 and _is_nested(coarse[0]):
            total += _count(coarse[0].offset % grain, coarse[0].run, coarse[0].axes, grain)
        else:
            total += sum(end - start for start, end in spans(coarse, grain))
    return total


def spans(patterns: Sequence[Pattern], grain: int = 1) -> list[Span]:
    """The blocks that the patterns touch, as sorted spans that do not meet."""
    _check_listable(patterns)
    found = []
    for offset, run, axes in patterns:
        starts = [offset]
        for stride, count in axes:
            starts = [start + step for step in range(0, stride * count, stride) for start in starts]
        found += [(start // grain, (start + run - 1) // grain + 1) for start in starts]
    merged: list[Span] = []
    for start, end in sorted(found):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def use_counts(reads: Iterable[Pattern], writes: Iterable[Pattern], grain: int) -> list[tuple[Span, int, int]]:
    """Spans of blocks, with how many of the reads and of the writes touch each block. Untouched ones are left out."""
    sides = [Counter(make_pattern(*pattern, grain) for pattern in patterns) for patterns in (reads, writes)]
    _check_listable([*sides[0], *sides[1]])
    changes: dict[int, list[int]] = defaultdict(lambda: [0, 0])
    for side, patterns in enumerate(sides):
        for pattern, times in patterns.items():
            for start, end in spans([pattern], grain):
                changes[start][side] += times
                changes[end][side] -= times
    runs, read, written = [], 0, 0
    for span in pairwise(sorted(block for block, change in changes.items() if any(change))):
        read, written = read + changes[span[0]][0], written + changes[span[0]][1]
        if read or written:
            runs.append((span, read, written))
    return runs


def without(kept: Sequence[Span], removed: Sequence[Span]) -> list[Span]:
    """The parts of `kept` that are not in `removed`. Both are as `spans` gives them."""
    left, position = [], 0
    for start, end in kept:
        while position < len(removed) and removed[position][0] < end:
            cut_start, cut_end = removed[position]
            if cut_start > start:
                left.append((start, cut_start))
            start = max(start, cut_end)
            if cut_end > end:
                break
            position += 1
        if start < end:
            left.append((start, end))
    return left


def _check_listable(patterns: Sequence[Pattern]) -> None:
    if sum(prod(count for _, count in pattern.axes) for pattern in patterns) > MAX_SPANS:
        raise TooIrregular


def _overlapping(patterns: list[Pattern], grain: int) -> Iterator[list[Pattern]]:
    """Groups whose ranges of blocks have nothing in common."""
    group: list[Pattern] = []
    last = -1
    for pattern in patterns:
        if group and pattern.offset // grain > last:
            yield group
            group = []
        group.append(pattern)
        last = max(last, (pattern.end - 1) // grain)
    if group:
        yield group


def _is_nested(pattern: Pattern) -> bool:
    """Whether each repetition ends before the next one starts."""
    extent = pattern.run
    for stride, count in pattern.axes:
        if stride < extent:
            return False
        extent += stride * (count - 1)
    return True


@lru_cache(maxsize=1 << 16)
def _count(phase: int, run: int, axes: tuple[Axis, ...], grain: int) -> int:
    """A repetition's blocks depend only on where in a block it starts, and those starts come round again."""
    if not axes:
        return (phase + run - 1) // grain + 1
    inner, (stride, count) = axes[:-1], axes[-1]
    extent, period = Pattern(0, run, inner).end, grain // gcd(stride, grain)
    total = 0
    for index in range(min(period, count)):
        start = (phase + index * stride) % grain
        total += _count(start, run, inner, grain) * len(range(index, count, period))
        if (start + extent - 1) // grain == (start + stride) // grain:
            total -= len(range(index, count - 1, period))  # It shares its last block with the next repetition.
    return total
