"""What a command's message must hold, and a whole example of one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from anefw_report.exports.c_messages import accepted_range, field_name, repetition
from anefw_report.site.blocks import (
    Block,
    Code,
    Facts,
    HexDump,
    Lines,
    Link,
    Paragraph,
    Quiet,
    Table,
    Text,
    counted,
    hexadecimal,
    joined,
    section,
)
from anefw_report.site.catalog import Row
from anefw_report.site.pages.register_names import RegisterNames

_FAILURES = {"assertion": "an assertion fails", "panic": "it stops", "error": "it answers with an error"}
_BYTE_ORDER = "The dump has the bytes in memory order. The table reads each field as a little-endian number."


@dataclass(frozen=True, kw_only=True)
class Message:
    """One command's rows of the `command_` views."""

    fields: Sequence[Row]
    reads: Sequence[Row]
    conditions: Sequence[Row]
    flows: Sequence[Row]
    example: Row | None
    comments: Mapping[int | None, str]
    """The user's, by the offset of their field."""
    registers: RegisterNames

    def sections(self, commands: Mapping[str, Link]) -> list[Block]:
        """`commands` are those that an example may name."""
        conditions = Table(
            ("Must hold", "Otherwise", "It logs"), list(map(_condition_row, self.conditions)), stacks=True
        )
        return [
            *section("Message", *self._layout()),
            *section("Conditions", conditions),
            *section("Example", *self._example(commands)),
        ]

    def _layout(self) -> Iterator[Block]:
        if not self.fields and self.reads:
            yield Paragraph("The solver has not described it. These are the bytes that its handler reads.")
            yield Table(("Offset", "Bytes"), [(hexadecimal(read["offset"]), read["width"]) for read in self.reads])
        columns = ("Field", "Offset", "Type", "Direction", "Accepted", "Reaches", "Your note")
        yield Table(columns, list(map(self._field_row, self.fields)))
        arrays = {field["array_offset"]: field for field in self.fields if field["stride"]}
        for start, field in arrays.items():
            yield Paragraph(f"An array starts at {start:#x}: {repetition(field, self.fields)}.")

    def _field_row(self, field: Row) -> tuple[Text, ...]:
        is_read = field["direction"] != "out"
        reached = dict.fromkeys(
            (f"bits {flow['lsb'] + flow['bits'] - 1}:{flow['lsb']} of ", flow["base"], flow["register_offset"])
            for flow in self.flows
            if is_read and flow["offset"] == field["offset"]
        )
        name = field_name(field)
        offset = f"{field['offset']:#x}"
        if field["stride"]:
            name += "[i]"
            offset += f" + {field['stride']:#x} * i"
        return (
            Code(name),
            Code(offset),
            Code(f"u{8 * field['width']}"),
            field["direction"],
            accepted_range(field) or ("any" if is_read else None),
            joined(([bits, self.registers.of(base, at)] for bits, base, at in reached), most=3),
            self.comments.get(field["offset"]),
        )

    def _example(self, commands: Mapping[str, Link]) -> Iterator[Block]:
        if not (example := self.example):
            return
        if not example["solved"]:
            yield Paragraph("The solver found no message that is accepted. This one takes the first path that it saw.")
        first = [commands.get(name, Code(name)) for name in json.loads(example["after"] or "[]")]
        settings = list(map(Code, json.loads(example["settings"] or "[]")))
        yield Facts(
            {
                "Send first": joined(first, ", then ") or "nothing",
                "Length": counted(example["length"], "byte") if example["length"] else None,
                "Also set": Lines(settings) if settings else None,
                "In the emulator": _outcome(example),
            }
        )
        if data := bytes(example["message"] or b""):
            yield Table(("Field", "Offset", "Sent", "In the reply"), self._values(data, example["reply"]))
            yield HexDump(data)
            yield Paragraph(Quiet(_BYTE_ORDER))

    def _values(self, data: bytes, reply: bytes | None) -> list[tuple[Text, ...]]:
        """Each field, and each other byte that is not zero: the table alone is enough to build the message."""
        rows: list[tuple[int, Text, Text, Text]] = []
        covered: set[int] = set()
        for field in self.fields:
            for name, start in _places(field, len(data)):
                place = slice(start, start + field["width"])
                covered.update(range(place.start, place.stop))
                answer = None if reply is None or field["direction"] == "in" else _number(reply[place])
                rows.append((start, Code(name), _number(data[place]), answer))
        strays = (offset for offset, byte in enumerate(data) if byte and offset not in covered)
        rows += [(offset, Quiet("a byte in no field"), hexadecimal(data[offset]), None) for offset in strays]
        rows.sort(key=lambda row: row[0])
        return [(name, hexadecimal(offset), sent, answered) for offset, name, sent, answered in rows]


def _places(field: Row, length: int) -> Iterator[tuple[str, int]]:
    """The name and offset of a field, or of each of its elements that lies within a message."""
    if not field["stride"]:
        if field["offset"] < length:
            yield field_name(field), field["offset"]
        return
    for index, start in enumerate(range(field["offset"], length, field["stride"])[: field["count"]]):
        yield f"{field_name(field)}[{index}]", start


def _number(data: bytes) -> Text:
    return hexadecimal(int.from_bytes(data, "little"))


def _outcome(example: Row) -> Text:
    if example["outcome"] == "completed":
        return "completed"
    printed = (example["console"] or "").splitlines()
    return Lines([f"{example['outcome']}: {example['details']}", *map(Code, printed[-1:])])


def _condition_row(row: Row) -> tuple[Text, ...]:
    failure = _FAILURES[row["on_failure"]]
    if row["result"] is not None:
        failure += f", {row['result']:#x}"
    return Code(row["condition"]), failure, row["message"] and Code(row["message"])
