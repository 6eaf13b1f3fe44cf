"""The memory that tasks see: the slots, L2, and what one task streams into the next."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw import UnsupportedError, isa
from anefw_emulate.program.numbers import Halves, as_halves, as_stored

Bytes = bytes | bytearray | memoryview | NDArray[np.uint8]
Warn = Callable[[str, int, str], None]
"""Takes a hazard's kind, how many values it touches, and a sentence."""


class Region:
    """Some bytes, and for each whether anything has written it."""

    def __init__(self, name: str, data: Bytes, written: bool) -> None:
        self.name = name
        self.data = np.frombuffer(data, np.uint8)
        self.written = None if written else np.zeros(len(self.data), np.uint8)

    @classmethod
    def blank(cls, name: str, size: int) -> "Region":
        return cls(name, np.zeros(size, np.uint8), written=False)

    def read(self, view: isa.View) -> NDArray[Any]:
        """In the view's own type. It is a view of the bytes where that is possible, so use it before the next write."""
        lanes = list(_lanes(self.data, view, isa.ELEMENT_TYPES[view.dtype]))
        if view.interleave == 1:
            return lanes[0]
        values = np.empty(view.shape, lanes[0].dtype)
        for first, lane in enumerate(lanes):
            values[:, :, first :: view.interleave] = lane
        return values

    def write(self, view: isa.View, values: NDArray[Any]) -> None:
        if not self.data.flags.writeable:
            raise UnsupportedError(f"it writes to {self.name}, which is read-only")
        for first, lane in enumerate(_lanes(self.data, view, isa.ELEMENT_TYPES[view.dtype])):
            lane[...] = values[:, :, first :: view.interleave]
        for flags in self._flags(view):
            flags[...] = np.iinfo(flags.dtype).max

    def rotate(self, size: int) -> None:
        """Move the first bytes to the end."""
        self.data = np.roll(self.data, -size)
        self.written = None if self.written is None else np.roll(self.written, -size)

    def count_unwritten(self, view: isa.View) -> int:
        return sum(0 if flags.min() else flags.size - int(np.count_nonzero(flags)) for flags in self._flags(view))

    def _flags(self, view: isa.View) -> Iterator[NDArray[Any]]:
        return iter(()) if self.written is None else _lanes(self.written, view, f"u{isa.ELEMENT_SIZES[view.dtype]}")


def _lanes(buffer: Any, view: isa.View, dtype: str) -> Iterator[NDArray[Any]]:
    """Interleaved channels as so many plain tensors."""
    for first in range(min(view.interleave, view.shape.channels)):
        shape = view.shape._replace(channels=len(range(first, view.shape.channels, view.interleave)))
        yield np.ndarray(shape, dtype, buffer, view.offset + first * isa.ELEMENT_SIZES[view.dtype], view.strides)


class Memory:
    """Reads and writes tensors as the engines see them: [groups, depth, channels, height, width]."""

    def __init__(self, slots: Mapping[int, Region], l2_size: int, warn: Warn) -> None:
        self.slots, self._l2_size, self.warn = slots, l2_size, warn
        self.chained: dict[int, Halves] = {}
        self._l2_origin = 0
        """The address of the first byte of `l2`, which is a ring."""
        self._has_wrapped = False

    @cached_property
    def l2(self) -> Region:
        return Region.blank("L2", self._l2_size)

    def read(self, view: isa.View) -> Halves:
        if view.space == "chain":
            values = self._read_chain(view)
        elif found := self._locate(view, "reads"):
            region, placed = found
            values = as_halves(region.read(placed))
            if count := region.count_unwritten(placed):
                self.warn("unwritten", count, f"it reads {count} values of {region.name} that nothing wrote")
        else:
            values = np.broadcast_to(np.float16(0), view.shape)
        if view.kept:
            self._store(view.kept, values)
        return values.swapaxes(2, 4) if view.transposed else values

    def write(self, view: isa.View, values: Halves) -> None:
        stored = values.swapaxes(2, 4) if view.transposed else values
        self._store(view, stored)
        if view.kept:
            self._store(view.kept, stored)

    def fetch(self, extent: isa.Extent, what: str) -> memoryview:
        if extent.slot not in self.slots:
            raise UnsupportedError(f"its {what} in slot {extent.slot} did not come with the program")
        region, end = self.slots[extent.slot], extent.offset + extent.size
        if end > len(region.data):
            raise UnsupportedError(f"it fetches its {what} up to {end:#x} of {region.name}, past the end")
        if extent.size and region.written is not None and not region.written[extent.offset : end].any():
            self.warn("unwritten", extent.size // 2, f"it fetches its {what} from {region.name}, where nothing wrote")
        return region.data[extent.offset : end].data

    def _store(self, view: isa.View, values: Halves) -> None:
        stored = as_stored(values, view.dtype)
        if view.space == "chain":
            self.chained[view.offset] = as_halves(stored)
        elif found := self._locate(view, "writes"):
            region, placed = found
            region.write(placed, stored)

    def _read_chain(self, view: isa.View) -> Halves:
        values = self.chained.get(view.offset)
        if values is None or values.shape != view.shape:
            raise UnsupportedError(f"no task streams a tensor of its source's shape through L2 at {view.offset:#x}")
        return values

    def _locate(self, view: isa.View, verb: str) -> tuple[Region, isa.View] | None:
        """None for a tensor wholly outside its slot: an M1 then read zeros, and left the slot as it was."""
        if view.slot is None:
            return self.l2, self._in_ring(view, verb)
        region = self.slots.get(view.slot)
        if region is None:
            raise UnsupportedError(f"it {verb} slot {view.slot}, which nothing is bound to")
        if view.end <= len(region.data):
            return region, view
        reach = f"it {verb} bytes {view.offset:#x} to {view.end:#x} of {region.name}, which has {len(region.data):#x}"
        if view.offset < len(region.data):
            raise UnsupportedError(reach)
        self.warn("outside", int(np.prod(view.shape)), reach)
        return None

    def _in_ring(self, view: isa.View, verb: str) -> isa.View:
        """Turn the ring, if need be, so that the tensor lies in one piece."""
        size = len(self.l2.data)
        span = view.end - view.offset
        if span > size:
            raise UnsupportedError(f"it {verb} {span:#x} bytes of L2, which has {size:#x}")
        if view.end > size and not self._has_wrapped:
            self._has_wrapped = True
            self.warn("assumed", 0, f"assumed: L2 wraps round at {size:#x}")
        offset = (view.offset - self._l2_origin) % size
        if offset + span > size:
            self.l2.rotate(offset)
            self._l2_origin, offset = view.offset, 0
        return view._replace(offset=offset)
