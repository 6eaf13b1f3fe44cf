"""Turn a run, and a program's constants, into findings."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from anefw import Finding, Lint, UnsupportedError, isa
from anefw_emulate.program.arrays import emulate_watched, name_order, random_inputs, tensors, with_tensors
from anefw_emulate.program.extraction import extract
from anefw_emulate.program.findings import Emulation, EmulationHazard, LookupTable, TableCurve, WeightStatistics
from anefw_emulate.program.lookup import name_table, table_results
from anefw_emulate.program.machine import STEPS_PER_TASK, Refusal, count_steps
from anefw_emulate.program.numbers import EVERY_HALF, LOWEST_EXPONENT, Halves

_STEPS_PER_TABLE = 5_000_000
_CURVE_POINTS = 129
_COUNTED_AT_ONCE = 1 << 18


def survey_run(program: isa.Program, seed: int, budget: int) -> Iterator[Finding]:
    program = with_tensors(program)
    steps = count_steps(program)
    emulation = partial(Emulation, seed=seed, steps=steps)
    if steps > budget:
        detail = f"it takes {steps} steps, and the budget is {budget}; raise it with --option emulate.budget=N"
        yield emulation(ran=False, outcome="over_budget", detail=detail)
        return
    try:
        outputs, hazards = emulate_watched(program, random_inputs(program, seed))
    except UnsupportedError as error:
        task = error.task if isinstance(error, Refusal) else None
        yield emulation(ran=False, outcome="refused", detail=error.message, task=task)
        return
    digest = hashlib.sha256()
    for tensor in sorted(tensors(program, "out"), key=name_order):
        digest.update(outputs[tensor.name].data)
    yield emulation(ran=True, outcome="ran", detail=", ".join(outputs), output_sha256=digest.hexdigest())
    for hazard in hazards:
        yield EmulationHazard(task=hazard.task, kind=hazard.kind, count=hazard.values, message=str(hazard))


def survey_constants(program: isa.Program, budget: int) -> Iterator[Finding]:
    steps = 0
    seen = set()
    counted: tuple[Halves, WeightStatistics] | None = None
    for operation, constants, problem in extract(program):
        weights, table = constants.weights, constants.table
        lint = partial(Lint, location=f"task {operation.task}", evidence="inferred")
        if problem and not operation.reason:
            yield lint(rule="constants-not-read", message=problem)
        steps += STEPS_PER_TASK + (0 if weights is None else weights.size)
        if is_new := bool(table and table not in seen):
            steps += _STEPS_PER_TABLE
            seen.add(table)
        if steps > budget:
            yield lint(rule="over-budget", message="no constants are read from here on; use --option weights.budget=N")
            return
        if weights is not None:
            if counted is None or counted[0] is not weights:
                counted = weights, _statistics(operation, weights, constants.biases is not None)
            yield replace(counted[1], task=operation.task)
        if table:
            try:
                unpacked, digest = isa.unpack_table(table, program.spec.datapath), hashlib.sha256(table).hexdigest()
                yield _table(operation, unpacked, digest)
                if is_new:
                    yield _curve(unpacked, digest)
            except UnsupportedError as error:
                yield lint(rule="constants-not-read", message=error.message)


def _table(operation: isa.Operation, table: isa.Table, digest: str) -> LookupTable:
    assert operation.neural is not None
    match = name_table(table)
    return LookupTable(
        task=operation.task,
        kind=table.kind,
        input_scale=operation.neural.scale,
        table_sha256=digest,
        **(vars(match) if match else {"function": "unknown"}),
    )


def _curve(table: isa.Table, digest: str) -> TableCurve:
    """It reaches well past the knots, so that the tails show."""
    low, high = -4.0, 4.0
    if table.kind in ("from_zero", "centred", "up_to_zero"):
        span = (len(table.knots) - 1) * 2.0**table.spacing_log2
        low, high = table.first_knot - span / 2, table.first_knot + 1.5 * span
        low = -high if table.symmetry == "odd" else low
    elif table.kind in ("sqrt", "rsqrt", "reciprocal", "log2"):
        low, high = 1 / 16, 8 + 1 / 16
    low, high = np.clip((low, high), np.finfo(np.float16).min, np.finfo(np.float16).max).tolist()
    results = table_results(table)[np.linspace(low, high, _CURVE_POINTS).astype(np.float16).view(np.uint16)]
    return TableCurve(
        table_sha256=digest,
        first_input=low,
        last_input=high,
        results=tuple(float(result) if np.isfinite(result) else None for result in results),
    )


def _statistics(operation: isa.Operation, weights: Halves, has_bias: bool) -> WeightStatistics:
    assert operation.neural is not None and operation.neural.weights is not None
    values, counts = _histogram(weights)
    finite = np.isfinite(values)
    values = values[finite].astype(float)
    counts = counts[finite]
    mean = deviation = None
    if len(values):
        mean = float(np.average(values, weights=counts))
        deviation = float(np.sqrt(np.average((values - mean) ** 2, weights=counts)))
    zeros = int(counts[values == 0].sum())
    return WeightStatistics(
        task=operation.task,
        count=weights.size,
        sparsity=zeros / weights.size,
        subnormal=int(counts[np.abs(values) < 2.0**LOWEST_EXPONENT].sum()) - zeros,
        not_finite=weights.size - int(counts.sum()),
        minimum=float(values.min()) if len(values) else None,
        maximum=float(values.max()) if len(values) else None,
        mean=mean,
        deviation=deviation,
        compressed=operation.neural.weights.sparse,
        has_bias=has_bias,
    )


def _histogram(weights: Halves) -> tuple[Halves, NDArray[np.int64]]:
    """The values that occur, and how often. Counting in pieces needs no widened copy of a large layer."""
    bits = weights.reshape(-1).view(np.uint16)
    counts = np.zeros(len(EVERY_HALF), np.int64)
    for start in range(0, len(bits), _COUNTED_AT_ONCE):
        counts += np.bincount(bits[start : start + _COUNTED_AT_ONCE], minlength=len(counts))
    occurring = np.flatnonzero(counts > 0)  # numpy searches booleans many times as fast.
    return EVERY_HALF[occurring], counts[occurring]
