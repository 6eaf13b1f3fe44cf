"""A program: tasks, with the memory that they work on."""

from dataclasses import dataclass
from functools import cached_property

from anefw.isa.memory import Buffer, Tensor, slot_tensors
from anefw.isa.operations import Operation
from anefw.isa.stream import Stream, Task, with_kept_values
from anefw.spec.model import Spec

LIFTED_TOGETHER = 2500
"""Tasks are lifted in runs of this many, each when it is first needed."""


@dataclass(frozen=True)
class Program:
    stream: Stream
    tensors: tuple[Tensor, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    layer_names: tuple[str, ...] = ()
    """For each task, the layer of the model that it is part of, if a compiler said so."""
    is_compiled: bool = False
    """Whether it comes straight from anefw's compiler, so that no other tool's bytes need to be kept."""

    @property
    def spec(self) -> Spec:
        return self.stream.spec

    @property
    def tasks(self) -> tuple[Task, ...]:
        return self.stream.tasks

    @cached_property
    def slots(self) -> dict[int, Tensor | Buffer]:
        bindings: tuple[Tensor | Buffer, ...] = (*self.buffers, *slot_tensors(self.tensors))
        return {binding.slot: binding for binding in bindings}

    @property
    def is_packed(self) -> bool:
        """Whether some tensors share a slot."""
        return any(tensor.offset for tensor in self.tensors)

    def binding_at(self, slot: int, offset: int) -> Tensor | Buffer | None:
        """The tensor that holds this byte, or else whatever is bound to the slot."""
        holders = (one for one in self.tensors if one.slot == slot and 0 <= offset - one.offset < one.size)
        return next(holders, self.slots.get(slot))

    @cached_property
    def seen_tasks(self) -> tuple[Task, ...]:
        """As the chip sees them: see `with_kept_values`."""
        return with_kept_values(self.stream).tasks

    @cached_property
    def operations(self) -> tuple[Operation, ...]:
        starts = range(0, len(self.tasks), LIFTED_TOGETHER)
        return tuple(operation for start in starts for operation in self.operations_from(start))

    def operations_from(self, start: int) -> list[Operation]:
        """One run of `LIFTED_TOGETHER` operations, for a job that needs no others."""
        from anefw.isa.lifter import lift_seen

        if start not in self._runs:
            self._runs[start] = lift_seen(self.spec, self.seen_tasks[start : start + LIFTED_TOGETHER], start)
        return self._runs[start]

    @cached_property
    def _runs(self) -> dict[int, list[Operation]]:
        return {}

    def __repr__(self) -> str:
        names = ", ".join(tensor.name for tensor in self.tensors)
        return f"<Program {self.spec.generation}: {len(self.tasks)} tasks; {names}>"
