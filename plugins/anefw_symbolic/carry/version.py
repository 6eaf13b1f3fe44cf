"""One of the two versions, as the analyses see it before anything is rejected or merged."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from anefw import CodeImage, Command, CommandRead, Context, MmioAccess, MmioCall
from anefw.code import Note, Notes
from anefw_symbolic.diff.differ import CodeDiffer
from anefw_symbolic.diff.side import Side
from anefw_symbolic.index.findings import Xref
from anefw_symbolic.mmio.findings import MmioCandidate
from anefw_symbolic.sent.findings import SentField

REQUIRED = CodeDiffer.requires
OPTIONAL = (Xref, MmioAccess, MmioCall, MmioCandidate, Command, CommandRead, SentField)
CARRIED = "carried from"
"""How the `source` of a carried entry starts."""


def comparable(notes: Notes) -> Notes:
    """The facts that add findings. What is rejected or merged away in one version could not be found in the other."""
    kept = (
        replace(note, verdict="accept" if _accepts(note) else None, same_as=None, same_as_offset=None)
        for note in notes.facts
    )
    return Notes(tuple(kept)).facts


def _accepts(note: Note) -> bool:
    """To merge a candidate into a device is to accept it."""
    return note.verdict == "accept" or note.same_as is not None


class ImageVersion:
    def __init__(self, image: CodeImage, context: Context, *, is_new: bool = False) -> None:
        """`image` has all the notes, whichever of them `context` was found with."""
        self.image = image
        missing = dict.fromkeys((*CodeDiffer.optional, *OPTIONAL), ())
        self._context = replace(context, required={**missing, **context.required})
        side = Side.of(image, self._context)
        functions = dict(side.functions)
        for address, note in image.notes.by_address("function").items():
            if note.name and address in functions:
                # A name that was carried here is no evidence, or a second run would find more than the first.
                is_carried = is_new and (note.source or "").startswith(CARRIED)
                functions[address] = replace(functions[address], named_by=None if is_carried else "notes")
        # The other version knows a command by its own name, if by any.
        commands = [replace(one, name=None) if one.named_by == "notes" else one for one in side.commands]
        self.side = side._replace(functions=functions, commands=commands)

    @property
    def xrefs(self) -> Sequence[Xref]:
        return self._context.findings(Xref)

    @property
    def reads(self) -> Sequence[CommandRead]:
        return self._context.findings(CommandRead)

    @cached_property
    def sites(self) -> dict[int, set[tuple[str, str]]]:
        """By instruction, the devices and candidates that it reaches, each in the two spellings that notes take."""
        sites: dict[int, set[tuple[str, str]]] = {}
        for access in (*self._context.findings(MmioAccess), *self._context.findings(MmioCall)):
            if access.origin == "symbolic" and access.address is not None:
                spellings = [str(key.device) for key in access.devices]
                sites.setdefault(access.address, set()).add((spellings[0], spellings[-1]))
        for candidate in self._context.findings(MmioCandidate):
            for instruction in candidate.instructions:
                sites.setdefault(int(instruction, 16), set()).add((candidate.device, candidate.device))
        return sites
