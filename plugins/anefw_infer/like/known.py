"""The known generations, and what their tasks hold."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from anefw import isa
from anefw.spec import ROLES, Spec, slot_role
from anefw_infer.like.keys import Key, Value, name_of, register_groups
from anefw_infer.probes import Location, Probe, words_of


class Known(NamedTuple):
    """A generation that has a spec, and its programs."""

    spec: Spec
    probes: Sequence[Probe]


class TaskReading(NamedTuple):
    """One task, as a spec reads it."""

    values: Mapping[Key, Value]
    """Each field that is written or has a reset value, and the slot of each base address."""
    used: frozenset[str]
    """The roles that its operation was made from, and the other fields in their registers. Others may hold anything."""
    operation: isa.Operation

    @property
    def roles(self) -> frozenset[str]:
        return self.used.intersection(ROLES)

    @property
    def unused_roles(self) -> frozenset[str]:
        """Those that have a value, and play no part in its operation."""
        return frozenset(key.name for key in self.values if key.name in ROLES) - self.used


def read_tasks(spec: Spec, tasks: Sequence[isa.Task]) -> list[TaskReading]:
    stream = isa.with_kept_values(isa.Stream(spec, tuple(tasks)))
    registers = [
        (Location(register.address, in_header), element, register, list(map(name_of, register.fields)))
        for in_header, group in register_groups(spec)
        for element, register in enumerate(group)
    ]
    readings = []
    for task, used, operation in zip(stream.tasks, isa.roles_used(stream), isa.lift(stream), strict=True):
        words = words_of(task)
        values: dict[Key, Value] = {}
        beside: set[str] = set()
        for location, element, register, names in registers:
            word = words.get(location, register.reset)
            if word is None:
                continue
            if not used.isdisjoint(names):
                beside.update(name for name in names if name not in ROLES)
            for name, field in zip(names, register.fields, strict=True):
                values[Key(name, element)] = isa.field_value(field, word)
                if name.endswith(".base") and (slot := task.layout.slots.get(field.address)) is not None:
                    values[Key(slot_role(name))] = slot
        # Where the second source has no field of its own, the first one's holds for both.
        if operation.sources[1:] and operation.sources[1].space == "slot":
            values[Key("source2.interleave")] = operation.sources[1].interleave
            beside.add("source2.interleave")
        readings.append(TaskReading(values, used | beside, operation))
    return readings
