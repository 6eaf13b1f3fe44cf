"""Take the constants out of a program without running it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anefw import UnsupportedError, isa


class Extracted(NamedTuple):
    operation: isa.Operation
    constants: isa.Constants
    problem: str | None = None


def extract(program: isa.Program) -> Iterator[Extracted]:
    """Each task that has constants, or may have. Weights that are computed at run time are none."""
    variables = program.slots.keys() - {held.slot for held in program.buffers if held.data is not None}
    last_key = None
    constants = isa.Constants()
    for operation in program.operations:
        neural = operation.neural
        if operation.reason:
            yield Extracted(operation, isa.Constants(), operation.reason)
        elif neural and not (neural.weights and neural.weights.slot in variables):
            # The tiles of one layer follow each other, and then share one `Constants`.
            key = _what_is_fetched(operation)
            try:
                constants = constants if key == last_key else isa.fetch_constants(program, operation)
            except UnsupportedError as error:
                yield Extracted(operation, isa.Constants(), error.message)
                continue
            last_key = key
            if any(part is not None for part in vars(constants).values()):
                yield Extracted(operation, constants)


def _what_is_fetched(operation: isa.Operation) -> object:
    """All of an operation that its constants depend on."""
    assert operation.input is not None and operation.output is not None
    output = operation.output
    return operation.kind, operation.neural, operation.input.channels, output.groups, output.channels


def named_arrays(program: isa.Program) -> tuple[dict[str, NDArray[Any]], list[str], list[str]]:
    """The constants as `task0.w`, `task0.b`, `task0.s` and `task0.table`, why any are left out, and what is assumed."""
    arrays: dict[str, NDArray[Any]] = {}
    assumptions: dict[str, str] = {}
    problems = []
    matmuls = _matmuls(program)
    for operation, constants, problem in extract(program):
        weights, biases, table = constants.weights, constants.biases, constants.table
        if problem:
            problems.append(f"task {operation.task}: {problem}")
            continue
        for doubt in operation.doubts:
            if doubt.effect != "hangs":
                assumptions.setdefault(doubt.message, f"task {operation.task}: {doubt.message}")
        if weights is not None and operation.task in matmuls:
            weights = weights[:, :, 0, 0]
        assert operation.neural is not None
        parts: dict[str, NDArray[Any] | None] = {"w": weights, "b": biases, "s": _scales(operation.neural, constants)}
        if biases is not None and operation.neural.bias_shift:
            parts["b"] = np.ldexp(biases.astype(np.float32), operation.neural.bias_shift)
        parts["table"] = np.frombuffer(table, "<f2") if table else None
        arrays |= {f"task{operation.task}.{name}": part for name, part in parts.items() if part is not None}
    return arrays, problems, list(assumptions.values())


def quantised_forms(program: isa.Program) -> dict[str, str]:
    """How the program stores those of `named_arrays` that are quantised."""
    stored = {one.task: one.neural.weights for one in program.operations if one.neural and one.neural.weights}
    return {f"task{task}.w": weights.quantised_form for task, weights in stored.items() if weights.quantised_form}


def _scales(neural: isa.Neural, constants: isa.Constants) -> NDArray[np.float32] | None:
    """What multiplies each channel's sum, where the channels have scales or the weights are whole numbers."""
    if constants.scales is not None:
        return constants.scales.astype(np.float32) * np.float32(neural.scale)
    if constants.weights is not None and neural.weights and neural.weights.dtype != "fp16":
        return np.full(len(constants.weights), neural.scale, np.float32)
    return None


def _matmuls(program: isa.Program) -> set[int]:
    """A matmul is a 1x1 convolution of a tensor that an earlier task transposed, or that another matmul made."""
    tasks: set[int] = set()
    transposed: dict[tuple[int | None, int], bool] = {}
    for operation in program.operations:
        result, neural = operation.result, operation.neural
        if result is None or operation.reason:
            continue
        source = operation.sources[0]
        is_pointwise = neural and neural.window == isa.Window() and operation.kind == "convolve"
        if is_pointwise and operation.groups == 1 and transposed.get((source.slot, source.offset)):
            tasks.add(operation.task)
        transposed[result.slot, result.offset] = result.transposed != (operation.task in tasks)
    return tasks
