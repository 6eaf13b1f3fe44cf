"""What the findings say of single instructions."""

import json
from collections import defaultdict
from collections.abc import Iterator

from anefw import Command, CommandCondition, CommandField, CommandFlow, MmioAccess, MmioCall
from anefw_symbolic.inventory.findings import StringUse
from anefw_symbolic.listing.subject import Subject
from anefw_symbolic.registers.findings import MmioField, MmioRegister
from anefw_symbolic.sent.findings import SentField

Note = tuple[int | None, str]


def notes_by_address(subject: Subject) -> dict[int, list[str]]:
    notes: dict[int, list[str]] = defaultdict(list)
    for address, text in (*_commands(subject), *_accesses(subject), *_strings(subject)):
        if address is not None and address in subject.addresses and text not in notes[address]:
            notes[address].append(text)
    return notes


def command_title(name: str | None, number: int) -> str:
    return name or f"command {number:#x}"


def field_name(field: CommandField) -> str:
    return field.name or f"field_{field.offset:x}"


def _commands(subject: Subject) -> Iterator[Note]:
    for command in subject.findings(Command):
        for address in (command.arm, command.handler):
            yield address, f"handles {command_title(command.name, command.id)}"
    for condition in subject.findings(CommandCondition):
        yield condition.address, f"rejects unless {condition.condition}"
    names = {(one.dispatcher, one.id, one.offset): field_name(one) for one in subject.findings(CommandField)}
    for flow in subject.findings(CommandFlow):
        name = names.get((flow.dispatcher, flow.id, flow.offset), f"field_{flow.offset:x}")
        bits = f"{flow.lsb + flow.bits - 1}:{flow.lsb}"
        yield flow.address, f"bits {bits} from {name} of {command_title(flow.command, flow.id)}"
    for sent in subject.findings(SentField):
        length = "" if sent.length is None else f", {sent.length} bytes"
        yield sent.address, f"sends {sent.id:#x}{length}"


def _accesses(subject: Subject) -> Iterator[Note]:
    names: dict[tuple[str | None, int | None], str | None] = {
        (register.device, register.offset): register.name for register in subject.findings(MmioRegister)
    }
    fields: dict[tuple[str | None, int | None], list[MmioField]] = defaultdict(list)
    for field in subject.findings(MmioField):
        fields[field.device, field.offset].append(field)
    for access in (*subject.findings(MmioAccess), *subject.findings(MmioCall)):
        if access.origin != "symbolic":
            continue
        register = access.device, _offset_in_device(access)
        offset = "?" if access.offset is None else f"{access.offset:#x}"
        name = names.get(register) or f"register {access.base} + {offset}"
        uses = [f"{use} {_bits(mask, fields[register])}" for use, mask in _masks(access) if mask]
        yield access.address, ", ".join([f"{access.direction}s {name}", *uses]) + f" (basis: {access.basis})"


def _offset_in_device(access: MmioAccess) -> int | None:
    if access.offset is None or access.base_offset is None:
        return None
    return access.base_offset + access.offset


def _masks(access: MmioAccess) -> list[tuple[str, int | None]]:
    return [
        ("sets", access.bits_set),
        ("clears", access.bits_cleared),
        ("replaces", access.bits_replaced),
        ("tests", access.bits_tested),
        *(("packs", mask) for mask in access.packed_masks),
    ]


def _bits(mask: int, fields: list[MmioField]) -> str:
    names = (field.name for field in fields if mask == (2 << field.msb) - (1 << field.lsb))
    return next(names, None) or f"{mask:#x}"


def _strings(subject: Subject) -> Iterator[Note]:
    return ((use.address, json.dumps(use.text)) for use in subject.findings(StringUse))
