"""A program: tasks, with the memory that they work on."""

from dataclasses import dataclass
from functools import cached_property

from anefw.isa.memory import Buffer, Tensor
from anefw.isa.operations import Operation
from anefw.isa.stream import Stream, Task
from anefw.spec.model import Spec


@dataclass(frozen=True)
class Program:
    stream: Stream
    tensors: tuple[Tensor, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    layer_names: tuple[str, ...] = ()
    """For each task, the layer of the model that it is part of, if a compiler said so."""

    @property
    def spec(self) -> Spec:
        return self.stream.spec

    @property
    def tasks(self) -> tuple[Task, ...]:
        return self.stream.tasks

    @cached_property
    def slots(self) -> dict[int, Tensor | Buffer]:
        bindings: tuple[Tensor | Buffer, ...] = (*self.buffers, *self.tensors)
        return {binding.slot: binding for binding in bindings}

    @cached_property
    def operations(self) -> tuple[Operation, ...]:
        from anefw.isa.lifter import lift

        return tuple(lift(self.stream))

    def __repr__(self) -> str:
        names = ", ".join(tensor.name for tensor in self.tensors)
        return f"<Program {self.spec.generation}: {len(self.tasks)} tasks; {names}>"
