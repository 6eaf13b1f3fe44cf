"""Walk an image once for two analyzers: `functions` reads names from the walks, and then `uses` makes its rows.

This only saves work. Where the second runs in another process, it walks the image itself and sees the same.
"""

import weakref
from collections.abc import Collection, Sequence
from typing import NamedTuple

from anefw import CodeImage, Function
from anefw_symbolic.index.values import Load, Seen, Walk
from anefw_symbolic.index.walk import Walker


class _Left(NamedTuple):
    """Walks with what they depend on. They do not refer to their image, so that it can be freed."""

    dead_ends: frozenset[int]
    by_extent: dict[tuple[int, int], tuple[Seen, dict[int, Load]]]
    """By a function's address and size. Its name may change, and makes no difference."""


_left: dict[int, _Left] = {}
"""By the `id` of an image."""


def walk_all(image: CodeImage, functions: Sequence[Function], dead_ends: Collection[int]) -> list[Walk]:
    """The walk of each function. This uses up those that were left for the image."""
    left = _left.pop(id(image), None)
    by_extent = left.by_extent if left and left.dead_ends == frozenset(dead_ends) else {}
    walker = Walker(image, dead_ends)
    walks = []
    for function in functions:
        known = by_extent.get((function.address, function.size))
        walks.append(Walk(image, function, *known) if known else walker.walk(function))
    return walks


def leave_walks(image: CodeImage, walks: Sequence[Walk], dead_ends: Collection[int]) -> None:
    """Keep them for the next `walk_all` of this image."""
    by_extent = {(walk.function.address, walk.function.size): (walk.seen, walk.loads) for walk in walks}
    _left[id(image)] = _Left(frozenset(dead_ends), by_extent)
    weakref.finalize(image, _left.pop, id(image), None)
