"""What the views say of single instructions."""

import json
from collections import defaultdict
from collections.abc import Iterator

from anefw_decode.code.subject import Row, Subject

_USES = {"bits_set": "sets", "bits_cleared": "clears", "bits_replaced": "replaces", "bits_tested": "tests"}


def notes_by_address(subject: Subject) -> dict[int, list[str]]:
    notes: dict[int, list[str]] = defaultdict(list)
    for address, text in (*_commands(subject), *_accesses(subject), *_strings(subject)):
        if address in subject.addresses and text not in notes[address]:
            notes[address].append(text)
    return notes


def command_label(row: Row) -> str:
    return str(row.get("command", row.get("name")) or f"command {row['id']:#x}")


def field_name(field: Row) -> str:
    return str(field["name"] or f"field_{field['offset']:x}")


def _commands(subject: Subject) -> Iterator[tuple[int, str]]:
    for row in subject.rows("commands"):
        yield from ((row[place], f"handles {command_label(row)}") for place in ("arm", "handler"))
    for row in subject.rows("command_conditions"):
        yield row["address"], f"rejects unless {row['condition']}"
    names = {(f["dispatcher"], f["id"], f["offset"]): field_name(f) for f in subject.rows("command_fields")}
    for row in subject.rows("command_flows"):
        name = names.get((row["dispatcher"], row["id"], row["offset"]), f"field_{row['offset']:x}")
        yield row["address"], f"bits {row['lsb'] + row['bits'] - 1}:{row['lsb']} from {name} of {command_label(row)}"
    for row in subject.rows("sent_fields"):
        yield row["address"], f"sends {row['id']:#x}, {row['length']} bytes"


def _accesses(subject: Subject) -> Iterator[tuple[int, str]]:
    names = {(row["device"], row["offset"]): row["name"] for row in subject.rows("mmio_registers")}
    fields = defaultdict(list)
    for row in subject.rows("mmio_fields"):
        fields[row["device"], row["offset"]].append(row)
    for row in (*subject.rows("mmio_accesses"), *subject.rows("mmio_calls")):
        if row["origin"] != "symbolic":
            continue
        offset = "?" if row["offset"] is None else f"{row['offset']:#x}"
        register = (
            row["device"],
            None if None in (row["offset"], row["base_offset"]) else row["offset"] + row["base_offset"],
        )
        masks = [(use, row[column]) for column, use in _USES.items() if row[column]]
        masks += [("packs", mask) for mask in json.loads(row["packed_masks"] or "[]")]
        uses = (f", {use} {_bits(mask, fields[register])}" for use, mask in masks)
        name = names.get(register) or f"register {row['base']} + {offset}"
        yield row["address"], f"{row['direction']}s {name}{''.join(uses)}"


def _bits(mask: int, fields: list[Row]) -> str:
    names = (row["name"] for row in fields if mask == (2 << row["msb"]) - (1 << row["lsb"]))
    return next(names, None) or f"{mask:#x}"


def _strings(subject: Subject) -> Iterator[tuple[int, str]]:
    return ((row["address"], json.dumps(row["text"])) for row in subject.rows("string_uses"))
