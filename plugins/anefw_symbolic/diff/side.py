"""One of the two images, with what is known of it."""

from collections.abc import Sequence
from typing import NamedTuple

from anefw import CodeImage, Command, CommandCondition, CommandField, Context, Function, MmioAccess, MmioCall
from anefw.spec import Spec
from anefw_symbolic.registers.merge import Register, merge
from anefw_symbolic.registers.rows import candidate_specs

Matches = dict[int, int]
"""For functions of the old image, their addresses in the new."""


class Side(NamedTuple):
    image: CodeImage
    functions: dict[int, Function]
    devices: dict[str, list[Register]]
    commands: Sequence[Command]
    specs: list[Spec]
    fields: Sequence[CommandField]
    conditions: Sequence[CommandCondition]

    @classmethod
    def of(cls, image: CodeImage, context: Context) -> "Side":
        accesses = (*context.findings(MmioAccess), *context.findings(MmioCall))
        return cls(
            image,
            {function.address: function for function in context.findings(Function)},
            # What a run happened to execute depends on its inputs.
            merge(access for access in accesses if access.origin == "symbolic"),
            context.findings(Command),
            candidate_specs(image.generation, context.specs),
            context.findings(CommandField),
            context.findings(CommandCondition),
        )
