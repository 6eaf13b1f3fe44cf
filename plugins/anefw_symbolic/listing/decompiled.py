"""The C for one function, with the names of the views."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from anefw import Command, CommandCondition, CommandField, CommandPlan, Function, MmioAccess
from anefw.code import NoReturn
from anefw_symbolic.index.findings import CallRow
from anefw_symbolic.listing.comments import command_title, comments_by_address
from anefw_symbolic.listing.decompiler import Decompiled, decompile
from anefw_symbolic.listing.parameters import message_parameter, message_struct
from anefw_symbolic.listing.recovery.program import Program
from anefw_symbolic.listing.source.names import function_name, printable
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
    dead_ends = (one.address for one in subject.findings(NoReturn))
    program = Program(subject.image, subject.findings(Function), dead_ends, subject.findings(CallRow))
    comments = comments_by_address(subject)
    known = {} if argument is None else {argument: message_parameter(fields)}
    lines = [] if argument is None else message_struct(fields)
    volatile = {access.address for access in subject.findings(MmioAccess)}
    for source in decompile(program, subject.function.address, known, volatile):
        if not source.plan.is_whole:
            lines += ["", "// The entry does not lead to this code of the function. An exception may."]
        lines += [*_remarks(source), *_with_comments(source, comments)]
    return lines


def _remarks(source: Decompiled) -> Iterator[str]:
    routine = source.plan.routine
    if routine.outlined:
        names = sorted(function_name(routine.program, address) for address in routine.outlined)
        yield f"// Outlined code is shown in place: {', '.join(names)}"
    frame = source.plan.frame
    for step in frame.allocations:
        yield f"// At {step.place.site:#x} it allocates on the stack by a variable size. The C shows only a fixed local"
    if frame.has_variable_arguments:
        yield "// It takes variable arguments. The variables that it stores without setting them are those registers"
    callees = (routine.callee(call) for call, arguments in source.plan.calls.items() if not arguments.is_settled)
    names = sorted({"a pointer" if one is None else function_name(routine.program, one) for one in callees})
    if names:
        yield f"// The code leaves the number of arguments open in calls to: {', '.join(names)}"
    yield from (f"// WRONG: {difference.text}" for difference in source.differences if difference.line is None)


def _of_command(subject: Subject, command: Command, kind: type[F]) -> list[F]:
    return [one for one in subject.findings(kind) if (one.dispatcher, one.id) == (command.dispatcher, command.id)]


def _with_comments(source: Decompiled, comments: dict[int, list[str]]) -> Iterator[str]:
    """Each comment goes to the first line that came from its instruction."""
    routine = source.plan.routine
    has_strings = any('"' in line.text for line in source.lines)
    for line in source.lines:
        own = [text for address in line.sites for text in comments.pop(address, ())]
        own = [text for text in own if not (text.startswith('"') and has_strings)]
        calls = (routine.steps[call.value] for call in line.calls)
        resolved = (routine.program.resolved.get(call.place.address) for call in calls if routine.callee(call) is None)
        own += [f"calls {printable(row.callee_name)}" for row in resolved if row and row.callee_name]
        own += [f"WRONG: {difference.text}" for difference in source.differences if difference.line is line]
        yield line.text + "".join(f"  // {text}" for text in own)


def _own_case(lines: list[str], command: Command) -> list[str]:
    """Of a dispatcher, the arm for one id, if it is a case of a switch and no mere jump to shared code."""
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
    arm = [line.strip() for line in lines[starts[0] : end] if not line.endswith(":")]
    if not arm or arm[0].startswith("goto "):
        return lines
    opening = next(number for number, line in enumerate(lines) if line == "{")
    return [*lines[: opening + 1], "    ...", *lines[starts[0] : end], "    ...", "}"]
