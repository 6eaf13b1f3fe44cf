"""angr's C for one function, with the names of the views."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from anefw import UnsupportedError, angr_project
from anefw.arm64 import decode_all
from anefw_decode.code.notes import command_label, field_name, notes_by_address
from anefw_decode.code.subject import Row, Subject

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}


def decompiled(subject: Subject) -> Iterator[str]:
    fields = _of_command(subject, "command_fields")
    if subject.command:
        yield f"// {command_label(subject.command)}, id {subject.command['id']:#x}"
        yield from (f"// needs {row['condition']}" for row in _of_command(subject, "command_conditions"))
    command = subject.command or {}
    argument = next((row["handler_argument"] for row in _of_command(subject, "command_examples")), None)
    if command.get("message") and argument is None:  # The dispatcher reads the message itself.
        dispatcher = next(row for row in subject.rows("functions") if row["address"] == command["dispatcher"])
        number = re.fullmatch(r"arg(\d)", command["message"])
        yield from _own_case(
            _text(replace(subject, function=dispatcher), fields, int(number[1]) if number else None), command
        )
        if dispatcher == subject.function:
            return
    yield from _text(subject, fields, argument)


def _text(subject: Subject, fields: list[Row], argument: int | None) -> list[str]:
    """`argument` is the number of the one that is the message."""
    lines = _with_notes(subject, _decompile(subject, fields, argument))
    # In an image that starts at 0, angr declares a variable for each small number.
    declared = ((line, re.fullmatch(r"extern .*?(\w+);", line)) for line in lines)
    words = Counter(re.findall(r"\w+", "\n".join(lines)))
    return [line for line, extern in declared if not extern or words[extern[1]] > 1]


def _of_command(subject: Subject, view: str) -> list[Row]:
    command = subject.command or {}
    return [row for row in subject.rows(view) if all(row[key] == command.get(key) for key in ("dispatcher", "id"))]


def _decompile(subject: Subject, fields: list[Row], argument: int | None) -> Any:
    project, span = angr_project(subject.image), subject.addresses
    logging.getLogger("angr").setLevel(logging.CRITICAL)
    functions = {row["address"]: row for row in subject.rows("functions")}
    # angr must see the callees to know their arguments, and which of them never return.
    callees = [functions[address] for address in _callees(subject) if address in functions]
    regions = sorted({(row["address"], row["address"] + row["size"]) for row in (subject.function, *callees)})
    try:
        graph = project.analyses.CFGFast(
            regions=regions,
            function_starts=[start for start, _ in regions],
            start_at_entry=False,
            symbols=False,
            function_prologues=False,
            force_smart_scan=False,
            force_complete_scan=False,
            normalize=True,
            data_references=True,
        )
        for address, function in project.kb.functions.items():
            if name := functions[address]["name"] if address in functions else subject.image.imports.get(address):
                function.name = name.partition("(")[0]
        project.analyses.CompleteCallingConventions(recover_variables=True, cfg=graph.model)
        function = project.kb.functions[span.start]
        _declare_message(project, function, fields, argument)
        code = project.analyses.Decompiler(function, cfg=graph.model).codegen
    except Exception as error:  # angr's analyses raise errors of every kind.
        raise UnsupportedError(f"angr cannot decompile {subject.function['name']}: {error!r}") from None
    if code is None:
        raise UnsupportedError(f"angr cannot decompile {subject.function['name']}; `anefw disasm` lists it")
    return code


def _callees(subject: Subject) -> set[int]:
    code = decode_all(subject.image.read(subject.addresses.start, len(subject.addresses)) or b"")
    return {subject.addresses.start + 4 * index + one.distance for index, one in enumerate(code) if one.distance}


def _declare_message(project: Any, function: Any, fields: list[Row], argument: int | None) -> None:
    from angr import sim_type

    prototype, members, end = function.prototype, [], 0
    if argument is None or prototype is None or argument >= len(prototype.args):
        return
    for field in sorted(fields, key=lambda field: (field["offset"], field["direction"] == "out")):
        if field["offset"] >= end and field["width"] in _INTEGERS:
            members += [f"char unused_{end:x}[{field['offset'] - end}];"] if field["offset"] > end else []
            members.append(f"unsigned {_INTEGERS[field['width']]} {field_name(field)};")
            end = field["offset"] + field["width"]
    message = sim_type.parse_type(f"struct message {{ {' '.join(members)} }} *")
    kinds = [message if position == argument else kind for position, kind in enumerate(prototype.args)]
    names = ["message" if kind is message else f"arg{position}" for position, kind in enumerate(kinds)]
    function.prototype = sim_type.SimTypeFunction(kinds, prototype.returnty, arg_names=names).with_arch(project.arch)
    if hasattr(function, "prototype_source"):
        function.prototype_source = type(function.prototype_source).USER
    else:
        function.is_prototype_guessed = False


def _with_notes(subject: Subject, code: Any) -> list[str]:
    """Each note goes to the first line that came from its instruction."""
    lines, notes = code.text.splitlines(), notes_by_address(subject)
    for position, element in code.map_pos_to_addr.items():
        address = (getattr(element.obj, "tags", None) or {}).get("ins_addr", -1)
        number = code.text.count("\n", 0, position) if address in notes else 0
        own = [note for note in notes.pop(address, ()) if not note.startswith('"') or note not in lines[number]]
        lines[number] += "".join(f"  // {note}" for note in own)
    return list(lines)


def _own_case(lines: list[str], command: Row) -> list[str]:
    """Of a dispatcher, the arm for one id, if angr shows it as a case of a switch."""
    label = re.compile(rf" *case ({command['id']}|{command['id']:#x}):")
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
