"""Sets of the lines of a memory, as bit masks. A line is the unit in which its addresses count.

Two rows of 100 bytes, 256 bytes apart, in lines of 64 bytes, are the lines 0b110011.
"""

from functools import lru_cache
from typing import NamedTuple

from anefw.isa.operations import Shape, Strides, View

PAGE_LINES = 1 << 14
"""Masks are cut into pages, so that an access costs by its own size, and not by what else the memory holds."""
_LONGEST_LINES = 1 << 24
"""A view that spans more is not followed. In a slot that is 1 GiB, the most that a driver maps."""

Pages = dict[int, int]
"""The mask of each page that has any of the lines. It is shared, and never changed."""


class TooLong(Exception):
    """A view spans more than can be followed."""


class Footprint(NamedTuple):
    pages: Pages
    lines: int
    """How many there are."""
    span: int
    """The bytes from the first to the last."""
    repeats: bool
    """The strides reach some line more than once."""


@lru_cache(maxsize=1024)
def footprint(view: View, line_bytes: int, ring: int) -> Footprint:
    """With a `ring`, the lines past that many start again at 0."""
    span = view.end - view.offset
    if span > _LONGEST_LINES * line_bytes:
        raise TooLong
    mask, reached = _lines(view.counts, view.strides, line_bytes)
    page, shift = divmod(view.offset // line_bytes, PAGE_LINES)
    mask <<= shift
    data = mask.to_bytes(-(-mask.bit_length() // 8), "little")
    size = PAGE_LINES // 8
    pages: Pages = {}
    for number, start in enumerate(range(0, len(data), size), page):
        if bits := int.from_bytes(data[start : start + size], "little"):
            wrapped = number % -(-ring // PAGE_LINES) if ring else number
            pages[wrapped] = pages.get(wrapped, 0) | bits
    lines = sum(map(int.bit_count, pages.values()))
    return Footprint(pages, lines, span, lines < reached)


@lru_cache(maxsize=1024)
def _lines(counts: Shape, strides: Strides, line_bytes: int) -> tuple[int, int]:
    """The mask of a view that starts at 0, and how many lines its strides reach, counting those that they repeat."""
    reached = -(-counts.width * strides[4] // line_bytes)
    mask = (1 << reached) - 1
    for stride, count in sorted(zip(strides[:4], counts[:4], strict=True)):
        if count != 1:
            mask = _repeated(mask, stride // line_bytes, count)
            reached *= count
    return mask, reached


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


def bounds(pages: Pages) -> tuple[int, int]:
    """The first line, and the one past the last."""
    low, high = min(pages), max(pages)
    first = low * PAGE_LINES + (pages[low] & -pages[low]).bit_length() - 1
    return first, high * PAGE_LINES + pages[high].bit_length()
