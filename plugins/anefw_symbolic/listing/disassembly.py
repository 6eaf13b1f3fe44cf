"""A function's instructions, with notes in the margin."""

from collections.abc import Iterator
from typing import NamedTuple

from anefw import Function
from anefw_symbolic.instructions import read_code
from anefw_symbolic.listing.notes import notes_by_address
from anefw_symbolic.listing.subject import Subject

_MARGIN = 40


class Line(NamedTuple):
    address: int
    word: int
    text: str
    notes: list[str]

    def __str__(self) -> str:
        margin = f"; {'; '.join(self.notes)}" if self.notes else ""
        return f"{self.address:#10x}  {self.word:08x}  {self.text:<{_MARGIN}}{margin}".rstrip()


def disassembly(subject: Subject) -> Iterator[Line]:
    notes = notes_by_address(subject)
    names = {function.address: function.name for function in subject.findings(Function)} | dict(subject.image.imports)
    code = read_code(subject.image, subject.function.address, subject.function.size)
    for address, instruction in zip(subject.addresses[::4], code, strict=False):
        text = instruction.text or "(no instruction)"
        own = notes.get(address, [])
        # Instructions are decoded without their address, so the last operand may be a distance.
        target = address + instruction.distance if instruction.distance else instruction.named_address(address)
        if target is not None:
            text = f"{text.rpartition('#')[0]}{target:#x}"
            if target in names and instruction.mnemonic != "adrp":
                own = [names[target], *own]
        yield Line(address, instruction.word, text, own)
