"""A page for each block of a chip's registers."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from anefw import Evidence, isa
from anefw.spec import ROLES, Field
from anefw_report.site.blocks import (
    REGISTER_RANK,
    Block,
    Code,
    Heading,
    Hit,
    Lines,
    Link,
    Page,
    Paragraph,
    Quiet,
    Table,
    Tag,
    Text,
    counted,
    evidence,
    hexadecimal,
    joined,
)
from anefw_report.site.catalog import slug
from anefw_report.site.figures.bits import Range, bit_diagram, bits_text
from anefw_report.site.registers import Chip, Register, Sighting, UnknownBits

LEVELS: tuple[Evidence, ...] = ("hardware", "observed", "documented", "inferred")

_MOST_VALUES = 6
_KEY: Text = [
    "Fields have the colour of their evidence: ",
    joined(map(evidence, LEVELS), " "),
    ". Bits that have no name are ",
    Tag("unknown, varies", "varies"),
    " or ",
    Tag("unknown, always set", "constant"),
    ", and blank if no sample sets them.",
]


def blocks_of(chip: Chip) -> dict[str, list[Register]]:
    """The registers on each page."""
    pages: dict[str, list[Register]] = {}
    for register in chip.registers:
        pages.setdefault(register.link.page, []).append(register)
    return pages


def block_pages(chip: Chip, parent: Link) -> Iterator[Page]:
    for path, registers in blocks_of(chip).items():
        sources = list(dict.fromkeys(field.source for register in registers for field in register.fields))
        blocks = [Paragraph(_KEY), *(block for one in registers for block in _register(chip, one, path, sources))]
        if sources:
            anchors = [f"source-{number}" for number in range(1, len(sources) + 1)]
            blocks += [Heading("Sources", "sources"), Table(("", "Source"), list(enumerate(sources, 1)), anchors)]
        hits = [hit for register in registers for hit in _hits(register, parent.text)]
        yield Page(path, f"{parent.text} {registers[0].block}", blocks, [parent], hits)


def examples(sighting: Sighting) -> Text:
    more = sighting.samples - len(sighting.examples)
    return [*joined(sample.link for sample in sighting.examples), Quiet(f" +{more:,}") if more else None]


def unknown_tag(bits: UnknownBits) -> Tag:
    return Tag("unknown, varies", "varies") if bits.variation else Tag("unknown, always set", "constant")


def _register(chip: Chip, register: Register, page: str, sources: Sequence[str]) -> Iterator[Block]:
    unknown = chip.unknown_bits(register)
    yield Heading(register.title, register.link.anchor)
    yield Paragraph(joined(filter(None, _summary(chip, register)), " · "))
    ranges = [Range(field.lsb, field.width, field.name, field.evidence) for field in register.fields]
    ranges += [Range(bits.lsb, bits.width, "?", unknown_tag(bits).style) for bits in unknown]
    if framing := register.framing & ~sum(field.mask for field in register.fields):
        runs = re.finditer("1+", f"{framing:b}"[::-1])
        ranges += [Range(run.start(), len(run[0]), "grammar", "") for run in runs]
    yield bit_diagram(register.title, ranges)
    rows: dict[int, list[Text]] = {}
    for field in register.fields:
        number = sources.index(field.source) + 1
        known: Text = [evidence(field.evidence), " ", Link(f"[{number}]", page, f"source-{number}")]
        seen = _values(field, register.values[field.name])
        rows[field.lsb] = [bits_text(field.lsb, field.width), Code(field.name), _meaning(field), known, seen]
    for bits in unknown:
        seen = [f"set in {counted(bits.set_in.samples, 'sample')}: ", examples(bits.set_in)]
        rows[bits.lsb] = [bits_text(bits.lsb, bits.width), unknown_tag(bits), None, None, seen]
    if rows:
        columns = ("Bits", "Field", "Meaning", "Evidence", "Values seen, and in which samples")
        yield Table(columns, [rows[lsb] for lsb in sorted(rows, reverse=True)], stacks=True)


def _summary(chip: Chip, register: Register) -> Iterator[Text]:
    first, *others = register.addresses
    yield [{"header": "Header byte ", "task": "Address ", "mmio": "Offset "}[register.space], hexadecimal(first)]
    if others:
        yield _spacing(register.addresses)
    if register.details.get("reset") is not None:
        yield [
            "reset value ",
            hexadecimal(register.details["reset"]),
            " ",
            evidence(register.details["reset_evidence"]),
        ]
    if chip.samples[register.space]:
        yield f"used in {register.written_in:,} of {counted(chip.samples[register.space], 'sample')}"
    if register.details.get("evidence") and not register.fields:
        yield [evidence(register.details["evidence"]), " ", register.details["source"]]
    yield register.details.get("doc") or (None if register.fields else "no field is known")


def _spacing(addresses: Sequence[int]) -> str:
    """Of an array, or of an array of arrays."""
    steps = [later - earlier for earlier, later in pairwise(addresses)]
    inner = next((index + 1 for index, step in enumerate(steps) if step != steps[0]), len(addresses))
    text = f"{inner} elements, {steps[0]:#x} apart"
    if inner == len(addresses):
        return text
    return f"{len(addresses) // inner} groups, {addresses[inner] - addresses[0]:#x} apart, of {text}"


def _meaning(field: Field) -> Text:
    lines: list[Text] = [
        ROLES.get(field.role or ""),
        field.doc,
        [Quiet("role "), Link(field.role, "generations", slug(field.role))] if field.role else None,
        field.type if field.type != "unsigned" else None,
        f"in units of {field.scale}" if field.scale > 1 else None,
        f"add {field.bias} to its bits" if field.bias else None,
        ", ".join(f"{bits} = {name}" for bits, name in sorted(field.enum.items())),
    ]
    return Lines(lines) if any(lines) else Quiet("only its name is known")


def _values(field: Field, seen: dict[int, Sighting]) -> Text:
    def shown(bits: int) -> Code:
        value = isa.field_value(field, bits << field.lsb)
        if isinstance(value, int) and (value > 1 << 16 or field.scale > 1 or field.width > 20):
            return Code(f"{value:#x}")
        return Code(f"{value:.6g}" if isinstance(value, float) else str(value))

    commonest = sorted(seen, key=lambda bits: (-seen[bits].samples, bits))
    lines: list[Text] = [[shown(bits), " ", examples(seen[bits])] for bits in commonest[:_MOST_VALUES]]
    if rest := commonest[_MOST_VALUES:]:
        lines.append([Quiet("also "), *joined(map(shown, sorted(rest)), most=2 * _MOST_VALUES)])
    return Lines(lines) if lines else None


def _hits(register: Register, chip: str) -> Iterator[Hit]:
    where, anchor = f"{chip} {register.addresses[0]:#x}", register.link.anchor
    others = " ".join(f"{address:#x}" for address in register.addresses[1:])
    yield Hit(
        register.title, f"{where} register {register.details.get('doc', '')} {others}".strip(), anchor, REGISTER_RANK
    )
    for field in register.fields:
        words = (
            where,
            f"register bits {bits_text(field.lsb, field.width)}",
            field.role,
            field.doc,
            *field.enum.values(),
        )
        yield Hit(f"{register.title}.{field.name}", " ".join(filter(None, words)), anchor, REGISTER_RANK)
