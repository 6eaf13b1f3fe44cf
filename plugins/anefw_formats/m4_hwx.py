"""What the Linux loader of the M4 and M5 wants of an .hwx: its descriptors, to the byte, and its limits.

The facts are from aurora-silicon/mil-hwx-compiler at 003a8ee6dd, tools/h16g_validate.py, and from aurora-silicon/vane
at 7eaf6ebcd3, Vane/Hwx.lean. Both restate the loader's checks. Most of the fixed words have no known meaning.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace

from anefw.isa import Buffer, Program, Tensor, align, encode
from anefw_formats import hwx_layout as layout

CONSTANTS_SLOT, SCRATCH_SLOT, FIRST_TENSOR_SLOT = 1, 3, 6
NO_CONSTANTS = Buffer(CONSTANTS_SLOT, 16, bytes(16))
"""The section of constants may not be missing or empty, although weights lie in a segment of their own."""
NETWORK = b"main\0"
TENSOR_NAMES_AT = 0xD38

_FRAME = b"\1" + bytes(15)
_NAME = re.compile("[!-~]{1,255}")
_SYMBOL_LENGTH = 7
_RECORD_HINT = 0x10
"""The loader is reported to take 0x10, 0x12, 0x1f and 0x20, and no more records than the tasks have room for."""
_SMALLEST_RECORD_WORDS = 2
_RELOCATION = struct.Struct("<2I")
_RELOCATION_KIND = 7 << 24
_OPTIONS_AT = 0x870


def is_for_loader(program: Program) -> bool:
    return program.spec.datapath.linux_hwx_tensors > 0


def framed(program: Program) -> Program:
    """The tasks start with a frame, and zeros after the last would make the next run time out."""
    first, *others = program.tasks
    first = first if any(first.gap) else first._replace(gap=_FRAME)
    tail = program.stream.tail if any(program.stream.tail) else b""
    return replace(program, stream=program.stream._replace(tasks=(first, *others), tail=tail))


def symbols(tensors: tuple[Tensor, ...]) -> dict[int, str]:
    """By slot, the short name that binds each tensor."""
    if all(len(tensor.name) <= _SYMBOL_LENGTH and _NAME.fullmatch(tensor.name) for tensor in tensors):
        return {tensor.slot: tensor.name for tensor in tensors}
    return {tensor.slot: f"slot{tensor.slot}" for tensor in tensors}


def relocations(program: Program, slot: int, section_number: int) -> bytes:
    """One for each address in the tasks that lies in the weights' slot."""
    data = bytearray()
    end = 0
    for task in program.tasks:
        start = align(end + len(task.gap), program.spec.grammar.alignment)
        position, end = start + 4 * len(task.header), start + task.size
        for record in task.layout.records:
            if record.slot == slot and len(record.addresses) == 2:  # An address has two words.
                data += _RELOCATION.pack(position + 4, _RELOCATION_KIND | section_number)
            position += 4 + 4 * record.following
    return bytes(data)


def complete_program_descriptor(descriptor: bytearray, program: Program) -> None:
    """Add what the loader wants beyond the slots and the number of tasks."""
    scratch = program.slots.get(SCRATCH_SLOT)
    scratch_bytes = align(scratch.size, program.spec.datapath.page_bytes) if scratch else 0
    # The sum of the tasks' second header words is a hint of the work, which may not exceed the tensors' bytes.
    work = min(sum(task.header[1] for task in program.tasks), sum(tensor.size for tensor in program.tensors))
    options = [(2, scratch_bytes), (3, 0x8_0802_0004)] if scratch else []
    options += [(7, 0x461C4000), (9, min(work, 0xFFFFFFFF))]
    descriptor[_OPTIONS_AT:] = struct.pack("<Q", len(options))
    descriptor += b"".join(struct.pack("<IIQ", key, 8, value) for key, value in options)
    name_at = len(descriptor)
    descriptor += NETWORK.ljust(8, b"\0")
    room = sum(task.layout.words // _SMALLEST_RECORD_WORDS for task in program.tasks)
    words = {
        0xC: (name_at - 0x10) // 4,
        0x820: 4,
        0x824: len(encode(program.stream)) // 4,
        0x838: 0xFFFFFFFF,
        0x83C: 0xFFFFFFFF,
        0x844: 0xFFFF,
        0x848: name_at,
        0x860: min(_RECORD_HINT, room),
        0x868: 4,
    }
    for offset, word in words.items():
        layout.WORD.pack_into(descriptor, offset, word)
    struct.pack_into("<Q", descriptor, 0x858, scratch_bytes)


def complete_tensor_descriptor(descriptor: bytearray, tensor: Tensor) -> None:
    """Add what the loader wants beyond the tensor's geometry and names."""
    for offset, word in {0xC: (TENSOR_NAMES_AT - 0x10) // 4, 0x10: 3, 0x38: 1}.items():
        layout.WORD.pack_into(descriptor, offset, word)
    for offset in (0x70, 0x80):
        struct.pack_into("<Q", descriptor, offset, tensor.strides[0])


def refusals(program: Program) -> Iterator[str]:
    """Of a program that is `framed`, with one tensor to a slot."""
    limits, tensors = program.spec.datapath, program.tensors
    outputs = sum(tensor.direction == "out" for tensor in tensors)
    if outputs != 1 or not 1 < len(tensors) <= limits.linux_hwx_tensors:
        yield f"it takes one output, and 1 to {limits.linux_hwx_tensors - 1} inputs"
    weights = [buffer.slot for buffer in program.buffers if buffer.slot not in (CONSTANTS_SLOT, SCRATCH_SLOT)]
    slots = [*sorted(tensor.slot for tensor in tensors), *weights]
    if len(weights) > 1 or slots != [*range(FIRST_TENSOR_SLOT, FIRST_TENSOR_SLOT + len(slots))]:
        yield f"it wants the tensors in the slots from {FIRST_TENSOR_SLOT}, and the weights in the one after them"
    if program.tasks[0].gap != _FRAME or program.stream.tail:
        yield "there are stray bytes before or after the tasks"
    if len(encode(program.stream)) > limits.linux_hwx_task_bytes:
        yield f"it takes at most {limits.linux_hwx_task_bytes} bytes of tasks"
    for binding in program.slots.values():
        if binding.size > limits.linux_hwx_segment_bytes:
            yield f"{binding.name} has {binding.size} bytes, past the limit of {limits.linux_hwx_segment_bytes}"
    for tensor in tensors:
        if tensor.dtype != "fp16" or not _NAME.fullmatch(tensor.name):
            yield f"{tensor.name!r} must hold fp16, and have a name of at most 255 ASCII characters with no space"
