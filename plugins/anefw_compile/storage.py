"""Where tensors and constants lie in their slots."""

from math import prod

import numpy as np

from anefw.graph import Node
from anefw.isa import Buffer, Extent, Shape, View, align, make_tensor
from anefw_compile.target import Target

HALF = 2
ROW_ALIGNMENT = 64


def four_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """N, C, H, W: a shorter shape is filled up with ones in front."""
    return (1,) * (4 - len(shape)) + shape


def tensor_view(slot: int, offset: int, shape: tuple[int, ...]) -> View:
    return View.of(make_tensor("", "in", slot, shape), offset)


def tensor_size(shape: tuple[int, ...]) -> int:
    return prod(shape[:3]) * align(HALF * shape[3], ROW_ALIGNMENT)


def part(view: View, axis: str, start: int, size: int) -> View:
    """At most `size` positions along an axis of `Shape`."""
    index = Shape._fields.index(axis)
    shape = view.shape._replace(**{axis: min(size, view.shape[index] - start)})
    return view._replace(offset=view.offset + start * view.strides[index], shape=shape)


class Storage:
    """A program's constants and scratch memory, as they grow."""

    def __init__(self, target: Target, constants_slot: int) -> None:
        self.target = target
        self.constants_slot, self.scratch_slot = constants_slot, target.conventions.slots.scratch
        self._constants, self._scratch = bytearray(), 0
        self._stored: dict[tuple[bytes, ...], list[Extent]] = {}
        self.views: dict[Node, View] = {}

    def view(self, node: Node) -> View:
        """Where a node's values lie. A constant is stored when it is first needed as a tensor."""
        if node not in self.views:
            shape = four_axes(node.shape)
            rows = np.pad(node.value.reshape(-1, shape[3]), ((0, 0), (0, -shape[3] % (ROW_ALIGNMENT // HALF))))
            (extent,) = self.store(rows.astype("<f2").tobytes())
            self.views[node] = tensor_view(extent.slot, extent.offset, shape)
        return self.views[node]

    def store(self, *pieces: bytes) -> list[Extent]:
        """Add constants one after another, unless just these are there already."""
        if pieces not in self._stored:
            self._stored[pieces] = []
            for piece in pieces:
                self._stored[pieces].append(Extent(self.constants_slot, len(self._constants), len(piece)))
                self._constants += piece + bytes(-len(piece) % ROW_ALIGNMENT)
            self.target.check_limit("slot_bytes", len(self._constants))
        return self._stored[pieces]

    def scratch(self, shape: tuple[int, ...]) -> View:
        view = tensor_view(self.scratch_slot, self._scratch, shape)
        self._scratch += tensor_size(shape)
        self.target.check_limit("slot_bytes", self._scratch)
        return view

    def buffers(self) -> tuple[Buffer, ...]:
        constants = Buffer(self.constants_slot, len(self._constants), bytes(self._constants))
        scratch = Buffer(self.scratch_slot, align(self._scratch, self.target.conventions.memory.page))
        return tuple(buffer for buffer in (constants, scratch) if buffer.size)
