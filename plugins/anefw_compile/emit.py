"""From passes to tasks: the registers, and the records that write them.

`isa.lower_roles` gives the values that an operation decides, such as `input.width = 8`. The schedule's choices and the
spec's settings fill in the rest. The tasks are lifted again at the end, and refused if they compute anything else.

Beside what docs/compiler.md lists, Apple's tasks are known to differ in these ways:
- The headers of a split convolution have other flags.
- On H13 it broadcasts with a second task, and gives some matmuls a third.
- On H14 it pads the weights of a strided depthwise convolution to four lanes, with masks of 16 bits.
- On H18 and the M6 it gives a product of one row a smaller work unit, and does not detect zeros in its weights.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from anefw import FormatError, UnsupportedError, isa
from anefw.document import DocumentError, Problem
from anefw.spec import Field, Grammar, Register
from anefw_compile.target import Filler, Setting, Target, Trait

_WHOLE_WORD = "word"


class Pass(NamedTuple):
    """An operation, with the choices that change how the chip does it but not the result."""

    operation: isa.Operation
    counterparts: Mapping[str, isa.View]
    """By operand: the L2 tile that data in a slot goes through, or the place in a slot for data that stays in L2."""
    choices: Mapping[str, int]
    """By role, or by the name that the settings use."""
    dependent: bool = False
    """It fetches what an earlier task wrote."""


def emit(target: Target, passes: Sequence[Pass]) -> isa.Stream:
    named: dict[str, list[Register]] = defaultdict(list)
    for register in (*target.spec.header.values(), *target.spec.registers.values()):
        named[register.name.partition("[")[0]].append(register)
    tasks = []
    for index, step in enumerate(passes):
        values = _values(target, step, index, len(passes))
        kind = _traits(step, index, len(passes))
        draft = _Draft(target, named, values)
        for setting in target.conventions.settings:
            if setting.applies(kind):
                draft.apply(setting)
        try:
            draft.set_roles()
            tasks.append(draft.task(kind))
        except ValueError as error:
            raise UnsupportedError(f"task {index} does not fit {target.spec.generation}: {error}") from None
    if target.conventions.filler:
        tasks = list(_filled(tasks, target.spec.grammar, target.conventions.filler))
    try:  # Encoding fills in each header's size and links.
        stream = isa.decode(isa.encode(isa.Stream(target.spec, tuple(tasks))), target.spec)
    except FormatError as error:
        raise UnsupportedError(f"the tasks do not fit {target.spec.generation}: {error.cause}") from None
    isa.check_lifts(stream, [step.operation for step in passes])
    return stream


def _filled(tasks: Sequence[isa.Task], grammar: Grammar, filler: Filler) -> Iterator[isa.Task]:
    """The filler goes before the relocated records, which end a task."""
    if filler.line <= grammar.alignment:
        raise DocumentError([Problem(filler.place, f"a line must be longer than {grammar.alignment} bytes")])
    extra = _fewest_records(grammar, (filler.address,))
    start = filler.origin
    for task in tasks:
        plain = [record for record in task.layout.records if record.slot is None]
        count = sum(len(record.addresses) for record in plain)
        while isa.align(start + task.size, grammar.alignment) % filler.line == 0:
            layout = isa.Layout([*plain, *extra, *task.layout.records[len(plain) :]])
            task = task._replace(layout=layout, values=(*task.values[:count], filler.word, *task.values[count:]))
        start = isa.align(start + task.size, grammar.alignment)
        yield task


def _traits(step: Pass, index: int, count: int) -> frozenset[Trait]:
    operation, neural = step.operation, step.operation.neural
    assert operation.result is not None
    source_dma = operation.sources[0].space == "slot"
    holds: dict[Trait, object] = {
        "first": index == 0,
        "last": index == count - 1,
        "neural": neural,
        "binary": len(operation.sources) == 2,
        "source_dma": source_dma,
        "source_in_memory": source_dma or "source1" in step.counterparts,
        "result_dma": operation.result.space == "slot",
        "result_tile": operation.result.space == "slot" and step.counterparts["destination"].strides[3],
        "dependent": step.dependent,
        "kernel_dma": neural and (neural.weights or neural.table),
        "weights": neural and neural.weights,
        "table": neural and neural.table,
        "written_weights": operation.kind == "convolve" and neural and neural.weights and neural.weights.run_time,
        "whole_weights": neural and neural.weights and neural.weights.dtype != "fp16",
        "zero_points": neural and neural.weights and neural.weights.zero_points,
        "reduces_max": operation.planar and operation.planar.reduction == "max",
        "reduces_min": operation.planar and operation.planar.reduction == "min",
    }
    return frozenset(trait for trait, value in holds.items() if value)


def _values(target: Target, step: Pass, index: int, count: int) -> dict[str, Any]:
    """By role, or by the name that the settings use."""
    operation, counters = step.operation, target.conventions.counters
    roles = isa.lower_roles(
        target.spec, operation, step.counterparts, every_stride=not target.conventions.style.sparse_writes
    )
    # A bit for each block of L2 that holds something for a later task.
    views = (operation.result, *(source.kept for source in operation.sources))
    live_blocks = -(-max((view.end for view in views if view and view.space == "l2"), default=0) // counters.live_block)
    return {
        **roles,
        "task.id": index,
        "task.last": index == count - 1,
        "previous_task": index - 1,
        "tag": index % counters.tags,
        "next_tag": (index + 1) % counters.tags,
        "live_l2": (1 << live_blocks) - 1,
        **step.choices,
    }


class _Draft:
    """The words of a task that have been given a value."""

    def __init__(self, target: Target, named: dict[str, list[Register]], values: dict[str, Any]) -> None:
        self.spec, self.conventions, self.named, self.values = target.spec, target.conventions, named, values
        self.header: dict[int, int] = {}
        self.words: dict[int, int] = {}

    def apply(self, setting: Setting) -> None:
        for name, fields in setting.set.items():
            try:
                for field, text in fields.items():
                    self.set_named(name, field, self.evaluate(text))
            except ValueError as error:
                raise DocumentError([Problem(setting.place, f"{name}: {error}")]) from None

    def evaluate(self, text: str) -> Any:
        if text.startswith("$"):
            if text[1:] not in self.values:
                raise ValueError(f"this kind of task has no {text}")
            return self.values[text[1:]]
        with suppress(ValueError):
            return int(text, 0)
        return text

    def set_named(self, name: str, field_name: str, value: Any) -> None:
        """`name` is that of a register or of an array of them, or an address."""
        registers = self.named.get(name, [])
        if not registers and not name.startswith("0x"):
            raise ValueError(f"the {self.spec.generation} spec has no such register")
        if field_name == _WHOLE_WORD:
            if not isinstance(value, int) or value >> 32:
                raise ValueError(f"{value} is not a 32-bit word")
            for address in [register.address for register in registers] or [int(name, 0)]:
                (self.header if name.startswith("header.") else self.words)[address] = value
            return
        fields = [field for register in registers for field in register.fields if field.name == field_name]
        if not fields:
            raise ValueError(f"it has no field {field_name}")
        for field in fields:
            self.set(field, value)

    def set_roles(self) -> None:
        for role, value in self.values.items():
            elements = value if isinstance(value, tuple) else (value,)
            for field, element in zip(self.spec.roles.get(role, ()), elements, strict=False):
                if element is not None:
                    self.set(field, element)

    def set(self, field: Field, value: Any) -> None:
        if field.in_header:
            self.header[field.address] = isa.with_field(field, self.header.get(field.address, 0), value)
        else:
            self.words[field.address] = isa.with_field(field, self.word(field.address), value)

    def reset(self, address: int) -> int | None:
        return self.spec.registers[address].reset if address in self.spec.registers else None

    def word(self, address: int) -> int:
        return self.words.get(address, self.reset(address) or 0)

    def task(self, kind: frozenset[Trait]) -> isa.Task:
        grammar = self.spec.grammar
        relocated = {address for run in self.conventions.records if run.slot for address in run.addresses}
        records: list[isa.Record] = []
        for run in self.conventions.records:
            if not run.applies(kind):
                continue
            addresses = tuple(run.addresses)
            if run.slot:
                relocating = next(record for record in grammar.records if record.slot)
                records += isa.make_records(relocating, addresses, self.evaluate(run.slot))
                continue
            if self.conventions.style.sparse_writes:
                changed = {address for address, word in self.words.items() if word != self.reset(address)}
                addresses = tuple(sorted((changed - relocated).intersection(addresses)))
            records += _fewest_records(grammar, addresses)
        layout = isa.Layout(records)
        header = tuple(
            self.header.get(4 * word, 0) for word in range(max(grammar.header_words, max(self.header) // 4 + 1))
        )
        return isa.Task(header, layout, tuple(map(self.word, layout.addresses)))


@cache
def _fewest_records(grammar: Grammar, addresses: tuple[int, ...]) -> list[isa.Record]:
    """Of equally short ways, one that starts with a plain run of registers; failing that, with the longest record."""

    def ways() -> Iterator[list[isa.Record]]:
        for kind in grammar.records:
            first = next(isa.make_records(kind, addresses))
            yield [first, *_fewest_records(grammar, addresses[len(first.addresses) :])]

    def cost(records: list[isa.Record]) -> tuple[int, bool, int]:
        length = len(records[0].addresses)
        return len(records), length == 1 or records[0].kind.mask is not None, -length

    return min(ways(), key=cost) if addresses else []
