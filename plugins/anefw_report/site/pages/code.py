"""The page of a firmware or a driver: its commands, registers and classes. Guesses and gaps come after them."""

import json
from collections.abc import Iterator
from itertools import zip_longest

from anefw_report.site.blocks import (
    REGISTER_RANK,
    Block,
    Code,
    Facts,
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
from anefw_report.site.pages.classes import class_table
from anefw_report.site.pages.commands import Commands
from anefw_report.site.pages.functions import Functions
from anefw_report.site.pages.notes import user_notes
from anefw_report.site.pages.register_names import RegisterNames, register_anchor, register_title
from anefw_report.site.pages.sample import described, doubts, identity, own_hit
from anefw_report.site.pages.sent import sent_messages
from anefw_report.site.pages.unknowns import candidates, omissions

_REGISTER_COLUMNS = (
    "Offset",
    "Register",
    "Bytes",
    "Access",
    "Array",
    "Constants written",
    "Used by",
    "Basis",
    "Evidence",
)
_MAP = "The registers that the code is seen to use. The last sections say what is left out, and how to read it."
_NOTATION = Facts(
    {
        "arg0->0x10": "The pointer at offset 0x10 of a function's first argument, where a driver keeps its mapped base",
        "arg0->-0x438": "The same, 0x438 bytes before the argument: the function was given part of a larger structure",
        "*0x4000, f()": "The pointer in a global variable, and the result of a function",
        "[], ?1": "An index on the way, and a value that could not be followed",
        "a+b, a | b": "An offset that is known only at run time, and either of two bases",
        "Basis": "Why the base is taken for a device: a barrier, a constant address, a mapping, and so on",
        "Array": "How many elements there are and how far apart, for each index. The count is known only from a loop",
        "Constants written": "Values that stand in the code. It may also write others, which it computes",
    }
)
_CANDIDATES = "These are guesses, and are in none of the tables above. A verdict in your notes accepts or rejects one."


def code_pages(catalog: Catalog, sample: Sample, parent: Link) -> Iterator[Page]:
    assert sample.page
    names = RegisterNames(catalog, sample)
    functions = Functions(catalog, sample, names)
    commands = Commands(catalog, sample, names, functions)
    versions = grouped(catalog.about(sample, "versions", "kind, version"), "kind")
    facts: dict[str, Text] = {
        kind.capitalize(): joined((r["version"] for r in own), most=3) for kind, own in versions.items()
    }
    facts["Functions"] = len(functions) or None
    hits = [own_hit(sample)]
    found = [
        *section("Commands", *commands.listing()),
        *section("Register map", *_register_map(catalog, sample, names, functions, hits), intro=_MAP),
        *section("Polling loops", _polls(catalog, sample, names, functions)),
        *section("Messages that it sends", sent_messages(catalog, sample)),
        *section("External methods", _external_methods(catalog, sample, functions)),
    ]
    nothing = [Paragraph("The knowledge base holds no register and no command of this image.")]
    blocks = [
        *identity(catalog, sample, facts),
        *(found or nothing),
        *section("Classes", class_table(catalog, sample, functions, hits)),
        *section("Functions", *functions.directory()),
        *section("Your notes", *user_notes(catalog, sample, hits)),
        *section("Candidates", *candidates(catalog, sample, functions), intro=_CANDIDATES),
        *section("What is not known", *omissions(catalog, sample, functions)),
        *doubts(catalog, sample),
        *section("Notation", _NOTATION if found else None),
    ]
    yield Page(sample.page, sample.name, blocks, [parent], hits)
    parents = [parent, Link(sample.name, sample.page)]
    yield from commands.pages(parents)
    yield from functions.pages(parents)


def _register_map(
    catalog: Catalog, sample: Sample, names: RegisterNames, functions: Functions, hits: list[Hit]
) -> Iterator[Block]:
    fields = grouped(catalog.about(sample, "mmio_fields", "lsb"), "device", "offset")
    numbered = [row | {"anchor": register_anchor(position)} for position, row in enumerate(names.rows)]
    for device, registers in grouped(numbered, "device").items():
        anchors = [row["anchor"] for row in registers]
        yield Heading(f"{registers[0]['device_name'] or 'Device'} at {device}", level=3)
        for support in dict.fromkeys(row["name_support"] for row in registers if row["name_support"]):
            yield Paragraph(f"Names come from the spec: {support}.")
        yield Table(_REGISTER_COLUMNS, [_register_row(row, functions) for row in registers], anchors)
        for row, anchor in zip(registers, anchors, strict=True):
            title, at = register_title(row), f"{row['offset']:#x}"
            address = f"{row['address']:#x}" if row["address"] is not None else ""
            users = " ".join(json.loads(row["functions"]))
            hits.append(Hit(title, f"register {at} {address} in {described(sample)}: {users}", anchor, REGISTER_RANK))
            if own := fields.pop((device, row["offset"]), None):
                yield Paragraph(Code(title))
                ranges = list(map(_field_range, own))
                yield bit_diagram(title, ranges, max(8 * row["width"], *(one["msb"] + 1 for one in own)))


def _register_row(row: Row, functions: Functions) -> tuple[Text, ...]:
    arrays = list(zip_longest(json.loads(row["counts"]), json.loads(row["strides"])))
    return (
        hexadecimal(row["offset"]),
        Code(register_title(row)),
        row["width"],
        row["access"] + ", polled" * row["polled"] + ", offset from a table" * row["from_table"],
        Lines([f"{count or 'unknown count'}, {stride:#x} apart" for count, stride in arrays]) if arrays else None,
        joined(map(Code, json.loads(row["values_written"])), most=6),
        joined(map(functions.named, json.loads(row["functions"])), most=3),
        joined(json.loads(row["basis"] or "[]"), most=3),
        evidence(row["evidence"]),
    )


def _field_range(row: Row) -> Range:
    label = row["name"] or ", ".join(json.loads(row["uses"]))
    return Range(row["lsb"], row["msb"] - row["lsb"] + 1, label, row["evidence"])


def _polls(catalog: Catalog, sample: Sample, names: RegisterNames, functions: Functions) -> Table:
    def number(value: int | None) -> str:
        return "?" if value is None else f"{value:#x}"

    rows = [
        (
            functions.named(row["function"]),
            names.of(row["base"], row["offset"], row),
            Code(f"(value & {number(row['mask'])}) {row['comparison']} {number(row['value'])}"),
            evidence(row["evidence"]),
        )
        for row in catalog.about(sample, "mmio_polls", "address")
    ]
    return Table(("Function", "Reads", "Until", "Evidence"), list({repr(row): row for row in rows}.values()))


def _external_methods(catalog: Catalog, sample: Sample, functions: Functions) -> Table:
    sizes = ("scalar_inputs", "structure_input_size", "scalar_outputs", "structure_output_size")
    rows = [
        (
            hexadecimal(row["method_table"]),
            row["selector"],
            functions.link(row["handler"], row["handler_name"]),
            *("any" if row[size] is None else row[size] for size in sizes),
            row["entitlement"],
            evidence(row["evidence"]),
        )
        for row in catalog.about(sample, "external_methods", "method_table, selector")
    ]
    sizes_named = ("Scalars in", "Bytes in", "Scalars out", "Bytes out")
    return Table(("Table", "Selector", "Handler", *sizes_named, "Entitlement", "Evidence"), rows)
