"""The image of a stream of fixed-width instructions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from anefw.model.images import Image
from anefw.spec.instructions import ADDRESS_ROLE, InstructionSet


@dataclass(frozen=True, kw_only=True)
class InstructionImage(Image):
    kind = "instructions"

    instruction_set: InstructionSet
    words: tuple[int, ...]
    """Each instruction as one number."""

    def addresses(self) -> Iterator[int]:
        """The values of the field whose role is `memory.address`, if there is one."""
        for field in self.instruction_set.fields:
            if field.role == ADDRESS_ROLE:
                yield from (((word & field.mask) >> field.lsb) * field.scale + field.bias for word in self.words)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"instructions": len(self.words)}
