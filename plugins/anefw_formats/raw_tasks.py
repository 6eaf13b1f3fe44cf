"""Read and write a task stream with no container. Its generation comes from a manifest or a flag."""

from dataclasses import replace

from anefw import FormatError, Loader, ProgramImage, Source, Writer
from anefw.isa import Program, decode, encode, infer_bindings
from anefw.spec import Specs
from anefw_formats.task_streams import require_one_stream


class RawTasksLoader(Loader):
    format = "td"
    suffixes = (".td",)
    last_resort = True

    def probe(self, source: Source, specs: Specs) -> bool:
        """Under another name, a file is a stream if a manifest lists it or it decodes to known registers."""
        hints = source.hints
        if hints.generation is None or hints.base is not None:
            return False
        if hints.listed:
            return True
        spec = specs.get(hints.generation)
        if spec is None or not isinstance(source.data, bytes):
            return False
        try:
            addresses = decode(source.data, spec).tasks[0].layout.addresses
        except FormatError:
            return False
        return 2 * sum(address in spec.registers for address in addresses) > len(addresses)

    def load(self, source: Source, specs: Specs) -> ProgramImage:
        hints, data = source.hints, source.data[:]
        if not data:
            raise FormatError("the file is empty", 0)
        image = ProgramImage(
            source=source,
            format=self.format,
            task_bytes=data,
            stream=None,
            tensors=hints.tensors,
            buffers=hints.buffers,
        )
        if hints.generation is None:
            return image
        spec = specs.get(hints.generation)
        stream = decode(data, spec) if spec else None
        image = replace(image, stream=stream, generation=hints.generation, generation_source=hints.generation_source)
        if stream is None:
            return image
        require_one_stream(stream)
        if hints.tensors:
            _require_outputs(image.program, len(data))
            return image
        program = infer_bindings(image.program)
        return replace(image, tensors=program.tensors, buffers=program.buffers)


def _require_outputs(program: Program, length: int) -> None:
    """A stream that is cut between two tasks still decodes. Only the missing output shows the cut."""
    results = [operation.result for operation in program.operations]
    written = {result.slot for result in results if result}
    for tensor in program.tensors:
        if tensor.direction == "out" and tensor.slot not in written and None not in results:
            cause = f"the stream ends before any task writes {tensor.name!r} (slot {tensor.slot})"
            raise FormatError(f"{cause}: it is cut short, or the manifest is wrong", length)


class RawTasksWriter(Writer):
    suffixes = (".td",)
    holds_bindings = False

    def write(self, program: Program, specs: Specs) -> bytes:
        data = encode(program.stream)
        try:
            decode(data, program.spec)
        except FormatError:
            # A lone task that stops before its usual last block needs a word of padding not to look cut short.
            data += bytes(4)
            decode(data, program.spec)
        return data
