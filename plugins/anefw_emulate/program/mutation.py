"""Change fields of a program."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

from anefw import UnsupportedError, UsageError, isa
from anefw.spec import Field, Spec

_MANTISSA_BITS = {"fp16": 10, "fp32": 23}

Value = int | float | str


class Edit(NamedTuple):
    field: Field
    value: Value


class Mutant(NamedTuple):
    task: int
    field: str
    old: str
    new: str
    program: isa.Program


def flips(program: isa.Program, tasks: Sequence[int], patterns: Sequence[str]) -> Iterator[Mutant]:
    """Flip the lowest bit of each field that has a known value; a float is halved or doubled, and 0 becomes 1."""
    fields = [field for field in _fields(program.spec) if _matches(field, patterns or ["*"])]
    if not fields:
        raise UsageError(f"no field matches {', '.join(patterns)}; `anefw spec show` lists them")
    for task in tasks:
        for field in fields:
            if (word := _word(program.spec, program.tasks[task], field)) is not None:
                flipped = word ^ 1 << field.lsb + _MANTISSA_BITS.get(field.type, 0)
                if field.type in _MANTISSA_BITS and not word & field.mask:
                    flipped = _with_value(field, word, 1.0)
                yield _mutant(program, task, [(field, flipped)])


def settings(program: isa.Program, tasks: Sequence[int], assignments: Sequence[str]) -> Iterator[Mutant]:
    """For each task, a mutant with all of the assignments."""
    edits = [_parse(program.spec, assignment) for assignment in assignments]
    for task in tasks:
        words: dict[tuple[bool, int], int] = {}
        for field, value in edits:
            word = words.get((field.in_header, field.address), _word(program.spec, program.tasks[task], field))
            if word is None and (field.in_header or field.width < 32):
                raise UsageError(f"task {task} does not write {field.register}, so its other bits are unknown")
            words[field.in_header, field.address] = _with_value(field, word or 0, value)
        yield _mutant(program, task, [(field, words[field.in_header, field.address]) for field, _ in edits])


def _fields(spec: Spec) -> list[Field]:
    """All but those that frame the stream, which encoding fills in."""
    grammar = spec.grammar
    framing = list(filter(None, (grammar.task_size, grammar.next_offset, grammar.next_size, grammar.extra_header_word)))
    return [
        field
        for register in (*spec.header.values(), *spec.registers.values())
        for field in register.fields
        if not (field.in_header and any(4 * bits.word == field.address and bits.mask & field.mask for bits in framing))
    ]


def _name(field: Field) -> str:
    return f"{field.register}.{field.name}" if field.name else field.register


def _matches(field: Field, patterns: Sequence[str]) -> bool:
    names = [name.lower() for name in (_name(field), field.register, field.role) if name]
    return any(name == pattern.lower() or fnmatchcase(name, pattern.lower()) for name in names for pattern in patterns)


def _parse(spec: Spec, assignment: str) -> Edit:
    """`NAME=VALUE`, for a field, a role, or a whole register by name or address."""
    name, equals, text = (part.strip() for part in assignment.lower().partition("="))
    if not equals:
        raise UsageError(f"write --set FIELD=VALUE, not {assignment!r}")
    known: dict[Value, Field] = {role: fields[0] for role, fields in spec.roles.items() if len(fields) == 1}
    known |= {_name(field).lower(): field for field in _fields(spec)}
    for register in spec.registers.values():
        whole = Field(name="", register=register.name, address=register.address, lsb=0, width=32, evidence="observed")
        known |= {register.name.lower(): whole, register.address: whole}
    if (field := known.get(_number(name))) is None:
        near = get_close_matches(name, [key for key in known if isinstance(key, str)])
        raise UsageError(f"{spec.generation} has no field {name}" + (f"; is it {' or '.join(near)}?" if near else ""))
    value = _number(text)
    if field.type in _MANTISSA_BITS and text.startswith("0x"):
        return Edit(replace(field, type="unsigned"), value)
    if isinstance(value, float) and field.type not in _MANTISSA_BITS:
        raise UsageError(f"{name} takes a whole number, not {text}")
    return Edit(field, value)


def _number(text: str) -> Value:
    try:
        return int(text, 0)
    except ValueError:
        try:
            return float(text)
        except ValueError:
            return text


def _with_value(field: Field, word: int, value: Value) -> int:
    try:
        return isa.with_field(replace(field, name=_name(field)), word, value)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _word(spec: Spec, task: isa.Task, field: Field) -> int | None:
    return isa.register_value(spec, task, field.address, field.in_header)


def _mutant(program: isa.Program, position: int, words: Sequence[tuple[Field, int]]) -> Mutant:
    spec, original = program.spec, program.tasks[position]
    task = original
    for field, word in words:
        if not field.in_header and field.address not in task.layout.last_write:
            task = _with_write(spec, task, field.address)
        task = isa.set_field(task, replace(field, lsb=0, width=32, type="unsigned", scale=1), word)
    tasks = (*program.tasks[:position], task, *program.tasks[position + 1 :])
    old, new = (", ".join(_shown(field, _word(spec, t, field)) for field, _ in words) for t in (original, task))
    names = ", ".join(_name(field) for field, _ in words)
    return Mutant(position, names, old, new, replace(program, stream=program.stream._replace(tasks=tasks)))


def _with_write(spec: Spec, task: isa.Task, address: int) -> isa.Task:
    """Add a record for a register that the task left at its reset value."""
    try:
        (record,) = isa.make_records(spec.grammar.records[0], [address])
    except ValueError as error:
        raise UnsupportedError(str(error)) from None
    return task._replace(layout=isa.Layout((*task.layout.records, record)), values=(*task.values, 0))


def _shown(field: Field, word: int | None) -> str:
    if word is None:
        return "unwritten"
    value = isa.field_value(field, word)
    if isinstance(value, float):
        return f"{value:.5g}"
    return str(value) if field.name else f"{value:#x}"
