"""Find the function or the command that someone typed. Every verb goes by these rules.

    0x1c40    _ZN6Engine5startEi    Engine::start(int)    Engine::start         a function
    0x11      CSNE_CMD_PING         ping                  dispatch:ping         a command

An exact name wins over a shortened one. What still fits several is an error that lists them.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING

from anefw.errors import UsageError
from anefw.text import parse_integer

if TYPE_CHECKING:
    from anefw.model.code import CodeImage
    from anefw.model.commands import Command
    from anefw.model.functions import Function

_MOST_LISTED = 20


class CodeNames:
    """The names of an image's symbols and notes, and of the `functions` that were found in it."""

    def __init__(self, image: CodeImage, functions: Sequence[Function] = ()) -> None:
        self._image = image
        self._functions = functions

    def address(self, name: str) -> int | None:
        """Of a function or a variable. None if nothing has the name."""
        found = self._named(name)
        if not found and (unnamed := re.fullmatch("sub_([0-9a-f]{1,16})", name)):
            return int(unnamed[1], 16)  # It may have another name by now.
        if len(found) > 1:
            choices = [f"{label} at {address:#x}" for address, label in found.items()]
            raise _ambiguous(name, choices, "give its address")
        return next(iter(found), None)

    def function(self, wanted: str) -> Function | None:
        """By its name, or by any address in it."""
        address = _number(wanted)
        if address is None:
            address = self.address(wanted)
        if address is None:
            return None
        return next((one for one in self._functions if 0 <= address - one.address < one.size), None)

    def nearest(self, name: str) -> str | None:
        """For a name that may be mistyped."""
        return next(iter(get_close_matches(name, [*self._exact, *self._shortened], n=1)), None)

    def _named(self, name: str) -> dict[int, str]:
        found = self._exact.get(name) or self._shortened.get(name, {})
        # A linker's stub has the name of the function that it jumps to.
        own = {address: label for address, label in found.items() if address not in self._image.stubs}
        return dict(sorted((own or found).items()))

    @cached_property
    def _exact(self) -> dict[str, dict[int, str]]:
        """For each name, the addresses that have it, with what to call each in a message."""
        names: dict[str, dict[int, str]] = defaultdict(dict)
        for function in self._functions:
            names[function.name][function.address] = function.name
        for symbol in self._image.symbols:
            label = symbol.demangled
            names[symbol.name][symbol.address] = label
            names[label][symbol.address] = label
        # The user's name wins, even where a symbol has it.
        given: dict[str, dict[int, str]] = defaultdict(dict)
        for address, name in self._image.notes.names.items():
            given[name][address] = name
        return names | given

    @cached_property
    def _shortened(self) -> dict[str, dict[int, str]]:
        names: dict[str, dict[int, str]] = defaultdict(dict)
        for name, found in self._exact.items():
            names[without_parameters(name)] |= found
            names[name.removeprefix("_")] |= found
        return names


def without_parameters(name: str) -> str:
    """`Engine::start` for `Engine::start(int) const`. Brackets before the last pair belong to the name."""
    end = name.rfind(")")
    if "::" in name[end:]:  # `(anonymous namespace)::state` has none.
        return name
    depth = 0
    for position in range(end, 0, -1):
        depth += {")": 1, "(": -1}.get(name[position], 0)
        if depth == 0:
            return name[:position]
    return name


def find_command(commands: Sequence[Command], wanted: str) -> Command:
    """By id, by name in either case, or by the last words of a name. `DISPATCHER:` may come first."""
    candidates, text = commands_to_search(commands, wanted)
    found = _matching(candidates, text)
    if len(found) == 1:
        return found[0]
    if not found:
        names = {command.name.lower(): command.name for command in candidates if command.name}
        hint = "".join(f"; did you mean {names[name]}?" for name in get_close_matches(text.lower(), names, n=1))
        raise UsageError(f"no command {wanted!r} is among the {len(commands)} in the view `commands`{hint}")
    if len({command.dispatcher for command in found}) == 1:
        choices = [command_label(command) for command in found]
    else:
        choices = [f"{_dispatcher_label(command, commands)}:{command_label(command)}" for command in found]
    raise _ambiguous(wanted, choices, "give one of those")


def commands_to_search(commands: Sequence[Command], wanted: str) -> tuple[list[Command], str]:
    """The commands of the dispatcher that `wanted` starts with, or else all, and the rest of `wanted`."""
    dispatcher, _, text = wanted.rpartition(":")
    address = _number(dispatcher)

    def is_meant(command: Command) -> bool:
        names = ("", command.dispatcher_name, without_parameters(command.dispatcher_name))
        return dispatcher in names or address == command.dispatcher

    return list(filter(is_meant, commands)), text


def command_label(command: Command) -> str:
    """Its name, or else its id."""
    return command.name or f"{command.id:#x}"


def _matching(commands: Sequence[Command], text: str) -> list[Command]:
    if (number := _number(text)) is not None:
        return [command for command in commands if command.id == number]
    named = [(command.name.lower(), command) for command in commands if command.name]
    text = text.lower()
    # LOAD means CMD_LOAD, though CMD_PROGRAM_LOAD ends so too.
    spellings = (text, "_".join((*_shared_words(name for name, _ in named), text)))
    for spelling in spellings:
        if found := [command for name, command in named if name == spelling]:
            return found
    return [command for name, command in named if name.endswith(f"_{text}")]


def _shared_words(names: Iterable[str]) -> list[str]:
    """Those that all names begin with."""
    columns = zip(*(name.split("_") for name in names), strict=False)
    return [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]


def _dispatcher_label(command: Command, commands: Sequence[Command]) -> str:
    name = without_parameters(command.dispatcher_name)
    namesakes = {other.dispatcher for other in commands if without_parameters(other.dispatcher_name) == name}
    return name if len(namesakes) == 1 else f"{command.dispatcher:#x}"


def _ambiguous(wanted: str, choices: Sequence[str], advice: str) -> UsageError:
    listed = ", ".join(choices[:_MOST_LISTED])
    if len(choices) > _MOST_LISTED:
        listed += f" and {len(choices) - _MOST_LISTED} more"
    return UsageError(f"{wanted!r} has {len(choices)} matches: {listed}; {advice}")


def _number(text: str) -> int | None:
    try:
        return parse_integer(text.strip())
    except ValueError:
        return None
