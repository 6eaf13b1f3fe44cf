"""Read .ane, the container that the Linux driver loads."""

from dataclasses import replace
from struct import Struct
from typing import NamedTuple

from anefw import FormatError, Lint, Loader, ProgramImage, Source
from anefw.isa import Buffer, Stream, Tensor, align, decode
from anefw.spec import Specs

PAGE = 0x4000
SLOT_COUNT = 32
CONSTANTS_SLOT, SCRATCH_SLOT, FIRST_TENSOR_SLOT = 1, 3, 4
TASK_ALIGNMENT = 16
PAYLOAD_AT = 0x1000
SIZES = Struct("<QIIQQII")
PAGES = Struct(f"<{SLOT_COUNT}I")
GEOMETRY = Struct("<6Q")  # N, C, H, W, plane stride, row stride

_OLD_PAYLOAD_AT = 0x800
_GEOMETRY_AT = SIZES.size + PAGES.size


class Sizes(NamedTuple):
    payload: int
    first_task: int
    task_count: int
    tasks: int
    constants: int
    inputs: int
    outputs: int

    def add_up(self) -> bool:
        return self.payload == align(self.tasks, TASK_ALIGNMENT) + self.constants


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
        image = ProgramImage(
            source=source,
            format=self.format,
            task_bytes=task_bytes,
            stream=None,
            tensors=tuple(_read_tensor(source, sizes, index, pages) for index in range(sizes.outputs + sizes.inputs)),
            buffers=tuple(buffers),
        )
        streams = _fitting_streams(source, specs, task_bytes, sizes, start)
        if len(streams) > 1:
            names = ", ".join(stream.spec.generation for stream in streams)
            return replace(image, lints=(Lint(rule="generation", location="tasks", message=f"they fit {names} alike"),))
        generation = streams[0].spec.generation
        told = source.hints.generation_source if source.hints.generation == generation else "grammar"
        return _follow_tasks(replace(image, stream=streams[0], generation=generation, generation_source=told))


def _read_sizes(source: Source) -> tuple[Sizes, int]:
    """The header's sizes, and where the payload starts."""
    length = len(source.data)
    if length < _OLD_PAYLOAD_AT:
        raise FormatError("the header is cut short", length)
    sizes = Sizes(*SIZES.unpack_from(source.data))
    if not sizes.add_up():
        raise FormatError(
            f"{sizes.tasks} bytes of tasks and {sizes.constants} of constants are not the payload's {sizes.payload}",
            0,
        )
    # A file that has lost just the difference between the two has only the header's padding at the older place.
    is_older = length - sizes.payload == _OLD_PAYLOAD_AT and any(source.data[_OLD_PAYLOAD_AT:PAYLOAD_AT])
    if length - sizes.payload != PAYLOAD_AT and not is_older:
        end = PAYLOAD_AT + sizes.payload
        raise FormatError(f"the payload should end at {end:#x}, but the file ends at {length:#x}", min(end, length))
    if FIRST_TENSOR_SLOT + sizes.inputs + sizes.outputs > SLOT_COUNT:
        raise FormatError(f"{sizes.inputs} inputs and {sizes.outputs} outputs do not fit {SLOT_COUNT} slots", 0x20)
    return sizes, length - sizes.payload


def _read_tensor(source: Source, sizes: Sizes, index: int, pages: tuple[int, ...]) -> Tensor:
    slot = FIRST_TENSOR_SLOT + index
    offset = _GEOMETRY_AT + slot * GEOMETRY.size
    *shape, plane, row = GEOMETRY.unpack_from(source.data, offset)
    if 0 in shape or max(shape) >> 32 or max(shape[1] * plane, row) >> 48:
        raise FormatError(f"the tensor in slot {slot} has an impossible shape, {shape}", offset)
    strides = (shape[1] * plane, plane, row, 2)
    return Tensor(
        f"slot{slot}",
        "out" if index < sizes.outputs else "in",
        slot,
        tuple(shape),
        strides,
        pages[slot] * PAGE,
    )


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
    return streams


def _follow_tasks(image: ProgramImage) -> ProgramImage:
    """Put the tensors in the slots that the tasks use, if those differ from the header's."""
    slots = [tensor.slot for tensor in image.tensors]
    outputs = [tensor.slot for tensor in image.tensors if tensor.direction == "out"]
    results = [operation.result for operation in image.program.operations]
    result_slots = {result.slot for result in results if result}
    written, is_partial = [slot for slot in slots if slot in result_slots], None in results
    if written == outputs or (is_partial and set(written) <= set(outputs)):
        return image
    message = (
        f"the header has outputs in slots {outputs}, but the tasks write slots {written}; "
        "the Linux driver would bind the wrong buffers"
    )
    tensors = image.tensors
    if len(written) == len(outputs):
        message += " (`anefw convert` mends this)"
        order = written + [slot for slot in slots if slot not in written]
        tensors = tuple(
            tensor._replace(name=f"slot{slot}", slot=slot, evidence="inferred")
            for tensor, slot in zip(tensors, order, strict=True)
        )
    return replace(image, tensors=tensors, lints=(Lint(rule="header-slots", location="header", message=message),))
