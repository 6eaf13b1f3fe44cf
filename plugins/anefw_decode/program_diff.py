"""Compare two programs: what they mean first, and the registers that make no difference last."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from anefw import Change, Context, Differ, Evidence, Image, ProgramImage
from anefw.isa import Operation, Program, Task, explain, field_value, register_value
from anefw.spec import Register, Spec

Facts = dict[str, str]

_ORDER = (
    "generation",
    "tensor",
    "slot",
    "buffer",
    "layer",
    "task",
    "operation",
    "shape",
    "layout",
    "field",
    "idle field",
)
_ENGINE_ROLES = {"neural": ("ne.", "weights.", "table."), "planar": ("pe.",)}


class ProgramDiffer(Differ):
    def accepts(self, old: Image | Spec, new: Image | Spec) -> bool:
        return isinstance(old, ProgramImage) and isinstance(new, ProgramImage)

    def diff(self, old: ProgramImage, new: ProgramImage, old_context: Context, new_context: Context) -> list[Change]:
        from anefw_decode.layers import layer_changes

        changes = [change for find in (_bindings, layer_changes, _tasks) for change in find(old.program, new.program)]
        return sorted(changes, key=lambda change: _ORDER.index(change.what))


def _compare(what: str, old: Mapping[str, str], new: Mapping[str, str], evidence: Evidence) -> Iterator[Change]:
    for subject in {**old, **new}:
        before, after = old.get(subject), new.get(subject)
        if before == after:
            continue
        if before is None:
            change = "added"
        elif after is None:
            change = "removed"
        else:
            change = "changed"
        yield Change(change=change, what=what, subject=subject, old=before, new=after, evidence=evidence)


def _bindings(old: Program, new: Program) -> Iterator[Change]:
    # Where the names differ, as between an .hwx and an .ane, tensors are paired by their order.
    by_name = {tensor.name for tensor in old.tensors} == {tensor.name for tensor in new.tensors}
    by_name &= not all(tensor.name == f"slot{tensor.slot}" for tensor in old.tensors)

    def facts(program: Program) -> dict[str, Facts]:
        found: dict[str, Facts] = {
            "generation": {"program": program.spec.generation},
            "tensor": {},
            "slot": {},
            "buffer": {},
        }
        for direction in ("in", "out"):
            tensors = sorted(
                (tensor for tensor in program.tensors if tensor.direction == direction), key=lambda t: t.slot
            )
            for position, tensor in enumerate(tensors):
                subject = f"{direction}put {tensor.name if by_name else position}"
                found["tensor"][subject] = f"{tensor.dtype} {list(tensor.shape)}, strides {list(tensor.strides)}"
                found["slot"][subject] = str(tensor.slot)
        for position, buffer in enumerate(program.buffers):
            subject = buffer.name + "'" * sum(other.name == buffer.name for other in program.buffers[:position])
            content = "" if buffer.data is None else f", sha256 {hashlib.sha256(buffer.data).hexdigest()[:12]}"
            found["buffer"][subject], found["slot"][subject] = f"{buffer.size} bytes{content}", str(buffer.slot)
        return found

    before, after = facts(old), facts(new)
    for what in before:
        for change in _compare(what, before[what], after[what], "observed"):
            if what != "slot" or change.change == "changed":
                yield change


def _tasks(old: Program, new: Program) -> Iterator[Change]:
    for before, after in _aligned(old.operations, new.operations):
        if before is None or after is None:
            yield from _compare("task", _task_line(old, before), _task_line(new, after), "inferred")
            continue
        subject = f"t{before.task}" + (f">t{after.task}" if after.task != before.task else "")
        meanings = _meaning(old, before), _meaning(new, after)
        for what in meanings[0]:
            for change in _compare(what, meanings[0][what], meanings[1][what], "inferred"):
                yield replace(change, subject=f"{subject} {change.subject}".strip())
        yield from _fields(subject, (old, before), (new, after))


def _task_line(program: Program, operation: Operation | None) -> Facts:
    return {f"t{operation.task}": explain(program, operation)} if operation else {}


def _aligned(
    old: tuple[Operation, ...], new: tuple[Operation, ...]
) -> Iterator[tuple[Operation | None, Operation | None]]:
    """Pair tasks by the kind of their work, so that one inserted task does not shift all that follow."""
    if len(old) == len(new):
        yield from zip(old, new, strict=True)
        return
    kinds = ([(item.kind, item.function, item.input, item.output) for item in side] for side in (old, new))
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, next(kinds), next(kinds)).get_opcodes():
        yield from zip_longest(old[old_start:old_end], new[new_start:new_end])


def _meaning(program: Program, operation: Operation) -> dict[str, Facts]:
    views = operation.operands
    shapes = {"input": operation.input, "output": operation.output}
    return {
        "operation": {"": explain(_with_plain_names(program), operation)},
        "shape": {name: "x".join(map(str, shape)) for name, shape in shapes.items() if shape},
        "layout": {name: f"{view.dtype}, strides {list(view.strides)}" for name, view in views.items()},
    }


def _with_plain_names(program: Program) -> Program:
    """Name tensors for their place, so that renaming or renumbering them changes no operation."""
    ordered = sorted(program.tensors, key=lambda tensor: tensor.slot)
    tensors = tuple(
        tensor._replace(name=f"{direction}{position}")
        for direction in ("in", "out")
        for position, tensor in enumerate(tensor for tensor in ordered if tensor.direction == direction)
    )
    return Program(program.stream, tensors, program.buffers)


def _fields(subject: str, old: tuple[Program, Operation], new: tuple[Program, Operation]) -> Iterator[Change]:
    """Within a generation every bit is compared, and across two only the fields that have a role."""
    tasks = [program.tasks[operation.task] for program, operation in (old, new)]
    same_spec = old[0].spec.generation == new[0].spec.generation
    if same_spec and tasks[0][:3] == tasks[1][:3]:
        return
    before, after = (_values(side[0].spec, task, same_spec) for side, task in zip((old, new), tasks, strict=True))
    idle = _idle_prefixes(old[0].spec, old[1], same_spec) & _idle_prefixes(new[0].spec, new[1], same_spec)
    for name in {**before, **after}:
        if before.get(name) != after.get(name) and (same_spec or (name in before and name in after)):
            what = "idle field" if name.startswith(tuple(idle)) else "field"
            shown = (str(side[name]) if name in side else "not written" for side in (before, after))
            yield Change(
                change="changed",
                what=what,
                subject=f"{subject} {name}",
                old=next(shown),
                new=next(shown),
                evidence="observed",
            )


def _idle_prefixes(spec: Spec, operation: Operation, by_block: bool) -> set[str]:
    """The roles, or the blocks that hold them, of the engine and the source that a task does not use."""
    if operation.kind == "unknown":
        return set()
    roles = {*_ENGINE_ROLES["planar" if operation.neural else "neural"]}
    if not by_block:
        return roles | ({"source2."} if len(operation.sources) < 2 else set())
    fields = (fields[0] for role, fields in spec.roles.items() if role.startswith(tuple(roles)))
    blocks = {field.register.partition(".")[0] for field in fields}
    busy = {
        fields[0].register.partition(".")[0] for role, fields in spec.roles.items() if not role.startswith(tuple(roles))
    }
    return {f"{block}." for block in blocks - busy}


def _values(spec: Spec, task: Task, every_bit: bool) -> dict[str, Any]:
    # A task's size, link and number only follow from the other changes.
    header = list(task.header)
    for framing in (spec.grammar.task_size, spec.grammar.next_offset, spec.grammar.next_size):
        if framing:
            header[framing.word] &= ~framing.mask
    words: list[tuple[str, Register | None, int | None]] = [
        *((f"header[{position}]", spec.header.get(4 * position), word) for position, word in enumerate(header)),
        *(
            (f"{address:#x}", spec.registers.get(address), register_value(spec, task, address))
            for address in sorted({*spec.registers, *task.layout.addresses})
        ),
    ]
    values: dict[str, Any] = {}
    for place, register, word in words:
        if word is None:
            continue
        fields = register.fields if register else ()
        for field in fields:
            if field.role == "task.id":
                continue
            if every_bit:
                values[f"{field.register}.{field.name}"] = str(field_value(field, word))
            elif field.role and len(spec.roles[field.role]) == 1:
                values[field.role] = str(field_value(field, word))
        named = register.named_bits if register else 0
        if every_bit and named != 0xFFFFFFFF:
            values[f"{register.name if register else place}.other"] = f"{word & ~named:#x}"
    if every_bit:
        values |= {f"{address:#x} slot": slot for address, slot in task.layout.slots.items() if slot is not None}
    return values
