"""What each field should hold in the new generation's tasks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from anefw import isa
from anefw.spec import ROLES
from anefw_infer.layout import OPERAND_OF_TENSOR, ROLE_OF_MEASURE
from anefw_infer.like.keys import Key, Value, is_choice
from anefw_infer.like.known import TaskReading
from anefw_infer.like.twins import Pair
from anefw_infer.probes import Probe

TaskId = tuple[Probe, int]
Witness = dict[Key, list[tuple[TaskId, Value]]]
"""For each field, some tasks with the value that it should have there."""

NOT_A_TENSOR = "constants or scratch"
_AXIS_OF_STRIDE = {"row_stride": "height", "channel_stride": "channels", "batch_stride": "batch"}
_WRITES_TRANSPOSED = ("ne.transposed", "destination.transposed")
_READS_TRANSPOSED = Key("source1.transposed")
_HANDED_ON = {
    role: role.replace(writer, reader)
    for writer, reader in (("output.", "input."), ("destination.", "source1."))
    for role in ROLES
    if role.startswith(writer) and role.endswith(("width", "height", "channels", "stride", "base"))
}
"""Where a task reads what the one before it wrote, these roles of the two are equal."""


class Expectations(NamedTuple):
    used: Witness
    """By the twins, where their operation depends on the field."""
    held: Witness
    """By the twins, wherever they have a value. Two compilers often fill idle fields alike."""
    tensors: Witness
    """Where twins are silent or free to differ: a program starts at its input and ends at its output."""
    own: Witness
    """There too, by the rest of the task, as an earlier layout reads it."""
    flow: Witness
    """There too, by the neighbouring task."""
    buffers: Witness
    """For each role of a slot: the tensor in that slot, as `input` or `output`, or else `NOT_A_TENSOR`."""


def expect(
    probes: Sequence[Probe], pairs: Sequence[Pair], readings: Mapping[Probe, Sequence[TaskReading]]
) -> Expectations:
    """`readings` are the tasks under an earlier layout, if there is one."""
    empty: list[Witness] = [defaultdict(list) for _ in Expectations._fields]
    found = Expectations(*empty)
    for pair in pairs:
        _add_twin(found, pair)
    paired = {(pair.probe, pair.task) for pair in pairs}
    for probe in probes:
        tasks = readings.get(probe, ())
        clues = ((found.tensors, _by_tensors(probe)), (found.own, _by_own_fields(tasks)), (found.flow, _by_flow(tasks)))
        for witness, expected in clues:
            for position, key, value in expected:
                if (probe, position) not in paired or is_choice(key.name):
                    witness[key].append(((probe, position), value))
    for role in (f"{operand}.slot" for operand in OPERAND_OF_TENSOR.values()):
        found.buffers[Key(role)] += [(task, operand_in(task[0], int(slot))) for task, slot in found.tensors[Key(role)]]
    return found


def _add_twin(found: Expectations, pair: Pair) -> None:
    task = (pair.probe, pair.task)
    # One of the two may find in L2 what the other fetches, and then has no use for the fetch's fields.
    idle = pair.new.unused_roles if pair.new and not pair.new.operation.reason else frozenset()
    for key, value in pair.known.values.items():
        is_used = (
            key.name in pair.known.used
            and key.name not in idle
            and not _is_a_table_as_weights(key.name, pair.known.operation)
        )
        if not key.name.endswith(".slot"):
            found.held[key].append((task, value))
            if is_used:
                found.used[key].append((task, value))
        elif is_used:
            _add_slot(found, pair, key, int(value))


def _is_a_table_as_weights(role: str, operation: isa.Operation) -> bool:
    """One generation fetches a lookup table as weights, and another by registers of its own."""
    has_table = operation.neural is not None and operation.neural.activation == "table"
    return has_table and role.startswith("weights.")


def operand_in(probe: Probe, slot: int) -> str:
    return next((name for name, tensor in probe.operands.items() if tensor.slot == slot), NOT_A_TENSOR)


def _add_slot(found: Expectations, pair: Pair, key: Key, slot: int) -> None:
    """Compilers number their slots differently, so a slot is known by what it holds, unless their tensors lie alike."""
    task = (pair.probe, pair.task)
    operand = operand_in(pair.twin.probe, slot)
    found.buffers[key].append((task, operand))
    slots = {name: tensor.slot for name, tensor in pair.probe.operands.items()}
    slots |= {buffer.name: buffer.slot for buffer in pair.probe.buffers}
    if operand == NOT_A_TENSOR:
        operand = "constants" if key.name.startswith(("weights.", "table.")) else "scratch"
    if operand in slots:
        found.used[key].append((task, slots[operand]))
    elif all(operand_in(pair.twin.probe, tensor.slot) == name for name, tensor in pair.probe.operands.items()):
        found.used[key].append((task, slot))


def _by_tensors(probe: Probe) -> Iterator[tuple[int, Key, Value]]:
    """A task's position, a field, and its value. Which task reads a second input is known only where there is one."""
    positions = {"input": 0, "output": len(probe.tasks) - 1} | ({"input2": 0} if len(probe.tasks) == 1 else {})
    for measure, role in ROLE_OF_MEASURE.items():
        operand, _, name = measure.partition(".")
        # The stride of an axis with one step is of no use.
        is_idle = name in _AXIS_OF_STRIDE and probe.measures.get(f"{operand}.{_AXIS_OF_STRIDE[name]}") == 1
        if measure in probe.measures and operand in positions and not is_idle:
            yield positions[operand], Key(role), probe.measures[measure]
    for name, tensor in probe.operands.items():
        if name in positions:
            yield positions[name], Key(f"{OPERAND_OF_TENSOR[name]}.slot"), tensor.slot


def _by_own_fields(readings: Sequence[TaskReading]) -> Iterator[tuple[int, Key, Value]]:
    for position, reading in enumerate(readings):
        # Only data that moves by DMA needs a slot.
        for operand in ("source1", "source2", "destination"):
            yield position, Key(f"{operand}.dma"), int(bool(reading.values.get(Key(f"{operand}.slot"))))
        yield from ((position, key, offset) for key, offset in _packed_weights(reading))


def _by_flow(readings: Sequence[TaskReading]) -> Iterator[tuple[int, Key, Value]]:
    for position, (writer, reader) in enumerate(pairwise(readings)):
        # A transposing task's sizes are those that its engine sees, and not those in memory.
        if any(writer.values.get(Key(role)) for role in _WRITES_TRANSPOSED) or reader.values.get(_READS_TRANSPOSED):
            continue
        for written, read in _HANDED_ON.items():
            if written not in writer.used or read not in reader.used:
                continue
            if Key(written) in writer.values:
                yield position + 1, Key(read), writer.values[Key(written)]
            if Key(read) in reader.values:
                yield position, Key(written), reader.values[Key(read)]


def _packed_weights(reading: TaskReading) -> Iterator[tuple[Key, Value]]:
    """Each core's weights start where the previous core's end."""
    offset = int(reading.values.get(Key("weights.offset"), 0))
    for core in count(1):
        size = reading.values.get(Key("weights.size", core - 1))
        if size is None or not reading.values.get(Key("weights.enable", core)):
            return
        offset += int(size)
        yield Key("weights.offset", core), offset
