"""One of the two images, with what is known of it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from anefw import CodeImage, Command, CommandCondition, CommandField, Context, Function, MmioAccess, MmioCall, MmioPoll
from anefw.spec import Spec
from anefw_symbolic.deep import dead_ends_of
from anefw_symbolic.index.findings import Xref
from anefw_symbolic.registers.merge import Register, merge
from anefw_symbolic.registers.rows import candidate_specs
from anefw_symbolic.sent.findings import SentField

Matches = dict[int, int]
"""For functions of the old image, their addresses in the new."""


def kind_of_change(old: object, new: object) -> str:
    """The word for a difference, from what each image has. An image that has nothing gives None or an empty value."""
    if old and new:
        return "changed"
    return "removed" if old else "added"


class Side(NamedTuple):
    image: CodeImage
    functions: dict[int, Function]
    devices: dict[str, list[Register]]
    commands: Sequence[Command]
    specs: list[Spec]
    fields: Sequence[CommandField]
    conditions: Sequence[CommandCondition]
    polls: Sequence[MmioPoll]
    sent: Sequence[SentField]
    dead_ends: frozenset[int]
    referenced: Sequence[int]
    """The addresses that code or data refers to, in order."""
    targets: Mapping[int, list[int]]
    """By the address of an instruction, those that it refers to."""

    @classmethod
    def of(cls, image: CodeImage, context: Context) -> "Side":
        accesses = (*context.findings(MmioAccess), *context.findings(MmioCall))
        targets = defaultdict(list)
        for xref in context.findings(Xref):
            targets[xref.address].append(xref.target)
        return cls(
            image,
            {function.address: function for function in context.findings(Function)},
            # What a run happened to execute depends on its inputs.
            merge(access for access in accesses if access.origin == "symbolic"),
            context.findings(Command),
            candidate_specs(image.generation, context.specs),
            context.findings(CommandField),
            context.findings(CommandCondition),
            [poll for poll in context.findings(MmioPoll) if poll.origin == "symbolic"],
            context.findings(SentField),
            dead_ends_of(context),
            sorted({xref.target for xref in context.findings(Xref)}),
            dict(targets),
        )

    def name_at(self, address: int) -> str:
        """Of a function or an import."""
        address = self.image.stubs.get(address, address)
        if address in self.functions and address not in self.image.imports:
            return self.functions[address].name
        return self.image.notes.names.get(address) or self.image.imports.get(address) or hex(address)
