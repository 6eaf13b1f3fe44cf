"""Plant each kind of hazard at every task of Apple's ResNet-50 that can take it. It needs the real samples."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import anefw
from anefw import isa

Changes = Mapping[int, Mapping[str, int | str]]
"""By task: new values, by role or by the name of a field."""
Planter = Callable[[isa.Program], Iterator[Changes]]

L2_BYTES = 0x200000
SCRATCH = 3
PREFIXES = {"source1": "source1", "source2": "source2", "result": "destination"}


def changed(program: isa.Program, changes: Changes) -> isa.Program:
    """A register that a task leaves at its reset value gets a record of its own."""
    spec, tasks = program.spec, list(program.tasks)
    registers = (*spec.header.values(), *spec.registers.values())
    named = {f"{field.register}.{field.name}": (field,) for register in registers for field in register.fields}
    for number, values in changes.items():
        for name, value in values.items():
            for field in (spec.roles.get(name) or named.get(name, ()))[:1]:
                task = tasks[number]
                if not field.in_header and field.address not in task.layout.last_write:
                    records = [*task.layout.records, *isa.make_records(spec.grammar.records[0], [field.address])]
                    reset = spec.registers[field.address].reset or 0
                    task = task._replace(layout=isa.Layout(records), values=(*task.values, reset))
                tasks[number] = isa.set_field(task, field, value)
    return replace(program, stream=program.stream._replace(tasks=tuple(tasks)))


def is_set(program: isa.Program, number: int, names: list[str]) -> bool:
    task = program.tasks[number]
    cleared = changed(program, {number: dict.fromkeys(names, 0)}).tasks[number]
    return cleared.values[: len(task.values)] != task.values


def dropped_wait(space: str, names: list[str]) -> Planter:
    def plant(program: isa.Program) -> Iterator[Changes]:
        for one in program.operations[1:]:
            if any(view.space == space for view in one.sources) and is_set(program, one.task, names):
                yield {one.task: dict.fromkeys(names, 0)}

    return plant


def base(view: isa.View) -> str:
    return "base" if view.space == "slot" else "l2_base"


def results(program: isa.Program) -> Iterator[tuple[int, isa.View, list[tuple[int, str]]]]:
    """Each result in L2 or scratch that is read just as it was written, with its readers."""
    for one in program.operations:
        readers = []
        for later in program.operations[one.task + 1 :]:
            readers += [(later.task, f"source{n}") for n, view in enumerate(later.sources, 1) if view == one.result]
            if later.result and one.result and later.result[:3] == one.result[:3]:
                break
        if readers and one.result and one.result.space != "chain":
            yield one.task, one.result, readers


def over_live_data(space: str) -> Planter:
    """As an allocator would do it: a tensor and all of its readers move onto one that a later task needs."""

    def plant(program: isa.Program) -> Iterator[Changes]:
        found = [one for one in results(program) if one[1].space == space]
        for task, view, readers in found:
            for writer, victim, needs in found:
                if writer < task < needs[-1][0]:
                    changes: dict[int, dict[str, int]] = {task: {f"destination.{base(view)}": victim.offset}}
                    for reader, operand in readers:
                        changes.setdefault(reader, {})[f"{operand}.{base(view)}"] = victim.offset
                    yield changes

    return plant


def tile_over_live_data(program: isa.Program) -> Iterator[Changes]:
    for writer, victim, needs in results(program):
        for one in program.operations[writer + 1 : needs[-1][0] + 1] if victim.space == "l2" else ():
            for operand, view in one.operands.items():
                if view.space == "slot":
                    yield {one.task: {f"{PREFIXES[operand]}.l2_base": victim.offset}}


def over_own_source(program: isa.Program) -> Iterator[Changes]:
    for one in program.operations:
        if one.result and one.result.space == one.sources[0].space == "l2":
            yield {one.task: {"destination.l2_base": (one.sources[0].offset + one.sources[0].strides[2]) % L2_BYTES}}


def short_write(program: isa.Program) -> Iterator[Changes]:
    """The writer leaves out its last row, and the reader does not."""
    for one in program.operations:
        if one.output and one.output.height > 1 and one.result and one.result.space != "chain":
            roles = ["output.height"] if one.neural or one.kind == "pool" else ["output.height", "input.height"]
            yield {one.task: dict.fromkeys(roles, one.output.height - 1)}


def stray_fetch(program: isa.Program) -> Iterator[Changes]:
    """The reader looks past all that was written to scratch."""
    for one in program.operations:
        for number, view in enumerate(one.sources, 1):
            if view.slot == SCRATCH:
                yield {one.task: {f"source{number}.base": 0x188000}}


def overfull_core(program: isa.Program) -> Iterator[Changes]:
    for one in program.operations:
        if one.neural and one.neural.weights and one.output and one.output.height >= 14:
            yield {one.task: {"weights.size": 0x10040}}


def short_stride(program: isa.Program) -> Iterator[Changes]:
    for one in program.operations:
        if one.result and one.result.space != "chain" and one.result.shape.height > 1:
            yield {one.task: {"destination.row_stride" if one.result.slot else "destination.l2_row_stride": 0}}


def long_stride(program: isa.Program) -> Iterator[Changes]:
    for one in program.operations:
        if one.result and one.result.space == "l2" and one.result.shape.height > 2:
            yield {one.task: {"destination.l2_row_stride": L2_BYTES // 2 + 16}}


def stride_past_buffer(program: isa.Program) -> Iterator[Changes]:
    for one in program.operations if program.spec.generation == "h13" else ():
        for operand, view in one.operands.items():
            if view.slot and operand != "source2":
                yield {one.task: {f"{PREFIXES[operand]}.group_stride": 1 << 30}}


def no_tile(program: isa.Program) -> Iterator[Changes]:
    return ({one.task: {"task.tile_height": 0}} for one in program.operations)


_L2_WAITS = [f"l2.source{n}_config.{bit}" for n in "12" for bit in ("dependent", "alias_ne_result", "alias_pe_result")]
_DMA_WAITS = [f"source_dma.source{n}_config.dependency_mode" for n in "12"]
_LOSSES = {"overwritten", "result_lost", "own_operands_overlap"}
KINDS: dict[str, tuple[Planter, set[str]]] = {
    "No wait for scratch": (dropped_wait("slot", _DMA_WAITS), {"fetch_without_wait"}),
    "No wait for L2": (dropped_wait("l2", _L2_WAITS), {"l2_without_wait"}),
    "A result over live scratch": (over_live_data("slot"), _LOSSES),
    "A result over live L2": (over_live_data("l2"), _LOSSES),
    "A tile over live L2": (tile_over_live_data, _LOSSES),
    "A result over its own source": (over_own_source, {"own_operands_overlap"}),
    "A fetch of what nothing wrote": (stray_fetch, {"never_written"}),
    "A row that is read and not written": (short_write, {"never_written", "overwritten"}),
    "Too many weights for a core": (overfull_core, {"core_overfull"}),
    "Rows on top of each other": (short_stride, {"result_overlaps_itself"}),
    "Rows that span more than L2": (long_stride, {"larger_than_l2"}),
    "A stride past its buffer": (stride_past_buffer, {"stride_past_buffer"}),
    "A set-up that hangs": (no_tile, {"no_tile"}),
}
"""How each is planted, and the rules that count as catching it."""
AMBIGUOUS = {"No wait for scratch", "A result over live L2", "A row that is read and not written"}
"""Planting these may give a sound program: an earlier wait covers the read, or it only computes something else."""


def is_caught(program: isa.Program, changes: Changes, rules: set[str]) -> bool:
    planted, operations = changed(program, changes), list(program.operations)
    for number in changes:  # Lifting only what has changed makes this several times faster.
        (operations[number],) = isa.lift(planted.stream._replace(tasks=(planted.tasks[number],)), number)
    vars(planted)["operations"] = tuple(operations)
    return any(lint.rule in rules for lint in anefw.verify(planted))


def resnet(shared: Path, generation: str) -> isa.Program:
    return anefw.load_program(shared / "field" / "programs" / generation / "resnet50_1x3x224x224.td")


def seconds(program: isa.Program) -> str:
    start = time.process_time()
    count = len(program.operations)
    lifted = time.process_time()
    anefw.verify(program)
    return f"{count} tasks: lifted in {lifted - start:.3f} s, verified in {time.process_time() - lifted:.3f} s"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    shared = parser.parse_args().shared
    for generation in ("h13", "h16"):
        program = resnet(shared, generation)
        anefw.verify(replace(program))
        print(generation, seconds(replace(program)))
        for times in (25, 250):
            print(generation, seconds(replace(program, stream=program.stream._replace(tasks=program.tasks * times))))
        for kind, (plant, rules) in KINDS.items():
            planted = list(plant(program))
            missed = [min(changes) for changes in planted if not is_caught(program, changes, rules)]
            print(f"{generation} {kind}: {len(planted) - len(missed)} of {len(planted)}", *missed, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
