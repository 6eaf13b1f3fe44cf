"""The page of a firmware or a driver: its register map and its commands."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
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
    counted,
    evidence,
    hexadecimal,
    joined,
    section,
)
from anefw_report.site.catalog import Catalog, Row, Sample, grouped
from anefw_report.site.figures.bits import Range, bit_diagram
from anefw_report.site.pages.messages import message_anchor, messages, sent_messages
from anefw_report.site.pages.notes import user_notes
from anefw_report.site.pages.register_names import RegisterNames, register_anchor, register_title
from anefw_report.site.pages.sample import doubts, identity, own_hit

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
_COMMAND_COLUMNS = (
    "Id",
    "Name",
    "Handler",
    "Details",
    "Bytes read of the message",
    "Registers reached by its example",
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
    hits, names = [own_hit(sample)], RegisterNames(catalog, sample)
    found = [
        *section("Register map", *_register_map(catalog, sample, names, hits), intro=_MAP),
        *section("Polling loops", _polls(catalog, sample, names)),
        *section("Commands", *_commands(catalog, sample, names, hits)),
        *section("Messages", *messages(catalog, sample, names), intro=_MESSAGES),
        *section("Messages that it sends", sent_messages(catalog, sample)),
        *section("External methods", _external_methods(catalog, sample)),
    ]
    nothing = [Paragraph("The knowledge base holds no register and no command of this image.")]
    unknown, notation = section("What is not known", *_unknown(catalog, sample)), section("Notation", _NOTATION)
    blocks = [*identity(catalog, sample, facts), *(found or nothing), *unknown, *doubts(catalog, sample)]
    blocks += section("Your notes", *user_notes(catalog, sample, hits))
    blocks += notation if found else []
    return Page(sample.page, sample.name, blocks, [parent], hits)


def _register_map(catalog: Catalog, sample: Sample, names: RegisterNames, hits: list[Hit]) -> Iterator[Block]:
    fields = grouped(catalog.about(sample, "mmio_fields", "lsb"), "device", "offset")
    numbered = [row | {"anchor": register_anchor(position)} for position, row in enumerate(names.rows)]
    for device, registers in grouped(numbered, "device").items():
        anchors = [row["anchor"] for row in registers]
        yield Heading(f"{registers[0]['device_name'] or 'Device'} at {device}", level=3)
        for support in dict.fromkeys(row["name_support"] for row in registers if row["name_support"]):
            yield Paragraph(f"Names come from the spec: {support}.")
        yield Table(_REGISTER_COLUMNS, list(map(_register_row, registers)), anchors)
        for row, anchor in zip(registers, anchors, strict=True):
            title, at = register_title(row), f"{row['offset']:#x}"
            address = f"{row['address']:#x}" if row["address"] is not None else ""
            users = " ".join(json.loads(row["functions"]))
            hits.append(Hit(title, f"register {at} {address} in {_described(sample)}: {users}", anchor, REGISTER_RANK))
            if own := fields.pop((device, row["offset"]), None):
                yield Paragraph(Code(title))
                ranges = list(map(_field_range, own))
                yield bit_diagram(title, ranges, max(8 * row["width"], *(one["msb"] + 1 for one in own)))


def _register_row(row: Row) -> tuple[Text, ...]:
    arrays = list(zip_longest(json.loads(row["counts"]), json.loads(row["strides"])))
    return (
        hexadecimal(row["offset"]),
        Code(register_title(row)),
        row["width"],
        row["access"] + ", polled" * row["polled"] + ", offset from a table" * row["from_table"],
        Lines([f"{count or 'unknown count'}, {stride:#x} apart" for count, stride in arrays]) if arrays else None,
        joined(map(Code, json.loads(row["values_written"])), most=6),
        joined(map(Code, json.loads(row["functions"])), most=3),
        joined(json.loads(row["basis"] or "[]"), most=3),
        evidence(row["evidence"]),
    )


def _field_range(row: Row) -> Range:
    label = row["name"] or ", ".join(json.loads(row["uses"]))
    return Range(row["lsb"], row["msb"] - row["lsb"] + 1, label, row["evidence"])


def _polls(catalog: Catalog, sample: Sample, names: RegisterNames) -> Table:
    def number(value: int | None) -> str:
        return "?" if value is None else f"{value:#x}"

    rows = [
        (
            Code(row["function"] or "?"),
            names.of(row["base"], row["offset"], row),
            Code(f"(value & {number(row['mask'])}) {row['comparison']} {number(row['value'])}"),
            evidence(row["evidence"]),
        )
        for row in catalog.about(sample, "mmio_polls", "address")
    ]
    return Table(("Function", "Reads", "Until", "Evidence"), list({repr(row): row for row in rows}.values()))


def _commands(catalog: Catalog, sample: Sample, names: RegisterNames, hits: list[Hit]) -> Iterator[Block]:
    reads = grouped(catalog.about(sample, "command_reads", "offset"), "dispatcher", "id")
    solved = grouped(catalog.about(sample, "command_fields"), "dispatcher", "id")
    reached: dict[tuple[int, int], list[Text]] = defaultdict(list)
    for row in catalog.about(sample, "command_accesses", "base, offset"):
        if (name := names.of(row["base"], row["offset"], row)) not in reached[row["dispatcher"], row["id"]]:
            reached[row["dispatcher"], row["id"]].append(name)
    for dispatcher, commands in grouped(catalog.about(sample, "commands", "dispatcher, id"), "dispatcher").items():
        anchors = [f"command-{dispatcher:x}-{row['id']:x}" for row in commands]
        yield Heading(f"Dispatched by {commands[0]['dispatcher_name']}", level=3)
        yield Paragraph(
            [f"The function at {dispatcher:#x}, a dispatcher by the rule ", Code(commands[0]["basis"]), "."]
        )
        rows = []
        for row in commands:
            key = dispatcher, row["id"]
            message = Link("message", sample.page or "", message_anchor(row)) if key in solved else None
            rows.append(_command_row(row, message, reads[key], reached[key]))
        yield Table(_COMMAND_COLUMNS, rows, anchors)
        for row, anchor in zip(commands, anchors, strict=True):
            detail = f"command {row['id']:#x} {row['handler_name'] or ''} in {_described(sample)}"
            hits.append(Hit(row["name"] or f"command {row['id']:#x}", detail, anchor))


def _unknown(catalog: Catalog, sample: Sample) -> Iterator[Block]:
    """What the map and the tables leave out."""
    rest = "AND origin = 'symbolic' AND (offset IS NULL OR device IS NULL OR base_offset IS NULL)"
    if unplaced := list(catalog.stream_about(sample, "mmio_accesses", "DISTINCT address, function", rest)):
        functions = joined(map(Code, dict.fromkeys(row["function"] or "?" for row in unplaced)), most=8)
        count = counted(len(unplaced), "instruction")
        yield Paragraph([f"The register of {count} depends on the caller or on run time. They are in ", functions, "."])
    if gaps := catalog.about(sample, "analysis_gaps"):
        yield Paragraph(
            f"The analysis has {counted(len(gaps), 'gap')}, listed below. Registers and commands there may be missing."
        )
    for view, what in (("mmio_candidates", "base"), ("dispatcher_candidates", "switch statement")):
        if guesses := catalog.about(sample, view):
            count = counted(len(guesses), what)
            yield Paragraph([f"Left out for want of evidence: {count}, ranked in the view ", Code(view), "."])
    if catalog.about(sample, "mmio_registers"):
        yield Paragraph(
            "A register that this code never uses is not here, and its code does not say what a register means."
        )


def _command_row(row: Row, message: Text, reads: Sequence[Row], registers: Sequence[Text]) -> tuple[Text, ...]:
    return (
        hexadecimal(row["id"]),
        row["name"] and Code(row["name"]),
        Lines(
            [
                None if row["dispatch"] == "inline" and not row["handler_name"] else Code(row["handler_name"] or "?"),
                row["dispatch"] if row["dispatch"] != "direct" else None,
            ]
        ),
        message,
        joined((f"{read['width']} at {read['offset']:#x}" for read in reads), most=8),
        joined(registers, most=8),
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
