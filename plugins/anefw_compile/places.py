"""Where a tensor of any rank lies. A reshape, a transpose or a slice is often only another place, and needs no task.

The DMA wants every address and stride to be a multiple of `row_bytes`, but for one axis whose values lie side by
side. That is the *packed* axis. A place may have none: each value then has a row to itself.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from anefw.isa import Shape, View, align

HALF = 2

Sizes = tuple[int, ...]


class Place(NamedTuple):
    slot: int
    offset: int
    shape: Sizes
    strides: Sizes
    row_bytes: int

    @classmethod
    def dense(cls, slot: int, offset: int, shape: Sizes, row_bytes: int) -> "Place":
        """As a program's tensors lie: the last axis is packed."""
        row = align(HALF * prod(shape[-1:]), row_bytes)
        strides = [row * prod(shape[axis + 1 : -1]) for axis in range(len(shape) - 1)]
        return cls(slot, offset, shape, (*strides, HALF)[: len(shape)], row_bytes)

    @property
    def packed_axis(self) -> int | None:
        return next((axis for axis, size in enumerate(self.shape) if size > 1 and self.strides[axis] == HALF), None)

    @property
    def is_aligned(self) -> bool:
        steps = (step for size, step in zip(self.shape, self.strides, strict=True) if size > 1 and step != HALF)
        return not any(number % self.row_bytes for number in (self.offset, *steps))

    @property
    def is_in_rows(self) -> bool:
        """Whether an engine can take its last axis as the width."""
        return self.packed_axis == (len(self.shape) - 1 if prod(self.shape[-1:]) > 1 else None)

    def transposed(self, order: Sequence[int]) -> "Place":
        return self._replace(shape=tuple(self.shape[a] for a in order), strides=tuple(self.strides[a] for a in order))

    def sliced(self, axis: int, picked: range) -> "Place":
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = len(picked), strides[axis] * picked.step
        return self._replace(
            offset=self.offset + picked.start * self.strides[axis], shape=tuple(shape), strides=tuple(strides)
        )

    def with_rank(self, rank: int) -> "Place":
        """With axes of size 1 in front."""
        whole = align(
            max((size * step for size, step in zip(self.shape, self.strides, strict=True)), default=1), self.row_bytes
        )
        more = rank - len(self.shape)
        return self._replace(shape=(1,) * more + self.shape, strides=(whole,) * more + self.strides)

    def reshaped(self, shape: Sizes) -> "Place | None":
        """None if the values would have to move."""
        old = [(size, step) for size, step in zip(self.shape, self.strides, strict=True) if size > 1]
        strides: list[int] = []
        left, step = 1, HALF
        for size in reversed(shape):
            if size > 1 and left == 1:
                left, step = old.pop()
            while left % size:  # The new axis spans several old ones, which must follow on from each other.
                outer, outer_step = old.pop()
                if outer_step != left * step:
                    return None
                left *= outer
            strides.insert(0, step if size > 1 else align(step, self.row_bytes))
            left, step = left // size, step * size
        place = self._replace(shape=shape, strides=tuple(strides))
        return place if place.is_aligned else None

    def view(self) -> View:
        """Of at most four axes, in rows."""
        place = self.with_rank(4)
        item, plane, row = (align(step, self.row_bytes) for step in place.strides[:3])
        return View(
            "slot",
            self.slot,
            self.offset,
            Shape(place.shape[0], 1, *place.shape[1:]),
            (item, item, plane, row, HALF),
            "fp16",
        )


def in_pieces(places: Sequence[Place], most: Sequence[int | None]) -> Iterator[list[Place]]:
    """Cut places that broadcast together into pieces of four axes, of at most these sizes."""
    rank = max(4, *(len(place.shape) for place in places))
    places = [place.with_rank(rank) for place in places]
    sizes = map(max, zip(*(place.shape for place in places), strict=True))
    cuts = [
        [range(start, min(start + (step or size), size)) for start in range(0, size, step or size)]
        for size, step in zip(sizes, (*(1,) * (rank - 4), *most), strict=True)
    ]
    for ranges in product(*cuts):
        pieces = list(places)
        for axis, picked in enumerate(ranges):
            pieces = [
                piece.sliced(axis, picked) if whole.shape[axis] > len(picked) else piece
                for piece, whole in zip(pieces, places, strict=True)
            ]
        yield [piece._replace(shape=piece.shape[-4:], strides=piece.strides[-4:]) for piece in pieces]
