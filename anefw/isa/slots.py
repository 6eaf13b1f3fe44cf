"""Work out what slots hold from how tasks use them, and renumber slots."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from math import prod

from anefw.errors import UnsupportedError
from anefw.isa.memory import ELEMENT_SIZES, Buffer, Tensor, row_size
from anefw.isa.operations import View
from anefw.isa.program import Program
from anefw.isa.records import Layout, Record, make_records
from anefw.isa.registers import field_bits, with_field
from anefw.isa.stream import Task
from anefw.spec import Datapath


def infer_bindings(program: Program) -> Program:
    """Give each unbound slot a tensor named for it, or scratch memory, from the tasks' DMA set-up.

    A slot that is read first is an input, one that is written last is an output, and the rest are scratch.
    """
    directions: dict[int, list[str]] = defaultdict(list)
    views: dict[int, list[View]] = defaultdict(list)
    sizes: dict[int, int] = defaultdict(int)
    run_time_weights = set()
    for operation in program.operations:
        for direction, extent in operation.accesses():
            directions[extent.slot].append(direction)
            sizes[extent.slot] = max(sizes[extent.slot], extent.offset + extent.size)
        for view in operation.operands.values():
            if view.slot is not None:
                views[view.slot].append(view)
        if operation.neural and operation.neural.weights and operation.neural.weights.run_time:
            run_time_weights.add(operation.neural.weights.slot)
    tensors, buffers = list(program.tensors), list(program.buffers)
    for slot in sorted((views.keys() | run_time_weights) - program.slots.keys()):
        is_input = directions[slot][0] == "read"
        if not is_input and directions[slot][-1] == "read":
            buffers.append(Buffer(slot, sizes[slot]))
            continue
        shape, strides, dtype = _geometry(views[slot], sizes[slot], program.spec.datapath)
        size = max(sizes[slot], shape[0] * strides[0])
        tensors.append(
            Tensor(f"slot{slot}", "in" if is_input else "out", slot, shape, strides, size, dtype, "inferred")
        )
    return replace(program, tensors=tuple(tensors), buffers=tuple(buffers))


def _geometry(views: list[View], size: int, datapath: Datapath) -> tuple[tuple[int, ...], tuple[int, ...], str]:
    """The largest view, of the fewest groups, with more channels if others need them. Failing that, one long row."""
    view = max(views, key=lambda view: (prod(view.shape), -view.shape.groups), default=None)
    dtype = view.dtype if view else "fp16"
    if view and view.interleave == view.shape.depth == 1:
        batch, _, channels, height, width = view.shape
        group, _, plane, row, column = view.strides
        row = row or row_size(width, dtype, datapath)
        plane = plane or row * height
        if batch == 1 and all(other.offset % plane == 0 for other in views):
            channels = -(-size // plane)
        whole = view._replace(
            offset=0, shape=view.shape._replace(channels=channels), strides=(group, 0, plane, row, column)
        )
        if whole.end >= size:
            return (batch, channels, height, width), (group or channels * plane, plane, row, column), dtype
    return (1, 1, 1, -(-size // ELEMENT_SIZES[dtype])), (size, size, size, ELEMENT_SIZES[dtype]), dtype


def renumber_slots(program: Program, new_slots: Mapping[int, int]) -> Program:
    """Move tensors and buffers to other slots, and point the tasks at them."""
    fields = [fields[0] for role, fields in program.spec.roles.items() if role.endswith(".slot")]

    @cache
    def renumber_layout(layout: Layout) -> Layout:
        records: list[Record] = []
        for record in layout.records:
            slot = None if record.slot is None else new_slots.get(record.slot, record.slot)
            records += make_records(record.kind, record.addresses, slot, record.leftover)
        return Layout(records)

    def renumber(task: Task) -> Task:
        header, values = list(task.header), list(task.values)
        for field in fields:
            words = header if field.in_header else values
            position = field.address // 4 if field.in_header else task.layout.last_write.get(field.address)
            if position is not None and position < len(words):
                slot = field_bits(field, words[position])
                words[position] = with_field(field, words[position], new_slots.get(slot, slot))
        return task._replace(header=tuple(header), values=tuple(values), layout=renumber_layout(task.layout))

    try:
        tasks = tuple(map(renumber, program.tasks))
    except ValueError as error:
        raise UnsupportedError(f"the slots cannot be renumbered: {error}") from None
    return Program(
        program.stream._replace(tasks=tasks),
        tuple(tensor._replace(slot=new_slots.get(tensor.slot, tensor.slot)) for tensor in program.tensors),
        tuple(buffer._replace(slot=new_slots.get(buffer.slot, buffer.slot)) for buffer in program.buffers),
    )
