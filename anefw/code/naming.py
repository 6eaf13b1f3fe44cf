"""The user's names, for `Finding.renamed` to put in place of those that the analysis gave."""

from __future__ import annotations

import re
from bisect import bisect_right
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
        self._asked: set[str] = set()
        self._functions = sorted(functions, key=lambda function: function.address)
        self._starts = [function.address for function in self._functions]
        self._by_name: dict[str | None, list[int]] = defaultdict(list)
        for function in self._functions:
            self._by_name[function.name].append(function.address)
        self._command_ids = {(one.dispatcher, one.name or f"{one.id:#x}"): one.id for one in commands}
        self._field_offsets = {(one.dispatcher, one.id, one.name): one.offset for one in fields}

    def of(self, key: NoteKey) -> str | None:
        if (note := self._notes.get(key)) is None:
            return None
        self._asked.add(note.about)
        return note.name

    def at(self, address: int | None) -> str | None:
        """Of the function, the import or the data that starts at an address."""
        return None if address is None else self._notes.names.get(address)

    def function(self, found: str | None, address: int | None = None) -> str | None:
        """Of the function that the analysis calls `found`. Give an address in it if there is one: names can repeat."""
        if found is None or address is None:
            namesakes = self._by_name.get(found, [])
            return self.at(namesakes[0]) if len(namesakes) == 1 else None
        position = bisect_right(self._starts, address)
        holder = self._functions[position - 1] if position else None
        if holder is None or address >= holder.address + holder.size:
            return None
        # What a command has recorded may have a name that the user has since taken back.
        return self.at(holder.address) or holder.name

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
        used = {effect.about for effect in effects} | self._asked
        unused = {note.about: note for note in self._notes if note.about not in used and _needs_finding(note)}
        return list(unused.values())


def _needs_finding(note: Note) -> bool:
    if note.verdict or note.same_as:
        return True
    # The user may know of data, of imports and of a register's bits that the analysis says nothing about.
    if note.kind in ("data", "instruction", "field") or note.import_name:
        return False
    # A device or a dispatcher may be there only to hold other entries.
    return note.kind not in ("device", "dispatcher") or bool(note.name or note.comment)
