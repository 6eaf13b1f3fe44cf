"""Which tasks use a known field. Elsewhere a compiler writes what it likes, and another compiler need not agree."""

from collections.abc import Sequence
from dataclasses import replace

from anefw import isa
from anefw.spec import Field, Spec


class Usage:
    def __init__(self, spec: Spec, tasks: Sequence[isa.Task]) -> None:
        self._spec, self._tasks = spec, tuple(tasks)
        self._operations = isa.lift(isa.Stream(spec, self._tasks))

    def of(self, field: Field) -> tuple[bool, ...]:
        """For each task, whether another value in the field would make it another operation."""
        spec, register = self._spec, self._spec.registers.get(field.address)
        if not field.in_header and register and register.reset is not None:
            flipped = register._replace(reset=register.reset ^ 1 << field.lsb)
            spec = replace(spec, registers={**spec.registers, field.address: flipped})
        changed = isa.lift(isa.Stream(spec, tuple(_flip(task, field) for task in self._tasks)))
        return tuple(
            (before != after or before.kind == "unknown") and not _is_about_the_table(field, before)
            for before, after in zip(self._operations, changed, strict=True)
        )


def _flip(task: isa.Task, field: Field) -> isa.Task:
    position = field.address // 4 if field.in_header else task.layout.last_write.get(field.address)
    words = task.header if field.in_header else task.values
    words = tuple(word ^ (index == position) << field.lsb for index, word in enumerate(words))
    return task._replace(header=words) if field.in_header else task._replace(values=words)


def _is_about_the_table(field: Field, operation: isa.Operation) -> bool:
    """One generation fetches a lookup table as weights, and another by registers of its own."""
    has_table = operation.neural is not None and operation.neural.activation == "table"
    return has_table and (field.role or "").startswith("weights.")
