"""The image of a compiled program."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from anefw.errors import UnsupportedError
from anefw.isa.memory import Buffer, Tensor
from anefw.isa.program import Program
from anefw.isa.stream import Stream
from anefw.model.images import UNKNOWN, Image


@dataclass(frozen=True, kw_only=True)
class ProgramImage(Image):
    kind = "program"

    task_bytes: bytes = field(repr=False)
    stream: Stream | None = field(repr=False)
    """The decoded tasks, or `None` if the generation has no spec."""
    tensors: tuple[Tensor, ...] = ()
    buffers: tuple[Buffer, ...] = field(default=(), repr=False)
    compiler: str | None = None

    @cached_property
    def program(self) -> Program:
        if self.stream is None:
            raise UnsupportedError(self.why_undecoded())
        names = {task: name for name, tasks in self.source.hints.layers.items() for task in tasks}
        layer_names = tuple(names.get(task, "") for task in range(len(self.stream.tasks))) if names else ()
        return Program(self.stream, self.tensors, self.buffers, layer_names)

    def why_undecoded(self) -> str:
        if self.generation == UNKNOWN:
            return "the generation is unknown; give it with --generation or in a manifest.yaml"
        return f"there is no spec for {self.generation}; add one with --spec-dir"

    def identity(self) -> tuple[object, ...]:
        # Inferred tensors follow from the spec, and a better spec does not make another image.
        listed = (tensor for tensor in self.source.hints.tensors if tensor in self.tensors)
        # An offset of zero is left out, so that the ids in existing knowledge bases hold.
        tensors = [tuple(tensor) if tensor.offset else tensor[:-1] for tensor in listed]
        buffers = [
            (buffer.slot, buffer.size, hashlib.sha256(buffer.data or b"").hexdigest())
            for buffer in self.source.hints.buffers
            if buffer in self.buffers
        ]
        return (*tensors, *buffers, *self.source.hints.layers.items())

    def describe(self) -> dict[str, Any]:
        tensors = [tensor._asdict() for tensor in sorted(self.tensors, key=lambda tensor: (tensor.slot, tensor.offset))]
        if not any(tensor.offset for tensor in self.tensors):
            tensors = [{key: value for key, value in tensor.items() if key != "offset"} for tensor in tensors]
        return super().describe() | {
            "compiler": self.compiler,
            "tasks": len(self.stream.tasks) if self.stream else None,
            "tensors": tensors,
            "buffers": [{"name": buffer.name, "slot": buffer.slot, "size": buffer.size} for buffer in self.buffers],
        }
