"""The register layer: what the bits of a task mean."""

import math
import struct

from anefw.isa.stream import Task
from anefw.spec.model import Field, Spec

_FLOATS = {"fp16": ("<e", 2), "fp32": ("<f", 4)}


def signed(number: int, bits: int) -> int:
    """The low bits of a number, read as two's complement."""
    sign = 1 << bits - 1
    return (number & 2 * sign - 1 ^ sign) - sign


def field_bits(field: Field, word: int) -> int:
    return (word & field.mask) >> field.lsb


def field_value(field: Field, word: int) -> int | float | str:
    """A field as people read it: an enum's name, a float, or a number with its sign, scale and bias."""
    bits = field_bits(field, word)
    if bits in field.enum:
        return field.enum[bits]
    if field.type in _FLOATS:
        code, size = _FLOATS[field.type]
        return float(struct.unpack(code, bits.to_bytes(size, "little"))[0])
    return (signed(bits, field.width) if field.type == "signed" else bits) * field.scale + field.bias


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
        bits, remainder = divmod(int(value) - field.bias, field.scale)
        if remainder or not lowest <= bits < lowest + (1 << field.width):
            limits = " to ".join(
                str(end * field.scale + field.bias) for end in (lowest, lowest + (1 << field.width) - 1)
            )
            steps = f" in steps of {field.scale}" if field.scale > 1 else ""
            raise ValueError(f"{field.name} takes {limits}{steps}, not {value}")
    return word & ~field.mask | bits << field.lsb & field.mask


def set_field(task: Task, field: Field, value: int | float | str) -> Task:
    """The task with one field changed. Raise `ValueError` if the value does not fit or has no write to go in."""
    position = field.address // 4 if field.in_header else task.layout.last_write.get(field.address)
    words = list(task.header if field.in_header else task.values)
    if position is None or position >= len(words):
        raise ValueError(f"the task does not write {field.register}")
    words[position] = with_field(field, words[position], value)
    return task._replace(header=tuple(words)) if field.in_header else task._replace(values=tuple(words))


def register_value(spec: Spec, task: Task, address: int, in_header: bool = False) -> int | None:
    """What a task sees in a register: its last write, else the reset value, else `None` for unknown."""
    if in_header:
        return task.header[address // 4] if address < 4 * len(task.header) else None
    if (position := task.layout.last_write.get(address)) is not None:
        return task.values[position]
    return spec.registers[address].reset if address in spec.registers else None
