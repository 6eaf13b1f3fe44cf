"""Specs of fixed-width instructions: a stream of equal words, each a set of bit fields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

from anefw.document import DocumentError, Place
from anefw.errors import FormatError
from anefw.spec.checker import Checker
from anefw.spec.model import Field
from anefw.spec.schema import FORMAT_VERSION, Entry, FieldEntry, bit_range

ADDRESS_ROLE = "memory.address"
_MAX_BYTES = 64
_MAX_FIELD_BITS = 64


class InstructionSet(NamedTuple):
    generation: str
    digest: str
    size: int
    """Bytes in each instruction."""
    byte_order: Literal["little", "big"]
    fields: tuple[Field, ...]

    def decode(self, data: bytes) -> Iterator[int]:
        """Each instruction as one number, in which the fields' bits are counted."""
        if extra := len(data) % self.size:
            raise FormatError(f"the last instruction has {extra} of its {self.size} bytes", len(data) - extra)
        return (int.from_bytes(data[at : at + self.size], self.byte_order) for at in range(0, len(data), self.size))

    def leftover(self, word: int) -> int:
        """The set bits that no field names."""
        return word & ~sum(field.mask for field in self.fields)


def _wide_range(node: Any) -> tuple[int, int]:
    return bit_range(node, 8 * _MAX_BYTES)


@dataclass(kw_only=True, eq=False, repr=False)
class _WideField(FieldEntry):
    bits: Annotated[tuple[int, int], _wide_range]


@dataclass(kw_only=True, eq=False, repr=False)
class _Instruction(Entry):
    bytes: int
    byte_order: Literal["little", "big"] = "little"
    fields: dict[str, _WideField] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False, repr=False)
class InstructionFile:
    place: Place
    generation: str
    instruction: _Instruction
    format: int = FORMAT_VERSION
    doc: str = ""
    sources: dict[str, str] = field(default_factory=dict)
    enums: dict[str, dict[int, str]] = field(default_factory=dict)


def resolve_instructions(file: InstructionFile, digest: str) -> InstructionSet:
    entry = file.instruction
    checker = Checker(file.sources, file.enums, {ADDRESS_ROLE}, file.place)
    checker.require(0 < entry.bytes <= _MAX_BYTES, entry, f"bytes must be from 1 to {_MAX_BYTES}")
    for name, wide in entry.fields.items():
        checker.require(sum(wide.bits) <= 8 * entry.bytes, wide, f"{name} is outside the instruction")
        checker.require(wide.bits[1] <= _MAX_FIELD_BITS, wide, f"{name} is wider than {_MAX_FIELD_BITS} bits")
    fields = checker.fields("instruction", entry.fields, entry)
    if checker.problems:
        raise DocumentError(checker.problems)
    return InstructionSet(file.generation.lower(), digest, entry.bytes, entry.byte_order, tuple(fields))
