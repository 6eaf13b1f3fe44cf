"""A struct for each command's message, with its conditions and an example."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from anefw.code import Notes, Select, field_label
from anefw_report.exports.c_text import comment, define, number
from anefw_report.exports.names import Names, identifier
from anefw_report.exports.recovered import noted

Row = Mapping[str, Any]

TYPES = """
#ifndef ANEFW_U8
#ifdef __KERNEL__
#define ANEFW_U8 __u8
#define ANEFW_U16 __u16
#define ANEFW_U32 __u32
#define ANEFW_U64 __u64
#else
#define ANEFW_U8 uint8_t
#define ANEFW_U16 uint16_t
#define ANEFW_U32 uint32_t
#define ANEFW_U64 uint64_t
#endif
#endif
"""
_KEYWORDS = re.compile(
    "auto|bool|break|case|char|class|const|continue|default|do|double|else|enum|extern|float|for|goto|if|inline|int|"
    "long|new|register|restrict|return|short|signed|sizeof|static|struct|switch|this|typedef|union|unsigned|void|"
    "volatile|while|asm|typeof|true|false|linux|unix|errno"
)
_LONGEST = 0x1000
_INTEGERS = (1, 2, 4, 8)


def message_structs(
    select: Select, commands: Mapping[tuple[int, int], str], notes: Notes, names: Names
) -> Iterator[str]:
    """`commands` has the name of each command's definition, by its dispatcher and id."""
    rows: dict[str, dict[tuple[int, int], list[Row]]] = defaultdict(lambda: defaultdict(list))
    for view in ("command_fields", "command_conditions", "command_examples"):
        for row in select(view):
            rows[view][row["dispatcher"], row["id"]].append(row)
    with_messages = {(row["dispatcher"], row["id"]) for row in select("commands") if row["message"]}
    if keys := sorted(with_messages & rows["command_fields"].keys()):
        yield TYPES
    for key in keys:
        fields, examples = rows["command_fields"][key], rows["command_examples"][key]
        label = fields[0]["command"] or f"command_{key[1]:x}"
        name = names.take(f"{commands[key]}_MESSAGE")
        needs = [f"Needs {row['condition']}" for row in rows["command_conditions"][key]]
        length = examples[0]["length"] if examples and examples[0]["solved"] else 0
        remarks = [
            f"{field_label(note.name, note.offset or 0)} at {note.offset:#x}: {remark}"
            for note in notes.of_kind("command_field")
            if (note.address, note.id) == key
            for remark in noted(note)
        ]
        yield from ("\n", *comment(f"The message of {label}; inferred.", *remarks, *needs, *map(_example, examples)))
        yield f"struct {name.lower()} {{\n"
        yield from _struct_lines(fields, length if length <= _LONGEST else 0)
        yield "} __attribute__((packed));\n"
        if length:
            yield define(names.take(f"{name}_LENGTH"), number(length))


def _struct_lines(fields: Sequence[Row], length: int) -> Iterator[str]:
    """An array of records is one member, which is declared no longer than the room that other fields leave it."""
    plain = [field for field in fields if not field.get("stride")]
    arrays: dict[int, list[Row]] = defaultdict(list)
    for field in fields:
        if field.get("stride"):
            arrays[field["array_offset"]].append(field)
    starts = [*arrays, *(field["offset"] for field in plain)]
    for start, members in arrays.items():
        stride = members[0]["stride"]
        room = min((other - start for other in starts if other > start), default=_LONGEST)
        if count := min(members[0]["count"] or 1, room // stride):
            array = {"offset": start, "width": count * stride, "direction": "in", "name": f"records_{start:x}"}
            plain.append(array | {"members": members, "remark": f"{start:#x}: {repetition(members[0], fields)}"})
        else:
            plain += members
    return _member_lines(plain, range(length), "\t")


def _member_lines(fields: Sequence[Row], extent: range, indent: str) -> Iterator[str]:
    """Where fields overlap, as a reply may lie over an argument, what is read wins."""
    chosen: list[Row] = []
    for field in sorted(fields, key=lambda field: (field["direction"] == "out", not field["name"], field["width"])):
        if not any(_overlap(field, other) for other in chosen):
            chosen.append(field)
    names = Names()
    end = extent.start

    def line(text: str, remark: str = "") -> str:
        note = f"\t{next(comment(remark)).strip()}" if remark else ""
        return f"{indent}{text};{note}\n"

    for field in sorted(chosen, key=lambda field: field["offset"]):
        offset = field["offset"]
        width = field["width"]
        if offset > end:
            yield line(f"ANEFW_U8 {names.take(f'unused_{end:x}')}[{offset - end}]")
        wanted = identifier(field_name(field)).lower()
        name = names.take(f"{wanted}_" if _KEYWORDS.fullmatch(wanted) else wanted)
        if members := field.get("members"):
            stride = members[0]["stride"]
            yield f"{indent}struct {{\n"
            yield from _member_lines(members, range(offset, offset + stride), indent + "\t")
            yield line(f"}} __attribute__((packed)) {name}[{width // stride}]", field["remark"])
        else:
            others = [other for other in fields if other not in chosen and _overlap(field, other)]
            remark = "; ".join([_remark(field), *(f"also {_remark(one)}, {one['width']} bytes" for one in others[:1])])
            yield line(f"ANEFW_U{8 * width} {name}" if width in _INTEGERS else f"ANEFW_U8 {name}[{width}]", remark)
        end = offset + width
    if (last := max([extent.stop, *(field["offset"] + field["width"] for field in fields)])) > end:
        yield line(f"ANEFW_U8 {names.take(f'unused_{end:x}')}[{last - end}]")


def field_name(field: Row) -> str:
    return field_label(field["name"], field["offset"])


def repetition(member: Row, fields: Sequence[Row]) -> str:
    """The array that a field is part of, in words. `fields` are all of the message's."""
    records = f"records of {member['stride']:#x} bytes"
    counter = next((field for field in fields if field["offset"] == member["count_offset"]), None)
    if counter is None:
        return f"{member['count'] or 'an unknown number of'} {records}"
    most = f", at most {member['count']}" if member["count"] else ""
    return f"{field_name(counter)} {records}{most}"


def accepted_range(field: Row) -> str:
    low, high = (None if field[end] is None else field[end] % (1 << 64) for end in ("minimum", "maximum"))
    if field["direction"] == "out" or (low, high) == (0, (1 << 8 * field["width"]) - 1):
        return ""
    low_text, high_text = ("?" if end is None else str(end) if end < 256 else hex(end) for end in (low, high))
    return low_text if low == high else f"{low_text} to {high_text}"


def _remark(field: Row) -> str:
    if "remark" in field:
        return str(field["remark"])
    return ", ".join(filter(None, (f"{field['offset']:#x}: {field['direction']}", accepted_range(field))))


def _overlap(a: Row, b: Row) -> bool:
    return bool(a["offset"] < b["offset"] + b["width"] and b["offset"] < a["offset"] + a["width"])


def _example(row: Row) -> str:
    after = f", after {', '.join(row['after'])}" if row["after"] else ""
    return f"Its example{after}: {row['outcome']} in the emulator."
