"""The memory that each task reads and writes."""

from collections.abc import Iterator
from typing import NamedTuple

from anefw.isa import Operation, Program, View
from anefw_memory.patterns import Pattern, view_pattern

L2 = "l2"
CHAIN = "chain"


class Access(NamedTuple):
    task: int
    operand: str
    is_write: bool
    place: int | str
    """A slot, `L2` or `CHAIN`."""
    pattern: Pattern


def accesses(operation: Operation) -> Iterator[Access]:
    """Reads come before writes. Data that moves by DMA and is kept in L2 counts as a write there too."""
    views = operation.operands.items()
    yield from (_access(operation, operand, False, view) for operand, view in views if operand != "result")
    if neural := operation.neural:
        is_strided = neural.weights and neural.weights.round_stride is not None
        weights = operation.weight_runs if is_strided else [operation.weight_extent]
        for operand, extent in (*(("weights", run) for run in weights), ("table", neural.table)):
            if extent and extent.size:
                yield Access(operation.task, operand, False, extent.slot, Pattern(extent.offset, extent.size))
    if operation.result:
        yield _access(operation, "result", True, operation.result)
    yield from (_access(operation, operand, True, view.kept) for operand, view in views if view.kept)


def place_name(program: Program, place: int | str) -> str:
    if isinstance(place, str):
        return place
    return program.slots[place].name if place in program.slots else f"slot{place}"


def _access(operation: Operation, operand: str, is_write: bool, view: View) -> Access:
    return Access(operation.task, operand, is_write, view.space if view.slot is None else view.slot, view_pattern(view))
