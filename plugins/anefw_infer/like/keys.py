"""What a field is called in every generation, and how it holds its value."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from anefw import isa
from anefw.spec import Field, Register, Spec, array_name
from anefw_infer.fields.claims import Encoding

Value = int | float | str

FLOAT_WIDTHS: Mapping[Encoding, int] = {"fp16": 16, "fp32": 32}
WORD_BITS = 32

_ADDRESSES = (".slot", ".base", "_base", "_stride", ".offset", ".size")
_DEALING = (
    *(".dma", ".l2_mode", ".l2_direct", "interleave", ".enable", "tile_height", "_log2", ".fat_tile"),
    *(".fill_lower_cores", "task.id", "task.last", "_id"),
)
"""The endings of roles that say where data lies, and how it is moved and dealt out."""


class Key(NamedTuple):
    """A field's role, or failing that its name. `element` counts the registers of an array."""

    name: str
    element: int = 0


def name_of(field: Field) -> str:
    return field.role or f"{array_name(field.register)}.{field.name}"


def is_address(role: str) -> bool:
    return role.endswith(_ADDRESSES)


def is_choice(role: str) -> bool:
    """Whether the role's value is the compiler's choice, and no part of what the task computes."""
    return is_address(role) or role.endswith(_DEALING)


def register_groups(spec: Spec) -> Iterator[tuple[bool, list[Register]]]:
    """Each lone register, and each array with its elements, with whether it is in the header."""
    for in_header, registers in ((True, spec.header), (False, spec.registers)):
        groups: dict[str, list[Register]] = {}
        for address in sorted(registers):
            groups.setdefault(array_name(registers[address].name), []).append(registers[address])
        yield from ((in_header, group) for group in groups.values())


def field_form(field: Field) -> Hashable:
    """What two generations' fields share if they are the same in all but their address."""
    return name_of(field), field.lsb, field.width, field.type, field.scale, field.bias, *field.enum.items()


class RegisterForm(NamedTuple):
    """Likewise for a register. Fields without a role may differ."""

    name: str
    roles: frozenset[Hashable]


def register_form(register: Register) -> RegisterForm:
    return RegisterForm(array_name(register.name), frozenset(field_form(f) for f in register.fields if f.role))


def bits_for(field: Field, value: Value) -> int | None:
    """What the field holds for a value, counted from its own lowest bit. None if it cannot hold that."""
    if isinstance(value, float) and field.type not in FLOAT_WIDTHS:
        return None
    try:
        return isa.with_field(replace(field, lsb=0), 0, value)
    except ValueError:
        return None
