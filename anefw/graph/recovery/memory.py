"""The slots and L2, holding cells."""

from collections import defaultdict
from math import prod

import numpy as np

from anefw import isa
from anefw.errors import UnsupportedError
from anefw.graph.nodes import constant, missing, placeholder
from anefw.graph.recovery.indices import Indices, Listed, Strided, find, listed, strided, take
from anefw.graph.recovery.values import Cells, Values

_MOST_CELLS = 1 << 29
"""In one slot. Each takes 8 bytes once it is listed."""


class _Region:
    """A slot, or L2. Strided writes are only noted, until a read needs more than a view of one of them."""

    def __init__(self, slot: int | None, size: int, unit: int) -> None:
        self._slot, self._size, self._unit = slot, size, unit
        self._count = -(-size // unit)
        self._noted: dict[Strided, tuple[int, Strided]] = {}
        """By the places that they went to: the last of those, and the cells. The oldest write comes first."""
        self._cells: Listed | None = None

    def read(self, addresses: Indices) -> Cells:
        places = addresses // self._unit
        if isinstance(places, Strided) and (last := places.max()) < self._count:
            for written, (last_written, cells) in reversed(self._noted.items()):
                if written.offset <= last and places.offset <= last_written:
                    if positions := find(places, written):
                        return take(cells, positions)
                    break
        return self._listed().take(listed(places), mode="wrap")

    def write(self, addresses: Indices, cells: Cells) -> None:
        places = addresses // self._unit
        if isinstance(places, Strided) and isinstance(cells, Strided) and (last := places.max()) < self._count:
            self._noted.pop(places, None)
            self._noted[places] = last, cells
        else:  # L2 is a ring.
            self._listed().put(listed(places), listed(cells), mode="wrap")

    def _listed(self) -> Listed:
        if self._cells is None:
            if self._count > _MOST_CELLS:
                raise UnsupportedError(f"it reaches {self._size} bytes of slot {self._slot}, too many to follow")
            self._cells = np.zeros(self._count, np.int64)
        for places, (_, cells) in self._noted.items():
            self._cells.put(listed(places), listed(cells))
        self._noted.clear()
        return self._cells


class CellMemory:
    def __init__(self, program: isa.Program, values: Values) -> None:
        self._program, self._values = program, values
        views = [view for operation in program.operations for view in operation.operands.values()]
        views += [isa.View.of(tensor) for tensor in program.tensors]
        if unknown := {view.dtype for view in views} - isa.ELEMENT_SIZES.keys():
            raise UnsupportedError(f"a tensor holds {min(unknown)} data, which is not modelled")
        self._unit = min((isa.ELEMENT_SIZES[view.dtype] for view in views), default=1)
        inputs = [tensor for tensor in program.tensors if tensor.direction == "in"]
        self._variable = {tensor.slot for tensor in program.tensors}
        self._variable |= {one.result.slot for one in program.operations if one.result and one.result.slot is not None}
        self._l2_size = program.spec.l2_reach or 1
        self._sizes: dict[int | None, int] = defaultdict(int, {None: self._l2_size})
        extents = [extent for operation in program.operations for _, extent in operation.accesses()]
        for slot, end in [
            *((e.slot, e.offset + e.size) for e in extents),
            *((v.slot, v.end) for v in views if v.slot is not None),
        ]:
            self._sizes[slot] = max(self._sizes[slot], end)
        self._regions: dict[int | None, _Region] = {}
        self._chained: dict[int, Cells] = {}
        self.inputs = [placeholder(tensor.name, tensor.shape, tensor.dtype) for tensor in inputs]
        for tensor, node in zip(inputs, self.inputs, strict=True):
            self.write(isa.View.of(tensor), values.cells(node).reshape(isa.View.of(tensor).shape))

    def is_constant(self, slot: int | None) -> bool:
        return slot is not None and slot not in self._variable

    def read(self, view: isa.View) -> Cells:
        """As the engines see it: groups, depth, channels, height, width."""
        if view.space == "chain":
            cells = self._chained.get(view.offset, np.zeros(0, np.int64))
            if cells.shape != view.shape:
                raise UnsupportedError(f"no task streams a tensor of its source's shape through L2 at {view.offset:#x}")
        else:
            cells = self._constant(view) if self.is_constant(view.slot) else self.at(view.slot, _addresses(view))
        if view.kept:
            self._store(view.kept, cells)
        return cells.swapaxes(2, 4) if view.transposed else cells

    def at(self, slot: int | None, addresses: Indices) -> Cells:
        """The cells at these addresses. Memory that no task has written reads as 0."""
        return self._region(slot).read(addresses)

    def write(self, view: isa.View, cells: Cells) -> None:
        for place in filter(None, (view, view.kept)):
            self._store(place, cells.swapaxes(2, 4) if view.transposed else cells)

    def _store(self, view: isa.View, cells: Cells) -> None:
        if view.space == "chain":
            self._chained[view.offset] = cells
        else:
            self._region(view.slot).write(_addresses(view), cells)

    def _region(self, slot: int | None) -> _Region:
        if slot not in self._regions:
            self._regions[slot] = _Region(slot, self._sizes[slot], self._unit)
        return self._regions[slot]

    def _constant(self, view: isa.View) -> Cells:
        held = self._program.slots.get(view.slot or 0)
        if not isinstance(held, isa.Buffer) or held.data is None or len(held.data) < view.end:
            return self._values.cells(missing((prod(view.shape[:2]), *view.shape[2:]))).reshape(view.shape)
        kind = np.dtype(isa.ELEMENT_TYPES[view.dtype])
        numbers = np.frombuffer(held.data, kind, len(held.data) // kind.itemsize).take(
            listed(_addresses(view) // kind.itemsize)
        )
        return self._values.cells(constant(numbers.astype(np.float32)))


def _addresses(view: isa.View) -> Indices:
    """Interleaved channels are an axis of their own, whose last set may be only partly filled."""
    groups, depth, planes, height, width = view.counts
    group, slice_, plane, row, column = view.strides
    lanes = min(view.interleave, view.shape.channels)
    lane = isa.ELEMENT_SIZES[view.dtype]
    sets = strided(
        view.offset, (groups, depth, planes, lanes, height, width), (group, slice_, plane, lane, row, column)
    )
    return sets.reshape((groups, depth, planes * lanes, height, width))[:, :, : view.shape.channels]
