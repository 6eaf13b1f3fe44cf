"""Registers and their fields as C definitions."""

from collections.abc import Iterable, Iterator, Sequence

from anefw_report.exports.c_text import comment, define, mask, number
from anefw_report.exports.names import Names, identifier
from anefw_report.exports.register_maps import Block, Known, MapField, MapRegister


class RegisterWriter:
    def __init__(self, names: Names) -> None:
        self._names = names
        self.sources: dict[str, int] = {}
        """Those cited so far, with their numbers."""

    def blocks(self, blocks: Sequence[tuple[str, Block]]) -> list[list[str]]:
        """The text of each block, which comes with the start of its names.

        Where names clash, a register keeps its own, then a field, and only then such as `_RESET` and `_COUNT`.
        """
        registers = [(start, register) for start, block in blocks for register in block.registers]
        names = self._names.take_all(identifier(start, register.name) for start, register in registers)
        owned = [(name, register.fields) for name, (_, register) in zip(names, registers, strict=True)]
        fields = self._names.take_all(identifier(name, field.name) for name, fields in owned for field in fields)
        register_names, field_names = iter(names), iter(fields)
        return [
            [line for one in block.registers for line in self._register(next(register_names), one, block, field_names)]
            for _, block in blocks
        ]

    def instruction(self, start: str, fields: Sequence[MapField], size: int) -> Iterator[str]:
        """No mask can hold the fields of an instruction of more than 8 bytes. They are given by position."""
        names = self._names.take_all(identifier(start, field.name) for field in fields)
        for name, field in zip(names, fields, strict=True):
            if size <= 8:
                yield from self._field(name, field, mask(field.lsb, field.width))
            else:
                yield from self._field(self._names.take(f"{name}_SHIFT"), field, str(field.lsb), name)
                yield define(self._names.take(f"{name}_WIDTH"), str(field.width), indent=2)

    def cite(self, known: Known) -> str:
        source = f" [{self.sources.setdefault(known.source, len(self.sources) + 1)}]" if known.source else ""
        return f"{known.evidence or ''}{source}".strip()

    def _register(self, name: str, register: MapRegister, block: Block, field_names: Iterator[str]) -> Iterable[str]:
        yield "\n"
        yield from comment(f"{block.name}.{register.name}" + (f": {register.doc}" if register.doc else ""))
        indices = ["ijk"[axis] if axis < 3 else f"i{axis}" for axis in range(len(register.dimensions))]
        steps = [f"{number(one.stride)} * ({index})" for index, one in zip(indices, register.dimensions, strict=True)]
        address, cited = number(register.address), self.cite(register.known)
        if steps:
            yield define(f"{name}({', '.join(indices)})", f"({' + '.join([address, *steps])})", cited)
        else:
            yield define(name, address, cited)
        for index, one in zip(indices, register.dimensions, strict=True):
            if one.length:
                ending = "COUNT" if len(indices) == 1 else f"COUNT_{index.upper()}"
                yield define(self._names.take(f"{name}_{ending}"), str(one.length))
        if register.reset is not None:
            yield define(self._names.take(f"{name}_RESET"), number(register.reset), register.reset_evidence or "")
        for field in register.fields:
            yield from self._field(next(field_names), field, mask(field.lsb, field.width))

    def _field(self, name: str, field: MapField, value: str, stem: str | None = None) -> Iterator[str]:
        stem = stem or name
        if field.doc:
            yield from comment(f"{field.name}: {field.doc}", indent=2)
        yield define(name, value, self.cite(field.known), indent=2)
        if field.scale != 1:
            yield define(self._names.take(f"{stem}_SCALE"), str(field.scale), "bytes per unit", indent=4)
        meanings = self._names.take_all(identifier(stem, meaning) for meaning in field.enum.values())
        for meaning, number_meant in zip(meanings, field.enum, strict=True):
            yield define(meaning, number(number_meant), indent=4)
