"""What a command's message must hold, and what a driver sends."""

import json
from collections.abc import Iterator, Sequence

from anefw_report.exports.c_messages import accepted_range, field_name, repetition
from anefw_report.site.blocks import Block, Code, Facts, Heading, Lines, Table, Text, hexadecimal, joined
from anefw_report.site.catalog import Catalog, Row, Sample, grouped
from anefw_report.site.pages.register_names import RegisterNames

_SHOWN_BYTES = 96
"""Of a longer example, only the lines that are not all zeros are shown."""
_LINE = 16


def message_anchor(command: Row) -> str:
    return f"message-{command['dispatcher']:x}-{command['id']:x}"


def messages(catalog: Catalog, sample: Sample, names: RegisterNames) -> Iterator[Block]:
    fields, conditions, flows, examples = (
        grouped(catalog.about(sample, view, order), "dispatcher", "id")
        for view, order in (
            ("command_fields", "dispatcher, id, offset"),
            ("command_conditions", "condition"),
            ("command_flows", "register_offset, lsb"),
            ("command_examples", "id"),
        )
    )
    for key, own in fields.items():
        yield Heading(own[0]["command"] or f"Command {key[1]:#x}", message_anchor(own[0]), level=3)
        rows = [_field_row(field, flows.get(key, []), names) for field in own]
        yield Table(("Offset", "Type", "Name", "Direction", "Accepted", "Reaches"), rows)
        arrays = {field["array_offset"]: field for field in own if field.get("stride")}
        repeats = [f"From {start:#x}: {repetition(field, own)}" for start, field in arrays.items()]
        facts: dict[str, Text] = {
            "Arrays": Lines(repeats) if repeats else None,
            "Needs": Lines(list(map(_condition, conditions[key]))) if conditions.get(key) else None,
        }
        for example in examples.get(key, ()):
            facts["Example"] = _example(example) if example["solved"] else "none was found"
            facts["Send first"] = joined(map(Code, json.loads(example["after"]))) or None
            reason = "" if example["outcome"] == "completed" else f": {example['details']}"
            facts["In the emulator"] = example["outcome"] + reason
        yield Facts(facts)


def sent_messages(catalog: Catalog, sample: Sample) -> Table:
    fields = catalog.about(sample, "sent_fields", "id, address, length, offset")
    rows = [
        (
            hexadecimal(own[0]["id"]),
            own[0]["command"] and Code(own[0]["command"]),
            own[0]["length"] or "varies",
            Code(own[0]["function"]),
            joined(map(_sent_field, own)),
        )
        for own in grouped(fields, "address", "id", "length").values()
    ]
    return Table(("Id", "Name", "Length", "Built by", "Fields"), rows)


def _sent_field(row: Row) -> Text:
    place = f"{row['name']} at {row['offset']:#x}" if row["name"] else f"{row['offset']:#x}"
    return Code(f"{place}: {'?' if row['value'] is None else hex(row['value'])}")


def _field_row(field: Row, flows: Sequence[Row], names: RegisterNames) -> tuple[Text, ...]:
    reached = dict.fromkeys(
        (f"bits {flow['lsb'] + flow['bits'] - 1}:{flow['lsb']} of ", flow["base"], flow["register_offset"])
        for flow in flows
        if flow["offset"] == field["offset"] and field["direction"] != "out"
    )
    stride = field.get("stride")
    return (
        Code(f"{field['offset']:#x} + {stride:#x} * i") if stride else hexadecimal(field["offset"]),
        Code(f"u{8 * field['width']}"),
        Code(field_name(field) + ("[i]" if stride else "")),
        field["direction"],
        accepted_range(field) or ("any" if field["direction"] != "out" else None),
        joined(([bits, names.of(base, offset)] for bits, base, offset in reached), most=3),
    )


def _example(row: Row) -> Text:
    data = bytes(row["message"])
    length = f"length {row['length']}, bytes in memory order"
    if len(data) <= _SHOWN_BYTES:
        return [Code(data.hex(" ", -4)), f", {length}"]
    lines = {start: data[start : start + _LINE] for start in range(0, len(data), _LINE)}
    shown = [Code(f"{start:#05x}: {line.hex(' ', -4)}") for start, line in lines.items() if any(line)]
    return Lines([*shown, f"The rest is zeros; {length}"])


def _condition(row: Row) -> Text:
    failure = {"assertion": "an assertion fails", "panic": "it stops", "error": "it answers with an error"}
    return [Code(row["condition"]), f", or {failure[row['on_failure']]}"]
