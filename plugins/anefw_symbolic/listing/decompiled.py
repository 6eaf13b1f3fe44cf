"""angr's C for one function, with the names of the views."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from anefw import Command, CommandCondition, CommandField, CommandPlan, Function
from anefw_symbolic.listing.decompiler import decompile
from anefw_symbolic.listing.exclusives import plain_words
from anefw_symbolic.listing.notes import command_title, notes_by_address
from anefw_symbolic.listing.subject import Subject

F = TypeVar("F", CommandCondition, CommandField, CommandPlan)


def decompiled(subject: Subject) -> Iterator[str]:
    command = subject.command
    if command is None:
        yield from _text(subject, (), None)
        return
    yield f"// {command_title(command.name, command.id)}, id {command.id:#x}"
    yield from (f"// needs {one.condition}" for one in _of_command(subject, command, CommandCondition))
    fields = _of_command(subject, command, CommandField)
    argument = next((plan.handler_argument for plan in _of_command(subject, command, CommandPlan)), None)
    if command.message_path and argument is None:  # The dispatcher reads the message itself.
        dispatcher = next(one for one in subject.findings(Function) if one.address == command.dispatcher)
        given_in = None if command.message_path.offset else command.message_path.pointer.argument
        yield from _own_case(_text(replace(subject, function=dispatcher), fields, given_in), command)
        if dispatcher == subject.function:
            return
    yield from _text(subject, fields, argument)


def _text(subject: Subject, fields: Sequence[CommandField], argument: int | None) -> list[str]:
    """`argument` is the number of the one that is the message."""
    lines = _with_notes(subject, decompile(subject, fields, argument))
    if plain_words(subject.image, subject.function):
        lines.insert(0, "// Its exclusive loads and stores are shown as plain ones that succeed.")
    # In an image that starts at 0, angr declares a variable for each small number.
    declared = ((line, re.fullmatch(r"extern .*?(\w+);", line)) for line in lines)
    words = Counter(re.findall(r"\w+", "\n".join(lines)))
    return [line for line, extern in declared if not extern or words[extern[1]] > 1]


def _of_command(subject: Subject, command: Command, kind: type[F]) -> list[F]:
    return [one for one in subject.findings(kind) if (one.dispatcher, one.id) == (command.dispatcher, command.id)]


def _with_notes(subject: Subject, code: Any) -> list[str]:
    """Each note goes to the first line that came from its instruction."""
    lines, notes = code.text.splitlines(), notes_by_address(subject)
    for position, element in code.map_pos_to_addr.items():
        address = (getattr(element.obj, "tags", None) or {}).get("ins_addr", -1)
        number = code.text.count("\n", 0, position) if address in notes else 0
        own = [note for note in notes.pop(address, ()) if not note.startswith('"') or note not in lines[number]]
        lines[number] += "".join(f"  // {note}" for note in own)
    return list(lines)


def _own_case(lines: list[str], command: Command) -> list[str]:
    """Of a dispatcher, the arm for one id, if angr shows it as a case of a switch."""
    label = re.compile(rf" *case ({command.id}|{command.id:#x}):")
    starts = [number for number, line in enumerate(lines) if label.match(line)]
    if len(starts) != 1:
        return lines
    indent = len(lines[starts[0]]) - len(lines[starts[0]].lstrip())
    rest = (
        number
        for number in range(starts[0] + 1, len(lines))
        if re.match(rf" {{0,{indent}}}(case |default|}})", lines[number])
    )
    end = next((number for number in rest if not lines[number - 1].endswith(":")), len(lines))
    opening = next(number for number, line in enumerate(lines) if line == "{")
    return [*lines[: opening + 1], "    ...", *lines[starts[0] : end], "    ...", "}"]
