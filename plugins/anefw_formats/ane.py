"""Read .ane and .anec, the packages that the Linux drivers load. See docs/formats.md.

On the M1, constants follow the tasks at a multiple of 16 bytes. The header's entries go by slot, or for eiln/anecc with
the outputs first; the tasks' sizes tell which. On the M2 the multiple is 64, the tasks start with an empty frame of 16
bytes, and the entries go by buffer: the output is 4, then come the inputs, then further outputs.
"""

from dataclasses import replace
from struct import Struct
from typing import NamedTuple

from anefw import FormatError, Lint, Loader, ProgramImage, Source
from anefw.isa import ELEMENT_SIZES, Buffer, Program, Stream, Tensor, View, align, decode, infer_bindings
from anefw.spec import Specs
from anefw_formats import m2_package
from anefw_formats.listed_tensors import with_listed_tensors

PAGE = 0x4000
SLOT_COUNT = 32
CONSTANTS_SLOT, SCRATCH_SLOT, FIRST_TENSOR_SLOT = 1, 3, 4
M1_PACKAGE, M2_PACKAGE = 1, 2
"""The values of a spec's `linux_package`."""
TASK_ALIGNMENTS = {M1_PACKAGE: 16, M2_PACKAGE: 64}
PAYLOAD_AT, EILN_PAYLOAD_AT = 0x1000, 0x800
SIZES = Struct("<QIIQQII")
PAGES = Struct(f"<{SLOT_COUNT}I")
GEOMETRY = Struct("<6Q")  # N, C, H, W, plane stride, row stride

_SMALL_TILE = 512
"""Packages of whole models count their buffers in these, and not in pages."""
_GEOMETRY_AT = SIZES.size + PAGES.size


class Sizes(NamedTuple):
    payload: int
    first_task: int
    task_count: int
    tasks: int
    constants: int
    inputs: int
    outputs: int
    """On the M2 this is a version, which is 1. Further outputs follow the inputs."""

    def add_up(self) -> bool:
        return any(self.payload == align(self.tasks, step) + self.constants for step in TASK_ALIGNMENTS.values())


class AneLoader(Loader):
    format = "ane"
    suffixes = (".ane", ".anec")

    def probe(self, source: Source, specs: Specs) -> bool:
        if len(source.data) < SIZES.size:
            return False
        sizes = Sizes(*SIZES.unpack_from(source.data))
        plausible = 0 < sizes.first_task <= sizes.tasks and 0 < sizes.inputs + sizes.outputs <= SLOT_COUNT
        return plausible and sizes.add_up()

    def load(self, source: Source, specs: Specs) -> ProgramImage:
        data = source.data
        sizes, start = _read_sizes(source)
        pages = PAGES.unpack_from(data, SIZES.size)
        constants = data[start + sizes.payload - sizes.constants :]
        buffers = [Buffer(CONSTANTS_SLOT, len(constants), constants)] if constants else []
        buffers += [Buffer(slot, pages[slot] * PAGE) for slot in range(2, FIRST_TENSOR_SLOT) if pages[slot]]
        task_bytes = data[start : start + sizes.tasks]
        entries = _read_entries(source, sizes, pages)
        image = ProgramImage(
            source=source,
            format=self.format,
            task_bytes=task_bytes,
            stream=None,
            tensors=tuple(tensor for tensor in entries if any(tensor.shape)),
            buffers=tuple(buffers),
        )
        if not specs.generations:
            # Inference hides them all. Only the tasks could show which slots the header's tensors lie in.
            hints = source.hints
            generation = hints.generation or image.generation
            return replace(
                image, tensors=hints.tensors, generation=generation, generation_source=hints.generation_source
            )
        streams = _fitting_streams(source, specs, task_bytes, sizes, start)
        if len(streams) > 1:
            names = ", ".join(stream.spec.generation for stream in streams)
            return replace(image, lints=(Lint(rule="generation", location="tasks", message=f"they fit {names} alike"),))
        generation = streams[0].spec.generation
        told = source.hints.generation_source if source.hints.generation == generation else "grammar"
        image = replace(image, stream=streams[0], generation=generation, generation_source=told)
        return with_listed_tensors(_bound(image, entries))


def _read_sizes(source: Source) -> tuple[Sizes, int]:
    """The header's sizes, and where the payload starts."""
    length = len(source.data)
    if length < EILN_PAYLOAD_AT:
        raise FormatError("the header is cut short", length)
    sizes = Sizes(*SIZES.unpack_from(source.data))
    if not sizes.add_up():
        raise FormatError(
            f"{sizes.tasks} bytes of tasks and {sizes.constants} of constants are not the payload's {sizes.payload}",
            0,
        )
    # A file that has lost just the difference between the two has only the header's padding at the lower place.
    is_eiln = length - sizes.payload == EILN_PAYLOAD_AT and any(source.data[EILN_PAYLOAD_AT:PAYLOAD_AT])
    if length - sizes.payload != PAYLOAD_AT and not is_eiln:
        end = PAYLOAD_AT + sizes.payload
        raise FormatError(f"the payload should end at {end:#x}, but the file ends at {length:#x}", min(end, length))
    if FIRST_TENSOR_SLOT + sizes.inputs + sizes.outputs > SLOT_COUNT:
        raise FormatError(f"{sizes.inputs} inputs and {sizes.outputs} outputs do not fit {SLOT_COUNT} slots", 0x20)
    return sizes, length - sizes.payload


def _read_entries(source: Source, sizes: Sizes, pages: tuple[int, ...]) -> list[Tensor]:
    """The header's tensors, each with its index as its slot. One that has no shape there has zeros."""
    inputs = range(FIRST_TENSOR_SLOT + sizes.outputs, FIRST_TENSOR_SLOT + sizes.outputs + sizes.inputs)
    slots = [slot for slot in range(FIRST_TENSOR_SLOT, SLOT_COUNT) if pages[slot]]
    if len(slots) < sizes.outputs + sizes.inputs:
        slots = [*range(FIRST_TENSOR_SLOT, inputs.stop)]
    input_slots = slots[sizes.outputs :][: sizes.inputs]
    return [_read_entry(source, slot, slot in input_slots, pages[slot]) for slot in slots]


def _read_entry(source: Source, slot: int, is_input: bool, tiles: int) -> Tensor:
    offset = _GEOMETRY_AT + slot * GEOMETRY.size
    *shape, plane, row = GEOMETRY.unpack_from(source.data, offset)
    if (0 in shape and any(shape)) or max(shape) >> 32 or max(shape[1] * plane, row) >> 48:
        raise FormatError(f"the tensor in slot {slot} has an impossible shape, {shape}", offset)
    strides = (shape[1] * plane, plane, row, 2)
    extent = shape[0] * strides[0]
    counts_small_tiles = tiles > 1 and 0 <= tiles * _SMALL_TILE - extent < PAGE < tiles * PAGE - extent
    size = tiles * (_SMALL_TILE if extent and counts_small_tiles else PAGE)
    return Tensor(f"slot{slot}", "in" if is_input else "out", slot, tuple(shape), strides, size)


def _fitting_streams(source: Source, specs: Specs, task_bytes: bytes, sizes: Sizes, start: int) -> list[Stream]:
    """The file names no generation, so decode it as each. The one that the user names wins if it fits."""
    streams, errors = [], []
    for generation in sorted(specs.generations, key=lambda name: name != source.hints.generation):
        try:
            stream = decode(
                task_bytes,
                specs[generation],
                first_size=sizes.first_task,
                count=sizes.task_count,
                origin=start,
            )
        except FormatError as error:
            errors.append(FormatError(f"as {generation}, {error.cause}", error.offset))
            continue
        # The header's first-task size is there for a linked stream, so one that fits it settles the matter.
        if generation == source.hints.generation or stream.spec.grammar.next_offset:
            return [stream]
        streams.append(stream)
    if not streams:
        raise errors[0]
    # Generations that share a grammar may still have their registers in other places.
    unlisted = [len(_addresses(stream) - stream.spec.registers.keys()) for stream in streams]
    return [stream for stream, count in zip(streams, unlisted, strict=True) if count == min(unlisted)]


def _addresses(stream: Stream) -> set[int]:
    return {address for layout in {task.layout for task in stream.tasks} for address in layout.addresses}


def _bound(image: ProgramImage, entries: list[Tensor]) -> ProgramImage:
    """Put the header's tensors in the slots that the tasks use. The tasks also show types, and any missing shape."""
    bare = Program(image.program.stream, (), image.buffers)
    inferred = infer_bindings(bare)
    used = {tensor.slot: tensor for tensor in inferred.tensors if tensor.slot >= FIRST_TENSOR_SLOT}
    used |= {buffer.slot: _as_output(buffer) for buffer in inferred.buffers if buffer.slot >= FIRST_TENSOR_SLOT}
    scratch = [buffer for buffer in inferred.buffers if buffer.slot < FIRST_TENSOR_SLOT]
    is_whole = not any(operation.reason for operation in bare.operations)
    slots, lints = _slots(bare, entries, used) if is_whole else ([entry.slot for entry in entries], ())
    tensors = []
    for entry, slot in zip(entries, slots, strict=True):
        seen = used.get(slot)
        if any(entry.shape):
            dtype = seen.dtype if seen else entry.dtype
            moved = entry._replace(
                name=f"slot{slot}", slot=slot, evidence="observed" if slot == entry.slot else "inferred"
            )
            strides = (*entry.strides[:3], ELEMENT_SIZES[dtype])
            tensors.append(
                moved._replace(direction=seen.direction if seen else entry.direction, dtype=dtype, strides=strides)
            )
        elif seen:
            tensors.append(seen._replace(size=max(entry.size, seen.size)))
    return replace(image, tensors=tuple(tensors), buffers=tuple(scratch), lints=lints)


def _as_output(buffer: Buffer) -> Tensor:
    """A later task reads it too, but scratch memory has a slot of its own."""
    size, element = buffer.size, ELEMENT_SIZES["fp16"]
    return Tensor(f"slot{buffer.slot}", "out", buffer.slot, (1, 1, 1, size // element), (size,) * 3 + (element,), size)


def _slots(program: Program, entries: list[Tensor], used: dict[int, Tensor]) -> tuple[list[int], tuple[Lint, ...]]:
    """The slot of each entry of the header."""
    indices = [entry.slot for entry in entries]
    outputs = [entry.slot for entry in entries if entry.direction == "out"]
    written = sorted(slot for slot, tensor in used.items() if tensor.direction == "out")
    read = sorted(used.keys() - set(written))
    if program.spec.datapath.linux_package == M2_PACKAGE and (len(written), len(used)) == (len(outputs), len(entries)):
        buffers = m2_package.input_buffers(program, set(read))
        return _dealt(entries, written, sorted(read, key=buffers.__getitem__) if buffers else read), ()
    if written == outputs:
        return indices, ()
    message = f"the header has outputs in slots {outputs}, but the tasks write slots {written}"
    if len(written) != len(outputs) or not set(written) <= set(indices):
        return indices, (Lint(rule="header-slots", location="header", message=message),)
    # omarchy-ane indexes the header by the tasks' slots. eiln/anecc puts outputs first, whatever the tasks do.
    outputs_first = _dealt(entries, written, [slot for slot in indices if slot not in written])
    slots = min(outputs_first, indices, key=lambda slots: _misfit(entries, slots, used))
    if slots == indices and _misfit(entries[: len(written)], written, used):
        return indices, ()
    message += "; eiln/ane's library would bind the wrong buffers (`anefw convert` mends this)"
    return slots, (Lint(rule="header-slots", location="header", message=message),)


def _dealt(entries: list[Tensor], outputs: list[int], inputs: list[int]) -> list[int]:
    left = {"out": iter(outputs), "in": iter(inputs)}
    return [next(left[entry.direction]) for entry in entries]


def _misfit(entries: list[Tensor], slots: list[int], used: dict[int, Tensor]) -> int:
    """By how many bytes the entries' ends differ from how far the tasks reach in these slots."""
    pairs = (
        (entry, used[slot]) for entry, slot in zip(entries, slots, strict=True) if slot in used and any(entry.shape)
    )
    return sum(abs(View.of(entry).end - View.of(seen).end) for entry, seen in pairs)
