"""A struct for each command's message, with its conditions and an example."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from anefw import ExportRequest
from anefw_report.exports.c_text import comment, define, number
from anefw_report.exports.names import Names, identifier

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
    "volatile|while"
)
_LONGEST = 0x1000


def message_structs(request: ExportRequest, image: str, prefix: str, names: Names) -> Iterator[str]:
    rows: dict[str, dict[tuple[int, int], list[Row]]] = defaultdict(lambda: defaultdict(list))
    for view in ("command_fields", "command_conditions", "command_examples"):
        for row in request.select(view, image=image):
            rows[view][row["dispatcher"], row["id"]].append(row)
    with_messages = {
        (row["dispatcher"], row["id"]) for row in request.select("commands", image=image) if row["message"]
    }
    if keys := sorted(with_messages & rows["command_fields"].keys()):
        yield TYPES
    for key in keys:
        fields, examples = rows["command_fields"][key], rows["command_examples"][key]
        label = fields[0]["command"] or f"command_{key[1]:x}"
        name = names.take(identifier(prefix, label, "message"))
        needs = [f"Needs {row['condition']}" for row in rows["command_conditions"][key]]
        length = examples[0]["length"] if examples and examples[0]["solved"] else 0
        yield from ("\n", *comment(f"The message of {label}; inferred.", *needs, *map(_example, examples)))
        yield f"struct {name.lower()} {{\n"
        for kind, member, remark in struct_members(fields, length):
            note = f"\t{next(comment(remark)).strip()}" if remark else ""
            yield f"\tANEFW_{kind.upper()} {member};{note}\n"
        yield "} __attribute__((packed));\n"
        if length:
            yield define(names.take(f"{name}_LENGTH"), number(length))


def struct_members(fields: Sequence[Row], length: int) -> Iterator[tuple[str, str, str]]:
    """Type, declarator and remark. Where fields overlap, as a reply may lie over an argument, what is read wins."""
    chosen: list[Row] = []
    for field in sorted(fields, key=lambda field: (field["direction"] == "out", not field["name"], field["width"])):
        if not any(_overlap(field, other) for other in chosen):
            chosen.append(field)
    names, end = Names(), 0
    for field in sorted(chosen, key=lambda field: field["offset"]):
        offset, width = field["offset"], field["width"]
        others = [other for other in fields if other not in chosen and _overlap(field, other)]
        if offset > end:
            yield "u8", f"{names.take(f'unused_{end:x}')}[{offset - end}]", ""
        wanted = identifier(field["name"] or f"field_{offset:x}").lower()
        name = names.take(f"{wanted}_" if _KEYWORDS.fullmatch(wanted) else wanted)
        remark = "; ".join([_remark(field), *(f"also {_remark(one)}, {one['width']} bytes" for one in others[:1])])
        yield (f"u{8 * width}", name, remark) if width in (1, 2, 4, 8) else ("u8", f"{name}[{width}]", remark)
        end = offset + width
    if (last := max([length * (length <= _LONGEST), *(f["offset"] + f["width"] for f in fields)])) > end:
        yield "u8", f"{names.take(f'unused_{end:x}')}[{last - end}]", ""


def accepted_range(field: Row) -> str:
    low, high = (None if field[end] is None else field[end] % (1 << 64) for end in ("minimum", "maximum"))
    if field["direction"] == "out" or (low, high) == (0, (1 << 8 * field["width"]) - 1):
        return ""
    low_text, high_text = ("?" if end is None else str(end) if end < 256 else hex(end) for end in (low, high))
    return low_text if low == high else f"{low_text} to {high_text}"


def _remark(field: Row) -> str:
    return ", ".join(filter(None, (f"{field['offset']:#x}: {field['direction']}", accepted_range(field))))


def _overlap(a: Row, b: Row) -> bool:
    return bool(a["offset"] < b["offset"] + b["width"] and b["offset"] < a["offset"] + a["width"])


def _example(row: Row) -> str:
    after = f", after {', '.join(row['after'])}" if row["after"] else ""
    return f"Its example{after}: {row['outcome']} in the emulator."
