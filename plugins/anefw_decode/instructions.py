"""Decode streams of fixed-width instructions, for a generation whose spec describes those."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import anefw
from anefw import Address, Analyzer, Context, Finding, Hex, Image
from anefw.isa import field_value


@dataclass(frozen=True, kw_only=True)
class InstructionField(Finding):
    """A field of one instruction, in a generation whose programs are fixed-width instructions."""

    view = "instruction_fields"
    subject = "instruction {instruction}"
    summary = "{field} = {value:#x}"

    instruction: int
    """The instruction's position, from 0."""
    offset: Hex
    """Its distance in bytes from the start of the stream."""
    field: str
    """The field's name."""
    role: str | None
    """What the field means, in words that hold for every generation."""
    value: Address
    """The field's own bits."""
    meaning: str | None
    """What they stand for, where that is not the same number."""


class InstructionAnalyzer(Analyzer):
    name = "instructions"
    produces = (InstructionField,)

    def accepts(self, image: Image) -> bool:
        return image.kind == "instructions"

    def analyze(self, image: "anefw.InstructionImage", context: Context) -> Iterator[Finding]:
        for number, word in enumerate(image.words):
            for field in image.instruction_set.fields:
                bits = (word & field.mask) >> field.lsb
                meaning = field_value(field, word)
                yield InstructionField(
                    instruction=number,
                    offset=number * image.instruction_set.size,
                    field=field.name,
                    role=field.role,
                    value=bits,
                    meaning=None if meaning == bits else str(meaning),
                    evidence=field.evidence,
                )


def describe_instructions(image: "anefw.InstructionImage") -> Iterator[dict[str, Any]]:
    spec = image.instruction_set
    for number, word in enumerate(image.words):
        values = {field.name: field_value(field, word) for field in spec.fields}
        fields = {name: str(value) if isinstance(value, float) else value for name, value in values.items()}
        data = word.to_bytes(spec.size, spec.byte_order).hex(" ")
        yield {"offset": number * spec.size, "bytes": data, "fields": fields, "leftover": spec.leftover(word)}


def instruction_lines(image: "anefw.InstructionImage") -> Iterator[str]:
    for entry in describe_instructions(image):
        values = entry["fields"] | ({"other": entry["leftover"]} if entry["leftover"] else {})
        shown = (
            f"{name}={value:#x}" if isinstance(value, int) and value > 9 else f"{name}={value}"
            for name, value in values.items()
        )
        yield f"{entry['offset']:06x}  {entry['bytes']}  {' '.join(shown)}"
