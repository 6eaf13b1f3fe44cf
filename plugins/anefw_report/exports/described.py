"""A spec's registers, with their arrays rolled up again."""

from collections import defaultdict
from collections.abc import Mapping

from anefw.spec import Field, Register, array_indices, array_name
from anefw_report.exports.register_maps import Block, Dimension, Known, MapField, MapRegister


def spec_blocks(registers: Mapping[int, Register]) -> list[Block]:
    arrays: dict[str, dict[tuple[int, ...], Register]] = defaultdict(dict)
    for register in registers.values():
        arrays[array_name(register.name)][array_indices(register.name)] = register
    blocks: dict[str, list[MapRegister]] = defaultdict(list)
    for name, elements in arrays.items():
        block, _, short_name = name.partition(".")
        blocks[block].append(_array(short_name, elements))
    return [Block(name, members) for name, members in blocks.items()]


def spec_field(field: Field) -> MapField:
    facts: list[str] = [] if field.type == "unsigned" else [field.type]
    if field.role:
        facts.append(f"role {field.role}")
    if field.bias:
        facts.append(f"add {field.bias} to its value")
    doc = "; ".join(filter(None, (_one_line(field.doc), *facts)))
    return MapField(
        field.name, field.lsb, field.width, Known(field.evidence, field.source), doc, field.scale, field.enum
    )


def _array(name: str, elements: dict[tuple[int, ...], Register]) -> MapRegister:
    first, last = elements[min(elements)], max(elements)
    dimensions = []
    for axis, highest in enumerate(last):
        second = elements.get(tuple(int(other == axis) for other in range(len(last))))
        dimensions.append(Dimension(highest + 1, second.address - first.address if second else 4))
    return MapRegister(
        name,
        first.address,
        Known(first.evidence, first.source),
        _one_line(first.doc),
        [spec_field(field) for field in first.fields],
        dimensions,
        reset=first.reset,
        reset_evidence=first.reset_evidence,
    )


def _one_line(doc: str) -> str:
    return doc.strip().replace("\n", " ")
