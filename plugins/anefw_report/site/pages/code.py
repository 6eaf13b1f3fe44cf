"""The page of a firmware or a driver: its register map and its commands."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product

from anefw_report.site.blocks import (
    Block,
    Code,
    Heading,
    Hit,
    Lines,
    Link,
    Page,
    Paragraph,
    Table,
    Text,
    evidence,
    hexadecimal,
    joined,
    section,
)
from anefw_report.site.catalog import Catalog, Row, Sample, grouped
from anefw_report.site.figures.bits import Range, bit_diagram
from anefw_report.site.pages.messages import messages, sent_messages
from anefw_report.site.pages.sample import doubts, identity, own_hit

_MOST_ELEMENTS = 4096
_REGISTER_COLUMNS = ("Offset", "Name", "Bytes", "Access", "Array", "Values written", "Used by", "Evidence")
_COMMAND_COLUMNS = ("Id", "Name", "Handler", "Reads of the message", "Registers reached when sent", "Evidence")
_MESSAGES = (
    "A solver ran each command. All of this is inferred, and each example was then sent to the emulated firmware."
)


def code_page(catalog: Catalog, sample: Sample, parent: Link) -> Page:
    assert sample.page
    versions = grouped(catalog.about(sample, "versions", "kind, version"), "kind")
    facts: dict[str, Text] = {
        kind.capitalize(): joined((r["version"] for r in own), most=3) for kind, own in versions.items()
    }
    functions = catalog.select("functions", "count(*) AS n", "WHERE image = :image", image=sample.image)
    facts["Functions"] = functions[0]["n"] or None if functions else None
    hits = [own_hit(sample)]
    found = [
        *section("Register map", *_register_map(catalog, sample, hits)),
        *section("Polling loops", _polls(catalog, sample)),
        *section("Commands", *_commands(catalog, sample, hits)),
        *section("Messages", *messages(catalog, sample), intro=_MESSAGES),
        *section("Messages that it sends", sent_messages(catalog, sample)),
        *section("External methods", _external_methods(catalog, sample)),
    ]
    nothing = [Paragraph("The knowledge base holds no register and no command of this image.")]
    blocks = [*identity(catalog, sample, facts), *(found or nothing), *doubts(catalog, sample)]
    return Page(sample.page, sample.name, blocks, [parent], hits)


def _register_map(catalog: Catalog, sample: Sample, hits: list[Hit]) -> Iterator[Block]:
    fields = grouped(catalog.about(sample, "mmio_fields", "lsb"), "device", "offset")
    devices = grouped(catalog.about(sample, "mmio_registers", "device, offset, width"), "device")
    for number, (device, registers) in enumerate(devices.items()):
        anchors = [f"register-{number}-{position}" for position in range(len(registers))]
        yield Heading(f"Device at {device}", level=3)
        for support in dict.fromkeys(row["name_support"] for row in registers if row["name_support"]):
            yield Paragraph(f"Names come from the spec: {support}.")
        yield Table(_REGISTER_COLUMNS, list(map(_register_row, registers)), anchors)
        for row, anchor in zip(registers, anchors, strict=True):
            title, at = row["name"] or f"{device} + {row['offset']:#x}", f"{row['offset']:#x}"
            address = f"{row['address']:#x}" if row["address"] is not None else ""
            users = " ".join(json.loads(row["functions"]))
            hits.append(Hit(title, f"register {at} {address} in {_described(sample)}: {users}", anchor))
            if own := fields.pop((device, row["offset"]), None):
                yield Paragraph([hexadecimal(row["offset"]), " ", row["name"]])
                ranges = list(map(_field_range, own))
                yield bit_diagram(title, ranges, max(8 * row["width"], *(one["msb"] + 1 for one in own)))


def _register_row(row: Row) -> tuple[Text, ...]:
    arrays = zip(json.loads(row["counts"]), json.loads(row["strides"]), strict=False)
    return (
        hexadecimal(row["offset"]),
        row["name"] and Code(row["name"]),
        row["width"],
        row["access"] + ", polled" * row["polled"] + ", offset from a table" * row["from_table"],
        joined(f"{count or 'some'} every {stride:#x}" for count, stride in arrays),
        joined(map(Code, json.loads(row["values_written"])), most=6),
        joined(map(Code, json.loads(row["functions"])), most=3),
        evidence(row["evidence"]),
    )


def _field_range(row: Row) -> Range:
    label = row["name"] or ", ".join(json.loads(row["uses"]))
    return Range(row["lsb"], row["msb"] - row["lsb"] + 1, label, row["evidence"])


def _polls(catalog: Catalog, sample: Sample) -> Table:
    def number(value: int | None) -> str:
        return "?" if value is None else f"{value:#x}"

    rows = [
        (
            Code(row["function"] or "?"),
            Code(f"{row['base']} + {number(row['offset'])}"),
            Code(f"(value & {number(row['mask'])}) {row['comparison']} {number(row['value'])}"),
            evidence(row["evidence"]),
        )
        for row in catalog.about(sample, "mmio_polls", "address")
    ]
    return Table(("Function", "Reads", "Until", "Evidence"), list({repr(row): row for row in rows}.values()))


def _commands(catalog: Catalog, sample: Sample, hits: list[Hit]) -> Iterator[Block]:
    reads = grouped(catalog.about(sample, "command_reads", "offset"), "dispatcher", "id")
    reached = _registers_reached(catalog, sample)
    for dispatcher, commands in grouped(catalog.about(sample, "commands", "dispatcher, id"), "dispatcher").items():
        anchors = [f"command-{dispatcher:x}-{row['id']:x}" for row in commands]
        yield Heading(f"Dispatched by {commands[0]['dispatcher_name']}", level=3)
        yield Paragraph(
            [f"The function at {dispatcher:#x}, a dispatcher by the rule ", Code(commands[0]["basis"]), "."]
        )
        rows = [_command_row(row, reads[dispatcher, row["id"]], reached[dispatcher, row["id"]]) for row in commands]
        yield Table(_COMMAND_COLUMNS, rows, anchors)
        for row, anchor in zip(commands, anchors, strict=True):
            detail = f"command {row['id']:#x} {row['handler_name'] or ''} in {_described(sample)}"
            hits.append(Hit(row["name"] or f"command {row['id']:#x}", detail, anchor))


def _registers_reached(catalog: Catalog, sample: Sample) -> dict[tuple[int, int], list[str]]:
    """By dispatcher and id, under the names that the register map has for them."""
    names: dict[int, str] = {}
    for row in catalog.about(sample, "mmio_registers"):
        if row["address"] is not None and row["name"]:
            arrays = zip(json.loads(row["strides"]), json.loads(row["counts"]), strict=False)
            steps = product(
                *(range(0, stride * min(count or 1, _MOST_ELEMENTS), stride) for stride, count in arrays if stride)
            )
            names |= {row["address"] + sum(step): row["name"] for step in islice(steps, _MOST_ELEMENTS)}
    reached = defaultdict(list)
    for row in catalog.about(sample, "command_accesses", "base, offset"):
        name = f"{row['base']}+{row['offset'] or 0:#x}"
        if row["base_address"] is not None:
            address = row["base_address"] + (row["offset"] or 0)
            name = names.get(address, f"{address:#x}")
        reached[row["dispatcher"], row["id"]].append(row["register"] or name)
    return reached


def _command_row(row: Row, reads: Sequence[Row], registers: Sequence[str]) -> tuple[Text, ...]:
    return (
        hexadecimal(row["id"]),
        row["name"] and Code(row["name"]),
        Lines([Code(row["handler_name"] or "?"), row["dispatch"] if row["dispatch"] != "direct" else None]),
        joined((f"{read['width']} at {read['offset']:#x}" for read in reads), most=8),
        joined(map(Code, dict.fromkeys(registers)), most=8),
        evidence(row["evidence"]),
    )


def _external_methods(catalog: Catalog, sample: Sample) -> Table:
    sizes = ("scalar_inputs", "structure_input_size", "scalar_outputs", "structure_output_size")
    rows = [
        (
            hexadecimal(row["method_table"]),
            row["selector"],
            Code(row["handler_name"]),
            *("any" if row[size] is None else row[size] for size in sizes),
            row["entitlement"],
            evidence(row["evidence"]),
        )
        for row in catalog.about(sample, "external_methods", "method_table, selector")
    ]
    sizes_named = ("Scalars in", "Bytes in", "Scalars out", "Bytes out")
    return Table(("Table", "Selector", "Handler", *sizes_named, "Entitlement", "Evidence"), rows)


def _described(sample: Sample) -> str:
    return f"{'the synthetic ' * sample.synthetic}{sample.name}"
