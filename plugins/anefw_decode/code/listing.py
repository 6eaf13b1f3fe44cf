"""A function's instructions, with notes in the margin."""

from collections.abc import Iterator
from typing import NamedTuple

from anefw.arm64 import decode_all
from anefw_decode.code.notes import notes_by_address
from anefw_decode.code.subject import Subject

_MARGIN = 40


class Line(NamedTuple):
    address: int
    word: int
    text: str
    notes: list[str]

    def __str__(self) -> str:
        margin = f"; {'; '.join(self.notes)}" if self.notes else ""
        return f"{self.address:#10x}  {self.word:08x}  {self.text:<{_MARGIN}}{margin}".rstrip()


def listing(subject: Subject) -> Iterator[Line]:
    notes, start = notes_by_address(subject), subject.addresses.start
    names = {row["address"]: row["name"] for row in subject.rows("functions")} | dict(subject.image.imports)
    for index, instruction in enumerate(decode_all(subject.image.read(start, len(subject.addresses)) or b"")):
        address = start + 4 * index
        text, own = instruction.text or "(no instruction)", notes.get(address, [])
        # Instructions are decoded without their address, so the last operand may be a distance.
        if (
            target := address + instruction.distance if instruction.distance else instruction.named_address(address)
        ) is not None:
            text = f"{text.rpartition('#')[0]}{target:#x}"
            own = [names[target], *own] if target in names and instruction.mnemonic != "adrp" else own
        yield Line(address, instruction.word, text, own)
