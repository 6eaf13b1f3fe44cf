"""What a task reads and writes in L2, and in the slots that tasks write."""

from dataclasses import dataclass, field
from typing import Literal

from anefw.isa.memory import ELEMENT_SIZES
from anefw.isa.operations import Operation, Shape, View
from anefw.isa.program import Program
from anefw.isa.registers import field_value, register_value
from anefw.verifier.footprints import Footprint, Pages, TooLong, bounds, footprint

_MOST_WEIGHT_BLOCKS = 1 << 20
"""A damaged task may ask for a billion blocks of run-time weights, and each is followed by itself."""
_ROLE_PREFIXES = {"source1": "source1", "source2": "source2", "result": "destination"}
_TILE_ROLES = ("{}.l2_base", "{}.l2_channel_stride", "{}.l2_row_stride", "task.tile_height")
_ONE_VALUE = Shape(groups=1, depth=1, channels=1, height=1, width=1)


@dataclass(eq=False, slots=True)
class Access:
    task: int
    operand: str
    """`source1`, `source2`, `weights` or `result`."""
    kind: Literal["read", "write", "copy", "tile"]
    """A `copy` is a source that stays in L2 once it is fetched. A `tile` is the L2 that data only passes through."""
    view: View
    footprint: Footprint
    # What `history.follow` finds:
    earlier: "dict[Access, Pages]" = field(default_factory=dict)
    """The writes whose data it reads or replaces, and where."""
    unwritten: Pages = field(default_factory=dict)
    readers: list[int] = field(default_factory=list)
    """The tasks that read what it writes, in order."""

    def __str__(self) -> str:
        return {"tile": f"the tile of {self.operand}", "copy": f"the copy of {self.operand}"}.get(
            self.kind, self.operand
        )


class Memories:
    """The slots of a program, and its L2, which has no slot."""

    def __init__(self, program: Program) -> None:
        self._program, spec = program, program.spec
        written = {operation.result.slot for operation in program.operations if operation.result}
        self.scratch = {buffer.slot for buffer in program.buffers if buffer.data is None}
        self._followed = written | self.scratch | {None}
        # A base address drops its low bits, so data moves in lines of that size.
        self._slot_line, self._l2_line = (
            max((base.scale for base in spec.roles.get(role, ())), default=1)
            for role in ("destination.base", "destination.l2_base")
        )
        self._ring = spec.l2_reach // self._l2_line
        self._tile_values = {
            operand: list(zip(*(_column(program, role.format(prefix)) for role in _TILE_ROLES), strict=True))
            for operand, prefix in _ROLE_PREFIXES.items()
        }

    def accesses(self, operation: Operation) -> tuple[list[Access], list[Access]]:
        """The reads and the writes. May raise `TooLong`."""
        reads: list[Access] = []
        writes: list[Access] = []
        index = operation.task
        for operand, view in operation.operands.items():
            is_result = operand == "result"
            if view.space != "chain" and view.slot in self._followed:
                access = Access(index, operand, "write" if is_result else "read", view, self._footprint(view))
                (writes if is_result else reads).append(access)
            if view.kept:
                writes.append(Access(index, operand, "copy", view.kept, self._footprint(view.kept)))
            elif (view.space == "slot" or (view.space == "chain" and is_result)) and (
                tile := _tile(view, *self._tile_values[operand][index])
            ):
                writes.append(Access(index, operand, "tile", tile, self._footprint(tile)))
        if operation.neural and operation.neural.weights and operation.neural.weights.slot in self._followed:
            weights, output = operation.neural.weights, operation.output
            if output and output.groups * output.channels > _MOST_WEIGHT_BLOCKS * (weights.lanes or 1):
                raise TooLong
            for slot, offset, size in operation.weight_runs:
                view = View("slot", slot, offset, _ONE_VALUE._replace(width=size), (0, 0, 0, 0, 1), "uint8")
                if size:
                    reads.append(Access(index, "weights", "read", view, self._footprint(view)))
        return reads, writes

    def spell(self, access: Access, pages: Pages | None = None) -> str:
        """Such as `bytes 0x40 to 0x80 of scratch (slot 3)`, for all of an access or some of its lines."""
        slot = access.view.slot
        start, end = (line * self._line(slot) for line in bounds(pages or access.footprint.pages))
        if slot is None:
            name = "L2"
        elif binding := self._program.slots.get(slot):
            name = f"{binding.name} (slot {slot})"
        else:
            name = f"slot {slot}"
        return f"bytes {start:#x} to {end:#x} of {name}"

    def _line(self, slot: int | None) -> int:
        return self._l2_line if slot is None else self._slot_line

    def _footprint(self, view: View) -> Footprint:
        return footprint(view, self._line(view.slot), self._ring if view.slot is None else 0)


def _column(program: Program, role: str) -> list[int | None]:
    """Its value in each task."""
    fields = program.spec.roles.get(role)
    if not fields:
        return [None] * len(program.tasks)
    words = [register_value(program.spec, task, fields[0].address) for task in program.seen_tasks]
    values = {word: None if word is None else int(field_value(fields[0], word)) for word in set(words)}
    return [values[word] for word in words]


def _tile(view: View, base: int | None, channel: int | None, row: int | None, rows: int | None) -> View | None:
    """The least that it takes: a window's further rows, and what the chip lays out by itself, are left out."""
    if base is None:
        return None
    size = ELEMENT_SIZES[view.dtype]
    if not (channel and row and rows):
        return View("l2", None, base, _ONE_VALUE, (0, 0, 0, 0, size), view.dtype)
    shape = Shape(1, 1, view.shape.channels, min(rows, view.shape.height), min(view.shape.width, channel // size))
    return View("l2", None, base, shape, (0, 0, channel, row, size), view.dtype)
