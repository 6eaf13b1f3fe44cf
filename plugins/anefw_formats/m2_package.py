"""How omarchy-ane's library loads a package on the M2: which buffer each slot gets, and the firmware's six sections.

`ane_init` guesses the buffers from the registers that use each slot. What it would get wrong needs a table of ports.
The facts are from joshuaswarren/omarchy-ane at 095e981bb3, libane/ane_m2.c.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from anefw.isa import Program, Tensor, align

OUTPUT_BUFFER, FIRST_INPUT_BUFFER = 4, 5
SCRATCH_BUFFER = 0x40
CONSTANTS_SLOT, SCRATCH_SLOT = 1, 3
EMPTY_CONSTANTS = bytes(0x4000)
"""What Apple's compiler gives a program that has none."""

_CONSTANTS_BUFFER = 2
_SOURCES = ("source1", "source2")
_ENTRY = struct.Struct("<III4xI12xQI4x")  # Present, buffer, is output, direction, size, end mark.
_OPERATION_BYTES = 0x40C
_PROCEDURE = struct.pack("<I4xQQ8I", 1, 0x18, 0x20, 1, 3, 0, 0, 1, 0, 0xFFFFFFFF, 4)


class Reference(NamedTuple):
    """An address in a task, which the firmware adds the base of a slot to."""

    task: int
    operand: str
    """`source1`, `source2` or `destination`. The library takes all else for `weights`."""
    slot: int
    offset: int


def references(program: Program) -> Iterator[Reference]:
    roles = program.spec.roles
    operands = {field.address: name for name in (*_SOURCES, "destination") for field in roles.get(f"{name}.base", ())}
    for number, task in enumerate(program.tasks):
        for record in task.layout.records:
            if record.slot is not None:
                address = record.addresses[0]
                offset = task.values[task.layout.last_write[address]]
                yield Reference(number, operands.get(address, "weights"), record.slot, offset)


def input_buffers(program: Program, inputs: set[int]) -> dict[int, int] | None:
    """The buffer of each input's slot, going by the sources that read it. None if that does not give each its own."""
    reads = {(reference.operand, reference.slot) for reference in references(program)}
    first, second = (sorted(slot for slot in inputs if (source, slot) in reads) for source in _SOURCES)
    if _is_select(first, second):
        pairs = _select_pairs(first, second)
    elif _is_product(first):
        pairs = [(slot, slot) for slot in {*first, *second}]
    else:
        pairs = [(slot, FIRST_INPUT_BUFFER + port) for port, slots in enumerate((first, second)) for slot in slots]
    wanted = range(FIRST_INPUT_BUFFER, FIRST_INPUT_BUFFER + len(inputs))
    buffers = dict(pairs)
    return buffers if buffers.keys() == inputs and sorted(buffer for _, buffer in pairs) == [*wanted] else None


def _is_select(first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether the library takes the program for a select, given the sorted slots that each source reads."""
    return bool(first and second) and second[0] < first[-1]


def _is_product(first: Sequence[int]) -> bool:
    return len(first) > 1


def _select_pairs(first: Sequence[int], second: Sequence[int]) -> list[tuple[int, int]]:
    return [(slot, buffer) for buffer, slot in enumerate([*reversed(second), *first], FIRST_INPUT_BUFFER)]


def why_ports(program: Program, buffers: Mapping[int, Tensor]) -> str | None:
    """Why `ane_init` would refuse the package or bind it wrongly, if it would."""
    limits, output = program.spec.datapath, buffers[OUTPUT_BUFFER]
    inputs = sum(tensor.direction == "in" for tensor in buffers.values())
    if len(program.tasks) > limits.linux_plain_tasks:
        return f"takes at most {limits.linux_plain_tasks} tasks"
    if not 1 <= inputs <= limits.linux_plain_inputs:
        return f"takes 1 to {limits.linux_plain_inputs} inputs"
    if len(buffers) > inputs + 1:
        return "takes one output"
    used = list(references(program))
    if len(_input_reads(used)[1]) > limits.linux_plain_reads:
        return f"takes at most {limits.linux_plain_reads} reads of inputs by the second source"
    output_bytes = align(output.size, limits.page_bytes)
    wanted = {CONSTANTS_SLOT: _CONSTANTS_BUFFER, SCRATCH_SLOT: SCRATCH_BUFFER}
    wanted |= {tensor.slot: buffer for buffer, tensor in buffers.items()}
    for slot, buffer in sorted(_guessed_buffers(used).items()):
        if buffer != wanted.get(slot):
            return f"cannot work out the buffer of {program.slots[slot].name if slot in program.slots else slot}"
    # The header has no size for scratch memory, so the library adds the output's size to the highest address in it.
    offsets = [reference.offset for reference in used if reference.slot == SCRATCH_SLOT]
    if offsets and program.slots[SCRATCH_SLOT].size > align(max(offsets) + output_bytes, limits.page_bytes):
        return "would give too little scratch memory"
    return None


def _common_buffer(guesses: set[int | None]) -> int | None:
    """One buffer for a slot, from each task's guess. Tasks that disagree are taken to share the scratch buffer."""
    if None in guesses:
        return None
    return SCRATCH_BUFFER if len(guesses) > 1 else guesses.pop()


def _guessed_buffers(used: Sequence[Reference]) -> dict[int, int | None]:
    """What `ane_init` gives each slot. None stands for a refusal."""
    first, second = _input_reads(used)
    select = dict(_select_pairs(first, second)) if _is_select(first, second) else {}

    def guess(operand: str, slot: int) -> int | None:
        if operand == "destination":
            return OUTPUT_BUFFER
        if operand == "weights" or slot <= CONSTANTS_SLOT:
            return _CONSTANTS_BUFFER
        if select:
            return select.get(slot, SCRATCH_BUFFER)
        if _is_product(first):
            return slot
        return FIRST_INPUT_BUFFER + _SOURCES.index(operand) if slot > SCRATCH_SLOT else None

    # Within a task, a slot's first use decides. A slot that tasks disagree about is taken for scratch.
    by_slot: dict[int, dict[int, int | None]] = {}
    for task, operand, slot, _ in used:
        by_task = by_slot.setdefault(slot, {})
        buffer = guess(operand, slot)
        if task not in by_task or buffer is None:
            by_task[task] = buffer
    return {slot: _common_buffer(set(by_task.values())) for slot, by_task in by_slot.items()}


def _input_reads(used: Sequence[Reference]) -> tuple[list[int], list[int]]:
    """The slots that each source reads before any task writes them. The library counts every read of the second."""
    written: set[int] = set()
    reads: dict[str, list[int]] = {source: [] for source in _SOURCES}
    for _, operand, slot, _ in used:
        if operand == "destination":
            written.add(slot)
        elif operand in reads and slot > CONSTANTS_SLOT and slot not in written:
            reads[operand].append(slot)
    return sorted(set(reads["source1"])), sorted(reads["source2"])


def load_sections(program: Program, buffers: Mapping[int, Tensor], tasks: bytes, constants: bytes) -> dict[str, bytes]:
    """By name, in the order of the firmware's message."""
    page = program.spec.datapath.page_bytes
    used = {extent.slot for operation in program.operations for _, extent in operation.accesses()}
    ordered = sorted(buffers.items(), key=lambda item: (item[1].direction, item[0]))
    entries = [(buffer, tensor.direction == "out", align(tensor.size, page)) for buffer, tensor in ordered]
    pairs = {tensor.slot: buffer for buffer, tensor in buffers.items()}
    if CONSTANTS_SLOT in used:
        pairs[CONSTANTS_SLOT] = _CONSTANTS_BUFFER
    if SCRATCH_SLOT in used:
        pairs[SCRATCH_SLOT] = SCRATCH_BUFFER
        entries.append((SCRATCH_BUFFER, False, align(program.slots[SCRATCH_SLOT].size, page)))
    table = b"".join(
        _ENTRY.pack(1, buffer, is_output, 1 + is_output, size, 0xFFFF) for buffer, is_output, size in entries
    )
    record = struct.pack("<8xI", len(pairs)) + b"".join(struct.pack("<II", *pair) for pair in sorted(pairs.items()))
    return {
        "generic": struct.pack("<II", 1, 0x10).ljust(0x204, b"\0") + struct.pack("<I", len(entries)) + table,
        "kernel": constants,
        "descriptor": tasks,
        "operation": struct.pack("<I", 1) + record.ljust(_OPERATION_BYTES, b"\0"),
        "procedure": _PROCEDURE,
        "tdprop": struct.pack("<I8xI16xQ", 1, len(program.tasks), len(tasks)),
    }
