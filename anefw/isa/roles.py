"""Read and write tasks by role. Tasks with one layout are read a column at a time, which is what makes it fast."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from anefw.isa.records import Layout, make_records
from anefw.isa.registers import field_value, with_field
from anefw.isa.stream import Stream, Task
from anefw.spec.model import Field, Spec
from anefw.spec.roles import slot_role

Roles = dict[str, Any]
"""Values as `field_value` gives them, and a tuple of them for an array. What is unknown is missing, or `None`."""


def read_roles(stream: Stream, defaults: Roles) -> Iterator[tuple[int, Roles]]:
    """Yield each task's position and roles, in no fixed order. The dict is reused: take what you need from it.

    `defaults` stand in for the roles that the generation does not have.
    """
    spec = stream.spec
    defaults = {role: value for role, value in (*defaults.items(), *spec.assumed) if role not in spec.roles}
    groups: dict[tuple[Layout, int], list[int]] = defaultdict(list)
    for position, task in enumerate(stream.tasks):
        groups[task.layout, len(task.header)].append(position)
    for (layout, _), positions in groups.items():
        columns = _Columns(spec, [stream.tasks[position] for position in positions])
        roles = dict(defaults)
        varying = {}
        for role, fields in spec.roles.items():
            values = columns.of(fields[0]) if len(fields) == 1 else columns.of_array(fields)
            if len(values) > 1:
                varying[role] = values
            elif values[0] is not None:
                roles[role] = values[0]
            if role.endswith(".base") and (slot := layout.slots.get(fields[0].address)) is not None:
                roles[slot_role(role)] = slot
        for position, *row in zip(positions, *varying.values(), strict=True):
            roles.update(zip(varying, row))  # noqa: B905 - the lengths are equal, and this is the hot loop
            yield position, roles


def write_roles(spec: Spec, roles: Roles) -> Task:
    """A task that writes just the registers that hold these roles. Raise `ValueError` for a value that does not fit."""
    header = [0] * spec.grammar.header_words
    words = dict[int, int]()
    slots = {}
    for role, value in roles.items():
        for field, element in zip(spec.roles.get(role, ()), as_array(value), strict=False):
            if element is None:
                continue
            if field.in_header:
                header[field.address // 4] = with_field(field, header[field.address // 4], element)
                continue
            word = words.get(field.address, spec.registers[field.address].reset or 0)
            words[field.address] = with_field(field, word, element)
            if role.endswith(".base") and slot_role(role) not in spec.roles:
                slots[field.address] = roles.get(slot_role(role))
    kind = next((kind for kind in spec.grammar.records if kind.slot), spec.grammar.records[0])
    records = list(make_records(kind, sorted(words.keys() - slots.keys())))
    records += [record for address, slot in slots.items() for record in make_records(kind, [address], slot)]
    layout = Layout(records)
    return Task(tuple(header), layout, tuple(words[address] for address in layout.addresses))


def as_array(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


class _Columns:
    """A field's value in each of some tasks, or just one value where they all agree."""

    def __init__(self, spec: Spec, tasks: Sequence[Task]) -> None:
        self._spec = spec
        self._count = len(tasks)
        self._header = dict(enumerate(zip(*(task.header for task in tasks), strict=True)))
        self._written = dict(
            zip(tasks[0].layout.addresses, zip(*(task.values for task in tasks), strict=True), strict=True)
        )
        self._distinct: dict[tuple[bool, int], set[int]] = {}

    def of(self, field: Field) -> list[Any]:
        words = self._header.get(field.address // 4) if field.in_header else self._written.get(field.address)
        if words is None:
            reset = None if field.in_header else self._spec.registers[field.address].reset
            return [None if reset is None else field_value(field, reset)]
        if (key := (field.in_header, field.address)) not in self._distinct:
            self._distinct[key] = set(words)
        mask, lsb, scale = field.mask, field.lsb, field.scale
        if len({word & mask for word in self._distinct[key]}) == 1:
            return [field_value(field, words[0])]
        if field.type == "unsigned" and not field.enum and not field.bias:
            return [((word & mask) >> lsb) * scale for word in words]
        return list(map({word: field_value(field, word) for word in self._distinct[key]}.__getitem__, words))

    def of_array(self, fields: Sequence[Field]) -> list[Any]:
        columns = [self.of(field) for field in fields]
        if any(len(column) > 1 for column in columns):
            columns = [column if len(column) > 1 else column * self._count for column in columns]
        return list(zip(*columns, strict=True))
