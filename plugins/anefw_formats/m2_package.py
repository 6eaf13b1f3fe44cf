"""How omarchy-ane's library loads a package on the M2: which buffer each slot gets, and the firmware's six sections.

The facts are from joshuaswarren/omarchy-ane at 095e981bb3, libane/ane_m2.c.
"""

import struct
from collections.abc import Mapping

from anefw.isa import Program, Tensor, align

OUTPUT_BUFFER, FIRST_INPUT_BUFFER = 4, 5
CONSTANTS_SLOT, SCRATCH_SLOT = 1, 3
EMPTY_CONSTANTS = bytes(0x4000)
"""What Apple's compiler gives a program that has none."""

_CONSTANTS_BUFFER, _SCRATCH_BUFFER = 2, 0x40
_ENTRY = struct.Struct("<III4xI12xQI4x")  # Present, buffer, is output, direction, size, end mark.
_OPERATION_BYTES = 0x40C
_PROCEDURE = struct.pack("<I4xQQ8I", 1, 0x18, 0x20, 1, 3, 0, 0, 1, 0, 0xFFFFFFFF, 4)


def input_buffers(program: Program, inputs: set[int]) -> dict[int, int] | None:
    """The buffer that the library gives each input's slot, going by the sources that read it. None if it would err."""
    first, second = (
        sorted(
            {operation.sources[port].slot or 0 for operation in program.operations if operation.sources[port:]} & inputs
        )
        for port in (0, 1)
    )
    if first and second and second[0] < first[-1]:  # It takes this for a select.
        pairs = [(slot, buffer) for buffer, slot in enumerate([*reversed(second), *first], FIRST_INPUT_BUFFER)]
    elif len(first) > 1:  # And this for a product of two tensors.
        pairs = [(slot, slot) for slot in {*first, *second}]
    else:
        pairs = [(slot, FIRST_INPUT_BUFFER + port) for port, slots in enumerate((first, second)) for slot in slots]
    wanted = range(FIRST_INPUT_BUFFER, FIRST_INPUT_BUFFER + len(inputs))
    buffers = dict(pairs)
    return buffers if buffers.keys() == inputs and sorted(buffer for _, buffer in pairs) == [*wanted] else None


def guessed_scratch(program: Program, output: Tensor) -> int:
    """The header has no size for scratch memory, so the library adds the output's size to the highest base in it."""
    extents = (extent for operation in program.operations for _, extent in operation.accesses())
    page = program.spec.datapath.page_bytes
    highest = max((extent.offset for extent in extents if extent.slot == SCRATCH_SLOT), default=0)
    return align(highest + align(output.size, page), page)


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
        pairs[SCRATCH_SLOT] = _SCRATCH_BUFFER
        entries.append((_SCRATCH_BUFFER, False, align(program.slots[SCRATCH_SLOT].size, page)))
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
