"""A function's instructions, with the names of what they refer to and the comments in the margin."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from anefw_symbolic.index.findings import CallRow, Xref
from anefw_symbolic.instructions import read_code
from anefw_symbolic.listing.comments import comments_by_address
from anefw_symbolic.listing.subject import Subject

_MARGIN = 40


class Line(NamedTuple):
    address: int
    word: int
    text: str
    comments: list[str]

    def __str__(self) -> str:
        margin = f"; {'; '.join(self.comments)}" if self.comments else ""
        return f"{self.address:#10x}  {self.word:08x}  {self.text:<{_MARGIN}}{margin}".rstrip()


def disassembly(subject: Subject) -> Iterator[Line]:
    comments = comments_by_address(subject)
    operands = _operands(subject)
    code = read_code(subject.image, subject.function.address, subject.function.size)
    for address, instruction in zip(subject.addresses[::4], code, strict=False):
        text = instruction.text or "(no instruction)"
        # Instructions are decoded without their address, so the last operand may be a distance.
        target = address + instruction.distance if instruction.distance else instruction.named_address(address)
        if target is not None:
            text = f"{text.rpartition('#')[0]}{target:#x}"
        yield Line(address, instruction.word, text, [*operands[address], *comments.get(address, ())])


def _operands(subject: Subject) -> dict[int, list[str]]:
    """What each instruction calls or refers to, as the views `calls` and `xrefs` have it."""
    names: dict[int, list[str]] = defaultdict(list)
    for call in subject.findings(CallRow):
        if call.address in subject.addresses and (call.callee_name or call.slot is not None):
            names[call.address].append(call.callee_name or f"virtual call of slot {call.slot}")
    for xref in subject.findings(Xref):
        if xref.address in subject.addresses:
            names[xref.address].append(_target(xref))
    return names


def _target(xref: Xref) -> str:
    if xref.text is not None:
        return json.dumps(xref.text)
    if xref.target_name is None:
        return hex(xref.target)
    return f"{xref.target_name}+{xref.target_offset:#x}" if xref.target_offset else xref.target_name
