"""What is wrong or doubtful in a program that decodes."""

from collections.abc import Iterator

from anefw import Lint
from anefw.isa import Program, Tensor, field_value


def lint(program: Program) -> Iterator[Lint]:
    yield from _memory(program)
    yield from _end_mark(program)
    for operation in program.operations:
        if operation.reason:
            yield Lint(rule="not-lifted", location=f"task {operation.task}", message=operation.reason)


def _memory(program: Program) -> Iterator[Lint]:
    slots, unbound, written = program.slots, set(), set()
    for operation in program.operations:
        for direction, (slot, offset, size) in operation.accesses():
            binding = slots.get(slot)
            if binding is None:
                if slot not in unbound:
                    unbound.add(slot)
                    yield _at(
                        operation.task,
                        "unbound-slot",
                        f"it {direction}s slot {slot}, which nothing is bound to",
                    )
                continue
            if offset + size > binding.size:
                reach = f"bytes {offset:#x} to {offset + size:#x} of {binding.name} (slot {slot})"
                yield _at(operation.task, "past-buffer", f"it {direction}s {reach}, which has {binding.size:#x}")
            if direction == "write" and slot not in written:
                written.add(slot)
                if binding.direction == "in" if isinstance(binding, Tensor) else binding.data is not None:
                    yield _at(
                        operation.task,
                        "read-only",
                        f"it writes to {binding.name} (slot {slot}), which is an input",
                    )
    if all(operation.result for operation in program.operations):
        for tensor in program.tensors:
            if tensor.direction == "out" and tensor.slot not in written:
                yield Lint(
                    rule="unwritten-output",
                    location=tensor.name,
                    message=f"no task writes slot {tensor.slot}",
                )


def _end_mark(program: Program) -> Iterator[Lint]:
    header = program.tasks[-1].header
    for field in program.spec.roles.get("task.last", ()):
        if field.in_header and field.address < 4 * len(header) and not field_value(field, header[field.address // 4]):
            message = "the final task is not marked as the last; the stream may be cut short"
            yield Lint(rule="no-end-mark", location=f"task {len(program.tasks) - 1}", message=message)


def _at(task: int, rule: str, message: str) -> Lint:
    return Lint(rule=rule, location=f"task {task}", message=message, evidence="inferred")
