"""Lints that need no rule: a program's tasks against its own tensors, buffers and end, and those not understood."""

from collections.abc import Iterator

from anefw.isa.memory import Buffer, Tensor
from anefw.isa.operations import Operation
from anefw.isa.program import Program
from anefw.isa.registers import field_value
from anefw.model.findings import Lint
from anefw.verifier.history import Step


def binding_lints(program: Program, steps: list[Step]) -> Iterator[tuple[int, Lint]]:
    """Each with the number of its task."""
    for step in steps:
        operation = step.operation
        if operation.reason:
            yield _at(step.number, "not-lifted", operation.reason)
        elif step.obstacle:
            yield _at(step.number, "not-verified", f"its reads and writes are not followed: {step.obstacle}")
        yield from _memory(program, operation)
    if program.tasks and not _has_end_mark(program):
        message = "the final task is not marked as the last; the stream may be cut short"
        yield _at(len(program.tasks) - 1, "no-end-mark", message)


def _memory(program: Program, operation: Operation) -> Iterator[tuple[int, Lint]]:
    task = operation.task
    for direction, (slot, offset, size) in operation.accesses():
        binding = program.slots.get(slot)
        if binding is None:
            # Raw tasks may come without their constants, which is no fault of the tasks.
            lacks_constants = all(buffer.data is None for buffer in program.buffers)
            if lacks_constants and all(view.slot != slot for view in operation.operands.values()):
                continue
            yield _at(task, "unbound-slot", f"it {direction}s slot {slot}, which nothing is bound to")
            continue
        if offset + size > binding.size:
            reach = f"bytes {offset:#x} to {offset + size:#x} of {binding.name} (slot {slot})"
            yield _at(task, "past-buffer", f"it {direction}s {reach}, which has {binding.size:#x}")
        if direction == "write" and _is_read_only(binding):
            yield _at(task, "read-only", f"it writes to {binding.name} (slot {slot}), which is an input")


def _is_read_only(binding: Tensor | Buffer) -> bool:
    return binding.direction == "in" if isinstance(binding, Tensor) else binding.data is not None


def _has_end_mark(program: Program) -> bool:
    header = program.tasks[-1].header
    marks = [field for field in program.spec.roles.get("task.last", ()) if field.in_header]
    return all(field_value(field, header[field.address // 4]) for field in marks if field.address < 4 * len(header))


def _at(task: int, rule: str, message: str) -> tuple[int, Lint]:
    return task, Lint(rule=rule, location=f"task {task}", message=message, evidence="inferred")
