"""Sets of bytes that strides describe, measured without visiting each address."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from math import gcd, prod
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anefw.isa import ELEMENT_SIZES, View

Axis = tuple[int, int]
"""A stride in bytes, and a count."""
Span = tuple[int, int]
"""A start, and an end that is not included."""
Spans = NDArray[np.int64]
"""A row for each span. They are sorted, and do not meet."""

MAX_SPANS = 200_000
"""Irregular sets are listed span by span, up to this many."""
_REMEMBERED = 1 << 16
"""The answers that a cache keeps. Most tensors of a program share a few shapes."""


class TooIrregular(Exception):
    """The answer would take more than `MAX_SPANS` spans."""


class Pattern(NamedTuple):
    """`run` adjacent bytes at `offset`, repeated along `axes`, which go from the shortest stride to the longest."""

    offset: int
    run: int
    axes: tuple[Axis, ...] = ()

    @property
    def end(self) -> int:
        return self.offset + _extent(self.run, self.axes)

    def __str__(self) -> str:
        if not self.axes:
            return "contiguous"
        return f"{self.run} bytes" + "".join([f", x{count} every {stride}" for stride, count in self.axes])


def make_pattern(offset: int, run: int, axes: Iterable[Axis], grain: int = 1) -> Pattern:
    """Merge the axes that continue each other. Gaps too small to hold a whole `grain` count as filled."""
    return Pattern(offset, *_merged(run, tuple(axes), grain))


@lru_cache(maxsize=_REMEMBERED)
def _merged(run: int, axes: tuple[Axis, ...], grain: int) -> tuple[int, tuple[Axis, ...]]:
    merged: list[Axis] = []
    for stride, count in sorted(axes):
        if not stride or count <= 1:
            continue
        if not merged and stride - run < grain:
            run += stride * (count - 1)
        elif merged and stride == prod(merged[-1]):
            merged[-1] = merged[-1][0], merged[-1][1] * count
        else:
            merged.append((stride, count))
    return run, tuple(merged)


def _extent(run: int, axes: tuple[Axis, ...]) -> int:
    for stride, count in axes:
        run += stride * (count - 1)
    return run


def view_pattern(view: View) -> Pattern:
    """Interleaved channels move together, so a last, partly filled set of them counts whole."""
    run = ELEMENT_SIZES[view.dtype] * view.interleave
    return make_pattern(view.offset, run, zip(view.strides, view.counts, strict=True))


def grains_touched(patterns: Iterable[Pattern], grain: int) -> int:
    """How many aligned blocks of `grain` bytes hold a byte of any pattern. With 1, that is the bytes."""
    total = 0
    for group in _overlapping(sorted(set(patterns), key=attrgetter("offset")), grain):
        if len(group) == 1:
            total += grains_of(group[0], grain)
        else:
            total += length(spans((make_pattern(*pattern, grain) for pattern in group), grain))
    return total


def grains_of(pattern: Pattern, grain: int) -> int:
    """`grains_touched`, for one pattern."""
    offset, run, axes = pattern
    run, axes = _merged(run, axes, grain)
    if not axes:
        return (offset + run - 1) // grain - offset // grain + 1
    if _is_nested(run, axes):
        return _count(offset % grain, run, axes, grain)
    return length(spans([Pattern(offset, run, axes)], grain))


def spans(patterns: Iterable[Pattern], grain: int = 1) -> Spans:
    """The blocks that some patterns touch."""
    by_axes: dict[tuple[Axis, ...], list[Span]] = defaultdict(list)
    for offset, run, axes in _listable(patterns):
        by_axes[axes].append((offset, offset + run))
    runs = np.concatenate([_repeated(first_runs, axes) for axes, first_runs in by_axes.items()], axis=1)
    # A stable sort is quick on what is in order already, as most of these are.
    runs.sort(kind="stable")
    starts, ends = runs[0] // grain, (runs[1] - 1) // grain + 1
    has_gap = starts[1:] > ends[:-1]
    return np.column_stack((starts[np.append(True, has_gap)], ends[np.append(has_gap, True)]))


def _repeated(first_runs: list[Span], axes: tuple[Axis, ...]) -> NDArray[np.int64]:
    """A row of starts, and a row of ends."""
    runs = np.array(first_runs, np.int64).T
    for stride, count in axes:
        runs = (runs[:, None] + np.arange(0, stride * count, stride)[:, None]).reshape(2, -1)
    return runs


def length(listed: Spans) -> int:
    return int((listed[:, 1] - listed[:, 0]).sum())


def use_counts(reads: Iterable[Pattern], writes: Iterable[Pattern], grain: int) -> list[tuple[Span, int, int]]:
    """Spans of blocks, with how many of the reads and of the writes touch each block. Untouched ones are left out."""
    sides = [Counter(make_pattern(*pattern, grain) for pattern in patterns) for patterns in (reads, writes)]
    _listable([*sides[0], *sides[1]])
    changes: dict[int, list[int]] = defaultdict(lambda: [0, 0])
    for side, patterns in enumerate(sides):
        for pattern, times in patterns.items():
            covered = spans([pattern], grain).tolist() if pattern.axes else [_bounds(pattern, grain)]
            for start, end in covered:
                changes[start][side] += times
                changes[end][side] -= times
    runs = []
    read = 0
    written = 0
    for span in pairwise(sorted(block for block, change in changes.items() if any(change))):
        read, written = read + changes[span[0]][0], written + changes[span[0]][1]
        if read or written:
            runs.append((span, read, written))
    return runs


def without(kept: Spans, removed: Spans) -> Spans:
    """The parts of `kept` that are not in `removed`. Neither may be empty."""
    lowest, highest = min(kept[0, 0], removed[0, 0]), max(kept[-1, 1], removed[-1, 1])
    # Take the kept spans together with the gaps round the removed ones. A part is where two of those overlap.
    starts = np.sort(np.concatenate((kept[:, 0], [lowest], removed[:, 1])), kind="stable")
    ends = np.sort(np.concatenate((kept[:, 1], removed[:, 0], [highest])), kind="stable")
    is_part = starts[1:] < ends[:-1]
    return np.column_stack((starts[1:][is_part], ends[:-1][is_part]))


def _bounds(pattern: Pattern, grain: int) -> Span:
    return pattern.offset // grain, (pattern.end - 1) // grain + 1


def _listable(patterns: Iterable[Pattern]) -> list[Pattern]:
    """Raise `TooIrregular` as soon as they have too many runs."""
    listed = []
    runs = 0
    for pattern in patterns:
        listed.append(pattern)
        runs += prod([count for _, count in pattern.axes]) if pattern.axes else 1
        if runs > MAX_SPANS:
            raise TooIrregular
    return listed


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


def _is_nested(run: int, axes: tuple[Axis, ...]) -> bool:
    """Whether each repetition ends before the next one starts."""
    extent = run
    for stride, count in axes:
        if stride < extent:
            return False
        extent += stride * (count - 1)
    return True


@lru_cache(maxsize=_REMEMBERED)
def _count(phase: int, run: int, axes: tuple[Axis, ...], grain: int) -> int:
    """A repetition's blocks depend only on where in a block it starts, and those starts come round again."""
    if not axes:
        return (phase + run - 1) // grain + 1
    inner = axes[:-1]
    (stride, count) = axes[-1]
    extent = _extent(run, inner)
    period = grain // gcd(stride, grain)
    total = 0
    for index in range(min(period, count)):
        start = (phase + index * stride) % grain
        total += _count(start, run, inner, grain) * len(range(index, count, period))
        if (start + extent - 1) // grain == (start + stride) // grain:
            total -= len(range(index, count - 1, period))  # It shares its last block with the next repetition.
    return total
