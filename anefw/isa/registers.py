"""The register layer: what the bits of a task mean, by field and by role."""

import math
import struct
from typing import Any, NamedTuple

from anefw.isa.records import Layout
from anefw.isa.stream import Task
from anefw.spec.model import Field, Register, Spec

_FLOATS = {"fp16": ("<e", 2), "fp32": ("<f", 4)}


def field_bits(field: Field, word: int) -> int:
    return (word & field.mask) >> field.lsb


def field_value(field: Field, word: int) -> int | float | str:
    """A field as people read it: an enum's name, a float, or a number with its sign and scale."""
    bits = field_bits(field, word)
    if bits in field.enum:
        return field.enum[bits]
    if field.type in _FLOATS:
        code, size = _FLOATS[field.type]
        return float(struct.unpack(code, bits.to_bytes(size, "little"))[0])
    if field.type == "signed" and bits >> field.width - 1:
        bits -= 1 << field.width
    return bits * field.scale


def with_field(field: Field, word: int, value: int | float | str) -> int:
    """The inverse of `field_value`. Raise `ValueError` for what the field cannot hold."""
    if isinstance(value, str):
        names = {name.lower(): bits for bits, name in field.enum.items()}
        if value.lower() not in names:
            raise ValueError(f"{field.name} takes {', '.join([*field.enum.values(), 'a number'])}, not {value!r}")
        bits = names[value.lower()]
    elif field.type in _FLOATS:
        if math.isnan(value):
            raise ValueError(f"write the bits of a NaN in hex, as in {field.name}=0x7e00")
        try:
            bits = int.from_bytes(struct.pack(_FLOATS[field.type][0], value), "little")
        except OverflowError:
            raise ValueError(f"{value} is too large for {field.name}, which is {field.type}") from None
    else:
        lowest = -(1 << field.width - 1) if field.type == "signed" else 0
        bits, remainder = divmod(int(value), field.scale)
        if remainder or not lowest <= bits < lowest + (1 << field.width):
            limits = f"{lowest * field.scale} to {(lowest + (1 << field.width) - 1) * field.scale}"
            steps = f" in steps of {field.scale}" if field.scale > 1 else ""
            raise ValueError(f"{field.name} takes {limits}{steps}, not {value}")
    return word & ~field.mask | bits << field.lsb & field.mask


def register_value(spec: Spec, task: Task, address: int) -> int | None:
    """What a task sees in a register: its last write, else the reset value, else `None` for unknown."""
    if (position := task.layout.last_write.get(address)) is not None:
        return task.values[position]
    return spec.registers[address].reset if address in spec.registers else None


class _Decoded(dict[int, dict[str, Any]]):
    """The role values in each word that one register has held."""

    def __init__(self, fields: list[Field]) -> None:
        self.fields = fields

    def __missing__(self, word: int) -> dict[str, Any]:
        self[word] = {str(field.role): field_value(field, word) for field in self.fields}
        return self[word]


class _Plan(NamedTuple):
    fixed: dict[str, Any]
    written: list[tuple[int, _Decoded]]
    arrays: dict[str, list[tuple[int | None, int | None, Field]]]


class RoleReader:
    """Reads tasks by role. A role is missing from the result where its value is unknown."""

    def __init__(self, spec: Spec, defaults: dict[str, Any]) -> None:
        """`defaults` stand in for the roles that the generation does not have."""
        self._spec = spec
        self._defaults = {role: value for role, value in defaults.items() if role not in spec.roles}
        self._header = [(offset // 4, decoded) for offset, decoded in self._decoders(spec.header).items()]
        self._registers = self._decoders(spec.registers)
        self._plans: dict[Layout, _Plan] = {}

    def read(self, task: Task) -> dict[str, Any]:
        plan = self._plans.get(task.layout) or self._plan(task.layout)
        roles, values = plan.fixed.copy(), task.values
        for position, decoded in plan.written:
            roles.update(decoded[values[position]])
        for position, decoded in self._header:
            if position < len(task.header):
                roles.update(decoded[task.header[position]])
        return roles

    def read_array(self, task: Task, role: str) -> list[int | None]:
        """The elements of an array of unsigned numbers."""
        plan, values = self._plans.get(task.layout) or self._plan(task.layout), task.values
        elements = plan.arrays.get(role)
        if not elements:
            return []
        field = elements[0][2]
        mask, lsb, scale = field.mask, field.lsb, field.scale
        words = [reset if position is None else values[position] for position, reset, _ in elements]
        return [None if word is None else ((word & mask) >> lsb) * scale for word in words]

    def _decoders(self, registers: Any) -> dict[int, _Decoded]:
        def scalar_roles(register: Register) -> list[Field]:
            return [field for field in register.fields if field.role and len(self._spec.roles[field.role]) == 1]

        return {at: _Decoded(fields) for at, register in registers.items() if (fields := scalar_roles(register))}

    def _plan(self, layout: Layout) -> _Plan:
        spec, plan = self._spec, _Plan(dict(self._defaults), [], {})
        for address, decoded in self._registers.items():
            if address in layout.last_write:
                plan.written.append((layout.last_write[address], decoded))
            elif (reset := spec.registers[address].reset) is not None:
                plan.fixed.update(decoded[reset])
        for role, fields in spec.roles.items():
            if role.endswith(".base") and (slot := layout.slots.get(fields[0].address)) is not None:
                plan.fixed[role.removesuffix("base") + "slot"] = slot
            if not fields[0].in_header:
                plan.arrays[role] = [
                    (layout.last_write.get(field.address), spec.registers[field.address].reset, field)
                    for field in fields
                ]
        self._plans[layout] = plan
        return plan
