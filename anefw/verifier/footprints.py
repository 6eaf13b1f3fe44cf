"""Sets of the lines of a memory, as bit masks. A line is the unit in which its addresses count.

Two rows of 100 bytes, 256 bytes apart, in lines of 64 bytes, are the lines 0b110011.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

PAGE_LINES = 1 << 13
"""Masks are cut into pages, so that an access costs by its own size, and not by what else the memory holds."""

Pages = dict[int, int]
"""The mask of each page that has any of the lines. It is shared, and never changed."""


class Footprint(NamedTuple):
    pages: Pages
    lines: int
    """How many there are."""
    repeats: bool
    """The strides reach some line more than once."""


@lru_cache(maxsize=1024)
def footprint(first: int, run: int, strides: tuple[int, ...], counts: tuple[int, ...], ring: int) -> Footprint:
    """`run` lines from `first` on, repeated along each stride. With a `ring`, lines past that many start again at 0."""
    mask, reached = (1 << run) - 1, run
    for stride, count in sorted(zip(strides, counts, strict=True)):
        mask, reached = _repeated(mask, stride, count), reached * count
    page, shift = divmod(first, PAGE_LINES)
    mask <<= shift
    data, size = mask.to_bytes(-(-mask.bit_length() // 8), "little"), PAGE_LINES // 8
    pages: Pages = {}
    for number, start in enumerate(range(0, len(data), size), page):
        if bits := int.from_bytes(data[start : start + size], "little"):
            wrapped = number % -(-ring // PAGE_LINES) if ring else number
            pages[wrapped] = pages.get(wrapped, 0) | bits
    lines = sum(map(int.bit_count, pages.values()))
    return Footprint(pages, lines, lines < reached)


def _repeated(mask: int, stride: int, count: int) -> int:
    done = 1
    while done < count:
        more = min(done, count - done)
        mask |= mask << more * stride
        done += more
    return mask


def common(one: Pages, other: Pages) -> Pages:
    return {page: bits for page in one.keys() & other.keys() if (bits := one[page] & other[page])}


def without(one: Pages, other: Pages) -> Pages:
    return {page: bits for page, mask in one.items() if (bits := mask & ~other.get(page, 0))}


def bounds(pages: Pages) -> Iterator[int]:
    """The first line, and the one past the last."""
    low, high = min(pages), max(pages)
    yield low * PAGE_LINES + (pages[low] & -pages[low]).bit_length() - 1
    yield high * PAGE_LINES + pages[high].bit_length()
