"""Where dispatchers, commands and their fields are in the new version."""

from collections import Counter, defaultdict
from contextlib import suppress
from functools import cached_property

from anefw.code import NoteKey
from anefw_symbolic.carry.code_places import CodePlaces
from anefw_symbolic.carry.places import NoPlace, Placed, elected
from anefw_symbolic.carry.version import ImageVersion
from anefw_symbolic.diff.commands import paired_commands

Layout = dict[int, int]
"""The widths of a message's fields, by their offsets."""


class CommandPlaces:
    def __init__(self, old: ImageVersion, new: ImageVersion, code: CodePlaces) -> None:
        self._old, self._new, self._code = old, new, code

    def dispatcher(self, address: int) -> Placed:
        """It is a function, a table, or the function or import that messages are given to."""
        if address in self._by_commands:
            return Placed(NoteKey("dispatcher", self._by_commands[address]), "its commands")
        is_code = address in self._old.side.functions or address in self._old.image.imports
        key, basis = self._code.function(address) if is_code else self._code.data(address)
        return Placed(key._replace(kind="dispatcher"), basis)

    def command(self, key: NoteKey) -> Placed:
        if key in self._commands:
            return self._commands[key]
        assert key.address is not None
        sent = key._replace(address=self.dispatcher(key.address).key.address)
        if self._spelled(self._new, sent) in self._sent:
            return Placed(sent, "its sender and its id")
        raise NoPlace("no command is clearly its counterpart")

    def field(self, key: NoteKey) -> Placed:
        assert key.offset is not None
        command = key._replace(kind="command", offset=None)
        place = self.command(command).key
        before = self._layouts[0].get(self._spelled(self._old, command), {})
        after = self._layouts[1].get(self._spelled(self._new, place), {})
        place = place._replace(kind="command_field", offset=key.offset)
        if before == after:
            return Placed(place, "its offset, in a message that has not changed")
        if key.offset in before and list(before.values()) == list(after.values()):
            offset = dict(zip(before, after, strict=True))[key.offset]
            return Placed(place._replace(offset=offset), "the order of its message's fields")
        if key.offset in before and _up_to(before, key.offset) == _up_to(after, key.offset):
            return Placed(place, "its offset alone, in a message that has changed")
        raise NoPlace("its message has another layout now")

    @staticmethod
    def _spelled(version: ImageVersion, key: NoteKey) -> NoteKey:
        """An import has an address of its own and one for each stub. This gives the first."""
        return key._replace(address=version.image.stubs.get(key.address or -1, key.address))

    @cached_property
    def _commands(self) -> dict[NoteKey, Placed]:
        """An id alone does not show that two commands are one."""
        found = {}
        matches = self._code.matches
        for a, b in paired_commands(self._old.side, self._new.side, matches):
            if a.name and a.name == b.name:
                basis = "its name"
            elif b.handler is not None and matches.get(a.handler or -1) == b.handler:
                basis = "its handler"
            elif self._is_one_dispatcher(a.dispatcher, b.dispatcher):
                basis = "its dispatcher and its id"
            else:
                continue
            found[NoteKey("command", a.dispatcher, id=a.id)] = Placed(NoteKey("command", b.dispatcher, id=b.id), basis)
        return found

    def _is_one_dispatcher(self, old: int, new: int) -> bool:
        with suppress(NoPlace):
            return new == (self._code.matches.get(old) or self._code.data(old).key.address)
        return False

    @cached_property
    def _by_commands(self) -> dict[int | None, int | None]:
        votes: dict[int | None, Counter[int | None]] = defaultdict(Counter)
        for key, placed in self._commands.items():
            votes[key.address][placed.key.address] += 1
        return elected(votes)

    @cached_property
    def _sent(self) -> set[NoteKey]:
        keys = (NoteKey("command", field.sender_address, id=field.id) for field in self._new.side.sent)
        return {self._spelled(self._new, key) for key in keys}

    @cached_property
    def _layouts(self) -> list[dict[NoteKey, Layout]]:
        found = []
        for version in (self._old, self._new):
            fields = [(read.offset, read.width, read.dispatcher, read.id) for read in version.reads]
            fields += [(one.offset, one.width, one.sender_address or 0, one.id) for one in version.side.sent]
            layouts: dict[NoteKey, Layout] = defaultdict(dict)
            for offset, width, address, number in sorted(fields):
                layouts[self._spelled(version, NoteKey("command", address, id=number))][offset] = width
            found.append(layouts)
        return found


def _up_to(layout: Layout, last: int) -> Layout:
    return {offset: width for offset, width in layout.items() if offset <= last}
