"""Run tasks on bytes."""

from collections.abc import Callable, Iterator, Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from anefw import UnsupportedError, isa
from anefw_emulate.program.memory import Bytes, Memory, Region
from anefw_emulate.program.neural import run_neural
from anefw_emulate.program.numbers import ACCUMULATOR_LIMIT, FRACTION_BITS, Halves
from anefw_emulate.program.planar import run_planar

_LARGEST_TENSOR = 1 << 30
# So that a step takes about as long whatever it is spent on.
STEPS_PER_TASK = 10_000
_PRODUCTS_PER_STEP = 32


class Hazard(NamedTuple):
    """Something that happened in a run and that its user should know. docs/emulator.md lists the kinds."""

    task: int | None
    kind: str
    values: int
    message: str

    def __str__(self) -> str:
        return self.message if self.task is None else f"task {self.task}: {self.message}"


class Step(NamedTuple):
    """What one task read and made. The sources may be views of memory, which the task then writes."""

    operation: isa.Operation
    sources: list[Halves]
    constants: isa.Constants
    result: Halves

    @property
    def stored(self) -> Halves:
        """The result as it lies in memory, with groups and depth as N."""
        assert self.operation.result is not None
        stored = self.result.swapaxes(2, 4) if self.operation.result.transposed else self.result
        return stored.reshape(-1, *stored.shape[2:])


Observer = Callable[[Step], None]
Decoded = dict[int, isa.Constants]
"""By task, the constants that an earlier run of the program decoded from memory that no task can change."""


class Refusal(UnsupportedError):
    """A task does what is not modelled, or what hangs the chip."""

    def __init__(self, task: int, reason: str, hangs: bool = False) -> None:
        super().__init__(task, reason, hangs)
        self.task, self.reason, self.hangs = task, reason, hangs

    @property
    def message(self) -> str:
        return f"task {self.task}: {self.reason}"


def execute(stream: isa.Stream, slots: Mapping[int, Bytes], observe: Observer | None = None) -> list[Hazard]:
    """Run tasks on the caller's buffers, which they change in place. Raise `Refusal` for a task that cannot run."""
    regions = {slot: Region(f"slot {slot}", data, written=True) for slot, data in slots.items()}
    return run_tasks(isa.Program(stream), regions, observe)


def run_tasks(
    program: isa.Program, slots: Mapping[int, Region], observe: Observer | None = None, decoded: Decoded | None = None
) -> list[Hazard]:
    hazards: list[Hazard] = []
    for _ in stepping(program, slots, hazards, observe, decoded):
        pass
    return hazards


def stepping(
    program: isa.Program,
    slots: Mapping[int, Region],
    hazards: list[Hazard],
    observe: Observer | None = None,
    decoded: Decoded | None = None,
) -> Iterator[int]:
    """Pause after each task, with its number. The run's hazards are added to the list."""
    hazards += check(program)
    memory = Memory(slots, program.spec.l2_reach, lambda *hazard: hazards.append(Hazard(operation.task, *hazard)))
    for operation in program.operations:
        try:
            _run_task(program, operation, _constants(program, operation, memory, decoded), memory, observe)
        except UnsupportedError as error:
            raise Refusal(operation.task, error.message) from None
        yield operation.task


def check(program: isa.Program) -> list[Hazard]:
    """Refuse what can be refused without running anything, and return the assumptions that a run rests on."""
    assumptions: dict[str, Hazard] = {}
    datapath = program.spec.datapath
    is_modelled = (
        datapath.accumulator_limit == ACCUMULATOR_LIMIT and datapath.accumulator_fraction_bits == FRACTION_BITS
    )
    for operation in program.operations:
        doubts = sorted(operation.doubts, key=lambda doubt: doubt.effect != "hangs")
        if operation.reason and not any(doubt.effect == "hangs" for doubt in doubts):
            raise Refusal(operation.task, operation.reason)
        for doubt in doubts:
            if doubt.effect in ("hangs", "unknown"):
                raise Refusal(operation.task, doubt.message, doubt.effect == "hangs")
            kind = "assumed" if doubt.effect == "assumed" else "not_modelled"
            # One warning for each field, whatever its values.
            assumptions.setdefault(doubt.message.partition(" = ")[0], Hazard(operation.task, kind, 0, doubt.message))
        if operation.neural and not is_modelled:
            message = "the spec's accumulator is not modelled; that of the bundled specs stands in for it"
            assumptions.setdefault("accumulator", Hazard(operation.task, "not_modelled", 0, message))
        assert operation.input is not None and operation.output is not None
        if (size := max(prod(operation.input), prod(operation.output))) > _LARGEST_TENSOR:
            raise Refusal(operation.task, f"a tensor of {size} values is more than the emulator holds")
    return list(assumptions.values())


def count_steps(program: isa.Program) -> int:
    """The work of a run: a step for each value read or written, and one for so many multiply-adds."""
    steps = sum(prod(tensor.shape) for tensor in program.tensors) + STEPS_PER_TASK * len(program.tasks)
    for operation in program.operations:
        if operation.input and operation.output:
            steps += prod(operation.input) * len(operation.sources) + prod(operation.output)
            if operation.kind in ("convolve", "pool"):
                taps = operation.taps
                if operation.kind == "convolve":
                    steps += taps * (operation.output.channels + prod(operation.output) // _PRODUCTS_PER_STEP)
                else:
                    steps += taps * prod(operation.output)
    return steps


def _constants(
    program: isa.Program, operation: isa.Operation, memory: Memory, decoded: Decoded | None
) -> isa.Constants:
    if decoded and operation.task in decoded:
        return decoded[operation.task]
    fetched: list[memoryview] = []

    def fetch(extent: isa.Extent, what: str) -> memoryview:
        fetched.append(memory.fetch(extent, what))
        return fetched[-1]

    constants = isa.fetch_constants(program, operation, fetch)
    if decoded is not None and all(data.readonly for data in fetched):
        decoded[operation.task] = constants
    return constants


def _run_task(
    program: isa.Program, operation: isa.Operation, constants: isa.Constants, memory: Memory, observe: Observer | None
) -> None:
    assert operation.result is not None
    sources = [memory.read(view) for view in operation.sources]
    with np.errstate(under="ignore"):
        if operation.neural:
            result = run_neural(operation, sources[0], constants, program.spec.datapath)
        else:
            result = run_planar(operation, sources)
    if observe:
        observe(Step(operation, sources, constants, result))
    memory.write(operation.result, result)
