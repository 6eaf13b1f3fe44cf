"""The names and types of a function's parameters: from the user's prototype, and from a command's message."""

from collections.abc import Iterator, Sequence
from typing import Any

from anefw import CommandField
from anefw_symbolic.listing.comments import field_name
from anefw_symbolic.listing.recovery.plan import Plan
from anefw_symbolic.listing.source.names import CParameter, integer_type
from anefw_symbolic.listing.source.statements import INDENT

_WIDTHS = (1, 2, 4, 8)


def declared_parameters(plan: Plan) -> dict[int, CParameter]:
    """By position. A struct that is passed by value may fill two registers, so those from there on are left out."""
    from angr import sim_type

    if not plan.is_whole:
        return {position: CParameter(f"x{register.number}") for position, register in enumerate(plan.parameters)}
    prototype = plan.declared.prototype if plan.declared else None
    if prototype is None:
        return {}
    found = {}
    for position, kind in enumerate(prototype.args):
        if isinstance(kind, sim_type.SimStruct):
            break
        name = next(iter(prototype.arg_names[position:]), None) or f"a{position}"
        is_signed = isinstance(kind, sim_type.SimTypeInt | sim_type.SimTypeChar | sim_type.SimTypeNum) and kind.signed
        found[position] = CParameter(
            name, kind.c_repr(name=name), bool(is_signed), _fields(getattr(kind, "pts_to", None))
        )
    return found


def _fields(kind: Any) -> dict[tuple[int, int], str]:
    offsets = getattr(kind, "offsets", {})
    return {(offset, kind.fields[name].size): name for name, offset in offsets.items()}


def message_parameter(fields: Sequence[CommandField]) -> CParameter:
    names = {(field.offset, 8 * field.width): field_name(field) for field in _disjoint(fields)}
    return CParameter("message", "struct message *message", fields=names)


def message_struct(fields: Sequence[CommandField]) -> list[str]:
    members = []
    end = 0
    for field in _disjoint(fields):
        if field.offset > end:
            members.append(f"char unused_{end:x}[{field.offset - end}];")
        members.append(f"{integer_type(8 * field.width)} {field_name(field)};")
        end = field.offset + field.width
    return ["struct message {", *(f"{INDENT}{member}" for member in members), "};", ""]


def _disjoint(fields: Sequence[CommandField]) -> Iterator[CommandField]:
    """Where a field of the message and one of the reply overlap, the message's is kept."""
    end = 0
    for field in sorted(fields, key=lambda field: (field.offset, field.direction == "out")):
        if field.offset >= end and field.width in _WIDTHS:
            yield field
            end = field.offset + field.width
