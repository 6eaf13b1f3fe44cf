"""The user's names, for `Finding.renamed` to put in place of those that the analysis gave."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from anefw.model.notes import Note, NoteEffect, NoteKey, Notes

if TYPE_CHECKING:
    from anefw.model.commands import Command
    from anefw.model.functions import Function
    from anefw.model.messages import CommandField

# A variable of a condition, or the value in a global such as `*0x4000`.
_VARIABLE = re.compile(r"(?<![\w>])[A-Za-z_]\w*|\*0x[0-9a-f]+")


class UserNames:
    """Each method gives the user's name for something, or None if there is none.

    It remembers which entries were asked for. The others are about nothing that was found.
    """

    def __init__(
        self,
        notes: Notes,
        functions: Iterable[Function] = (),
        commands: Iterable[Command] = (),
        fields: Iterable[CommandField] = (),
    ) -> None:
        """The findings are those of the image, with the names that the analysis gave."""
        self._notes = notes
        self._asked: set[NoteKey] = set()
        self._functions: dict[str | None, list[Function]] = defaultdict(list)
        for function in functions:
            self._functions[function.name].append(function)
        self._command_ids = {(one.dispatcher, one.name or f"{one.id:#x}"): one.id for one in commands}
        self._field_offsets = {(one.dispatcher, one.id, one.name): one.offset for one in fields}

    def of(self, key: NoteKey) -> str | None:
        if (note := self._notes.get(key)) is None:
            return None
        self._asked.add(note.key)
        return note.name

    def at(self, address: int | None) -> str | None:
        """Of the function, the import or the data that starts at an address."""
        return None if address is None else self._notes.names.get(address)

    def function(self, found: str | None, address: int | None = None) -> str | None:
        """Of the function that the analysis calls `found`. An address in it tells namesakes apart."""
        return self.at(self.start_of(found, address))

    def start_of(self, found: str | None, address: int | None = None) -> int | None:
        """Where that function starts."""
        namesakes = self._functions.get(found, [])
        if len(namesakes) > 1 and address is not None:
            namesakes = [one for one in namesakes if 0 <= address - one.address < one.size]
        return namesakes[0].address if len(namesakes) == 1 else None

    def command(self, dispatcher: int | None, number: int) -> str | None:
        self.of(NoteKey("dispatcher", dispatcher))
        return self.of(NoteKey("command", dispatcher, id=number))

    def command_called(self, dispatcher: int, label: str) -> str | None:
        """Of the command that has this name, or this id in hex."""
        number = self._command_ids.get((dispatcher, label))
        return None if number is None else self.command(dispatcher, number)

    def command_field(self, dispatcher: int | None, number: int, offset: int) -> str | None:
        return self.of(NoteKey("command_field", dispatcher, id=number, offset=offset))

    def condition(self, dispatcher: int, number: int, text: str) -> str:
        """A command's condition, with the user's names for its fields and for globals."""

        def renamed(match: re.Match[str]) -> str:
            word = match[0]
            if word.startswith("*"):
                return self.at(int(word[1:], 16)) or word
            unnamed = re.fullmatch("field_([0-9a-f]+)", word)
            offset = int(unnamed[1], 16) if unnamed else self._field_offsets.get((dispatcher, number, word))
            return word if offset is None else self.command_field(dispatcher, number, offset) or word

        return _VARIABLE.sub(renamed, text)

    def unused(self, effects: Iterable[NoteEffect]) -> list[Note]:
        """The entries that no finding asked for, and that had none of these effects."""
        effective = {effect.about for effect in effects}
        used = {note.key for note in self._notes if note.key in self._asked or str(note.key) in effective}
        # A device or a dispatcher may be there only to hold other entries.
        used |= {holder for key in used for holder in _holders(key)}
        return [note for note in self._notes if note.key not in used and _needs_finding(note)]


def _holders(key: NoteKey) -> list[NoteKey]:
    if key.kind == "register":
        return [NoteKey("device", device=key.device)]
    if key.kind in ("command", "command_field"):
        return [NoteKey("dispatcher", key.address)]
    return []


def _needs_finding(note: Note) -> bool:
    """Data and comments need only an address, and the user may know bits of a register that the code leaves alone."""
    if note.kind == "instruction":
        return note.verdict is not None
    return note.kind not in ("data", "field")
