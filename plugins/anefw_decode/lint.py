"""What is wrong or doubtful in a program that decodes."""

from collections.abc import Iterator, Sequence

from anefw import Lint
from anefw.isa import Buffer, Operation, Program, Tensor, field_value


def lint(program: Program, operations: Sequence[Operation]) -> Iterator[Lint]:
    """Check some of a program's operations."""
    for operation in operations:
        if operation.reason:
            yield _at(operation, "not-lifted", operation.reason)
        yield from _memory(program, operation)
    if operations[-1].task == len(program.tasks) - 1 and not _has_end_mark(program):
        yield _at(
            operations[-1], "no-end-mark", "the final task is not marked as the last; the stream may be cut short"
        )


def _memory(program: Program, operation: Operation) -> Iterator[Lint]:
    for direction, (slot, offset, size) in operation.accesses():
        binding = program.slots.get(slot)
        if binding is None:
            yield _at(operation, "unbound-slot", f"it {direction}s slot {slot}, which nothing is bound to")
            continue
        if offset + size > binding.size:
            reach = f"bytes {offset:#x} to {offset + size:#x} of {binding.name} (slot {slot})"
            yield _at(operation, "past-buffer", f"it {direction}s {reach}, which has {binding.size:#x}")
        if direction == "write" and _is_read_only(binding):
            yield _at(operation, "read-only", f"it writes to {binding.name} (slot {slot}), which is an input")


def _is_read_only(binding: Tensor | Buffer) -> bool:
    return binding.direction == "in" if isinstance(binding, Tensor) else binding.data is not None


def _has_end_mark(program: Program) -> bool:
    header = program.tasks[-1].header
    marks = [field for field in program.spec.roles.get("task.last", ()) if field.in_header]
    return all(field_value(field, header[field.address // 4]) for field in marks if field.address < 4 * len(header))


def _at(operation: Operation, rule: str, message: str) -> Lint:
    return Lint(rule=rule, location=f"task {operation.task}", message=message, evidence="inferred")
