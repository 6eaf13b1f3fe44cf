"""Programs as text that a person can read, edit and assemble again. See docs/assembly.md."""

import json
import math
import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

from anefw.isa.explanation import explain
from anefw.isa.memory import Buffer, Tensor
from anefw.isa.program import Program
from anefw.isa.registers import field_bits, field_value, with_field
from anefw.isa.stream import Task
from anefw.spec.checker import LEFTOVER
from anefw.spec.model import Field, Register, Spec
from anefw.text import printable

_BYTES_PER_LINE = 32
_NAME_COLUMN = 36


def disassemble(program: Program) -> Iterator[str]:
    """The lines of text that `assemble` turns back into the same program."""
    spec = program.spec

    @cache
    def settings(address: int, value: int) -> str:
        return _settings(spec.registers.get(address), value)

    yield f"generation {spec.generation}"
    yield from map(_tensor, sorted(program.tensors, key=lambda tensor: tensor.slot))
    yield from (
        f"scratch slot={buffer.slot} size={buffer.size:#x}" for buffer in program.buffers if buffer.data is None
    )
    for index, (task, operation) in enumerate(zip(program.tasks, program.operations, strict=True)):
        if task.gap:
            yield from _data("gap", task.gap)
        yield ""
        yield f"task  # t{index}: {printable(explain(program, operation))}"
        yield from _header(spec, task, index, is_last=index + 1 == len(program.tasks))
        values = iter(task.values)
        for record in task.layout.records:
            slot = "" if record.slot is None else f" slot={record.slot}"
            yield f"  record {record.kind.name}{slot}" + (
                f" {LEFTOVER}={record.leftover:#x}" if record.leftover else ""
            )
            yield from _writes(
                [(_name(spec, address), settings(address, next(values))) for address in record.addresses]
            )
    if program.stream.tail:
        yield from _data("gap", program.stream.tail)
    for buffer in program.buffers:
        if buffer.data is not None:
            yield from _data(f"constants slot={buffer.slot}", buffer.data)


def describe_tasks(program: Program) -> dict[str, Any]:
    """The same facts as plain values, for JSON."""
    spec = program.spec

    def word(register: Register | None, value: int) -> dict[str, Any]:
        fields = {field.name: field_value(field, value) for field in register.fields} if register else {}
        return {
            "register": register.name if register else None,
            "value": value,
            "fields": {name: v if isinstance(v, str) or math.isfinite(v) else str(v) for name, v in fields.items()},
            "leftover": value & ~register.named_bits if register else value,
        }

    def buffer_entry(buffer: Buffer) -> dict[str, Any]:
        return {"name": buffer.name, "slot": buffer.slot, "size": buffer.size}

    return {
        "generation": spec.generation,
        "tensors": [tensor._asdict() for tensor in program.tensors],
        "buffers": [buffer_entry(buffer) for buffer in program.buffers],
        "tasks": [
            {
                "task": operation.task,
                "offset": task.offset,
                "size": task.size,
                "kind": operation.kind,
                "computes": explain(program, operation),
                "header": [word(spec.header.get(4 * position), value) for position, value in enumerate(task.header)],
                "writes": [
                    {
                        "address": address,
                        "slot": task.layout.slots[address],
                        **word(spec.registers.get(address), value),
                    }
                    for address, value in task.writes
                ],
            }
            for task, operation in zip(program.tasks, program.operations, strict=True)
        ],
    }


def header_defaults(spec: Spec, index: int, is_last: bool) -> dict[tuple[str, str], int]:
    """The header fields that follow from a task's place, by register and field name."""
    return {
        (field.register, field.name): number % (1 << field.width)
        for role, number in (("task.id", index), ("task.last", int(is_last)))
        for field in spec.roles.get(role, ())
        if field.in_header
    }


def _tensor(tensor: Tensor) -> str:
    plain = re.fullmatch(r"[\w@.-]+", tensor.name)
    name = tensor.name if plain else json.dumps(tensor.name, ensure_ascii=not tensor.name.isprintable())
    shape, strides = (",".join(map(str, numbers)) for numbers in (tensor.shape, tensor.strides))
    offset = f" offset={tensor.offset:#x}" if tensor.offset else ""
    return (
        f"{tensor.direction}put {name} slot={tensor.slot}{offset} shape={shape} strides={strides} "
        f"size={tensor.size:#x} dtype={tensor.dtype}"
    )


def _header(spec: Spec, task: Task, index: int, is_last: bool) -> Iterator[str]:
    grammar = spec.grammar
    words = list(task.header)
    for computed in (grammar.task_size, grammar.next_offset, None if is_last else grammar.next_size):
        if computed:
            words[computed.word] &= ~computed.mask
    defaults = header_defaults(spec, index, is_last)
    for position, word in enumerate(words):
        register = spec.header.get(4 * position)
        if settings := _settings(register, word, defaults):
            yield _line("  ", register.name if register else f"header[{position}]", settings)


def _name(spec: Spec, address: int) -> str:
    return spec.registers[address].name if address in spec.registers else f"{address:#x}"


def _writes(writes: list[tuple[str, str]]) -> Iterator[str]:
    """One line for each write, or for a run of array elements that get the same value."""

    def run_key(numbered: tuple[int, tuple[str, str]]) -> object:
        position, (name, settings) = numbered
        array, bracket, element = name.partition("[")
        return (array, settings, int(element[:-1]) - position) if bracket else position

    for _, run in groupby(enumerate(writes), run_key):
        (_, (name, settings)), *rest = run
        if rest:
            name = f"{name[:-1]}..{rest[-1][1][0].partition('[')[2]}"
        yield _line("    ", name, settings)


def _line(indent: str, name: str, settings: str) -> str:
    return f"{indent + name:<{_NAME_COLUMN}} {settings}".rstrip()


def _settings(register: Register | None, word: int, defaults: dict[tuple[str, str], int] | None = None) -> str:
    """Fields that are zero are left out, unless zero has a name or nothing else would show."""
    settings = []
    fields = register.fields if register else ()
    for field in fields:
        bits = field_bits(field, word)
        if defaults is not None:
            shown = bits != defaults.get((field.register, field.name), 0)
        else:
            shown = bool(bits or field.bias) or 0 in field.enum or len(fields) == 1
        if shown:
            settings.append(f"{field.name}={_value(field, word)}")
    if leftover := word & ~(register.named_bits if register else 0):
        settings.append(f"{LEFTOVER}={leftover:#x}")
    return " ".join(settings)


def _value(field: Field, word: int) -> str:
    value = field_value(field, word)
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value:#x}" if value > 9 and (field.scale > 1 or field.width > 17) else str(value)
    if math.isnan(value):
        return f"{field_bits(field, word):#x}"
    for digits in range(5, 9):
        text = f"{value:.{digits}g}"
        if with_field(field, word, float(text)) == word:
            return text
    return repr(value)


def _data(title: str, data: bytes) -> Iterator[str]:
    yield ""
    yield title
    lines = (data[start : start + _BYTES_PER_LINE] for start in range(0, len(data), _BYTES_PER_LINE))
    for line, run in groupby(lines):
        repeat = sum(1 for _ in run)
        yield f"  bytes {line.hex()}" + (f" repeat={repeat}" if repeat > 1 else "")
