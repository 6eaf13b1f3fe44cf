"""Where tensors and constants lie in their slots."""

from math import prod

import numpy as np

from anefw.graph import Node
from anefw.isa import Extent, Shape, View, align
from anefw_compile.places import HALF, Place, Sizes
from anefw_compile.target import Target


def four_axes(shape: Sizes) -> Sizes:
    """N, C, H, W: a shorter shape is filled up with ones in front, and the first axes of a longer one are merged."""
    return (1,) * (4 - len(shape)) + shape if len(shape) <= 4 else (prod(shape[:-3]), *shape[-3:])


def tensor_size(target: Target, shape: Sizes) -> int:
    return prod(shape[:-1]) * align(HALF * prod(shape[-1:]), target.row_bytes)


def part(view: View, axis: str, start: int, size: int) -> View:
    """At most `size` positions along an axis of `Shape`."""
    index = Shape._fields.index(axis)
    shape = view.shape._replace(**{axis: min(size, view.shape[index] - start)})
    return view._replace(offset=view.offset + start * view.strides[index], shape=shape)


class Storage:
    """A program's constants and scratch memory, as they grow. Scratch is handed out once here, and reused later."""

    def __init__(self, target: Target, constants_slot: int) -> None:
        self.target = target
        self.constants_slot, self.scratch_slot = constants_slot, target.conventions.slots.scratch
        self.constants = bytearray()
        self.scratch_ends = [0]
        """The offsets between which the pieces of scratch lie."""
        self._stored: dict[tuple[bytes, ...], list[Extent]] = {}
        self.places: dict[Node, Place] = {}

    def place(self, node: Node) -> Place:
        """Where a node's values lie. A constant is stored, and a result gets scratch, when it is first needed."""
        if node not in self.places and node.inputs:
            self.places[node] = self.scratch(node.shape)
        elif node not in self.places:
            width = prod(node.shape[-1:])
            rows = np.pad(node.value.reshape(-1, width), ((0, 0), (0, -width % (self.target.row_bytes // HALF))))
            (extent,) = self.store(rows.astype("<f2").tobytes())
            self.places[node] = Place.dense(extent.slot, extent.offset, node.shape, self.target.row_bytes)
        return self.places[node]

    def store(self, *pieces: bytes) -> list[Extent]:
        """Add constants one after another, unless just these are there already."""
        if pieces not in self._stored:
            self._stored[pieces] = []
            for piece in pieces:
                self._stored[pieces].append(Extent(self.constants_slot, len(self.constants), len(piece)))
                self.constants += piece + bytes(-len(piece) % self.target.row_bytes)
            self.target.check_limit("slot_bytes", len(self.constants))
        return self._stored[pieces]

    def scratch(self, shape: Sizes) -> Place:
        self.scratch_ends.append(self.scratch_ends[-1] + tensor_size(self.target, shape))
        return Place.dense(self.scratch_slot, self.scratch_ends[-2], shape, self.target.row_bytes)

    def scratch_packed(self, shape: Sizes, axis: int | None) -> Place:
        """With another axis packed than the last, or none."""
        others = [other for other in range(len(shape)) if other != axis]
        place = self.scratch((*(shape[other] for other in others), 1 if axis is None else shape[axis]))
        return place.transposed([others.index(one) if one in others else -1 for one in range(len(shape))])
