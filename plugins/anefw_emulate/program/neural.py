"""The neural cores: start from the bias, combine a window of inputs, scale, round, and activate."""

from math import prod

import numpy as np

from anefw import isa
from anefw.spec import Datapath
from anefw_emulate.program.lookup import table_results
from anefw_emulate.program.numbers import (
    ACCUMULATOR_LIMIT,
    FRACTION_BITS,
    LOWEST_EXPONENT,
    OVERFLOWED,
    Halves,
    Offsets,
    Reals,
    apply,
    blocks,
    fixed_point,
    look_up,
    narrow,
    scalar,
    widen,
)
from anefw_emulate.program.windows import padded, windows

_GATHERED_AT_ONCE = 1 << 20


def run_neural(operation: isa.Operation, source: Halves, constants: isa.Constants, datapath: Datapath) -> Halves:
    neural, output = operation.neural, operation.output
    assert neural is not None and output is not None
    if neural.inputs_per_output:
        source = source[:, :, : neural.inputs_per_output * output.channels]
    covered = padded(operation, apply(_relu, source) if operation.input_relu[0] else source, neural.padding)
    biases = np.full((1, output.channels), scalar(neural.accumulator_bias))
    if constants.biases is not None:
        biases = biases + np.ldexp(widen(constants.biases), neural.bias_shift).reshape(-1, output.channels)
    scales = np.full((1, output.channels), scalar(neural.scale))
    if constants.scales is not None:
        scales = scales * widen(constants.scales).reshape(-1, output.channels)
    table = isa.unpack_table(constants.table, datapath) if constants.table else None

    def activate(halves: Halves) -> Halves:
        if table:
            return look_up(table_results(table), halves)
        return _relu(halves) if neural.activation == "relu" else halves

    if constants.weights is not None:
        result = _convolve(operation, neural, covered, constants.weights, biases, scales)
        return result if neural.activation == "none" else apply(activate, result)

    def pool(values: Halves, bias: Reals, scale: Reals) -> Halves:
        return activate(narrow(_pool(operation.function, widen(values), bias) * scale))

    inputs = _inputs(output, neural, covered)
    if inputs.shape[5:] == (1, 1, 1) and constants.biases is None and constants.scales is None:
        return apply(lambda halves: pool(halves[..., None], biases[0, 0], scales[0, 0]), inputs[..., 0, 0, 0])
    result = np.empty(output, np.float16)
    taps = prod(inputs.shape[5:])
    biases, scales = (np.broadcast_to(row[:, None, :, None, None], output) for row in (biases, scales))
    for block in blocks(output, taps):
        result[block] = pool(inputs[block].reshape(*result[block].shape, taps), biases[block], scales[block])
    return result


def _relu(halves: Halves) -> Halves:
    return narrow(widen(halves, np.float32).clip(0))


def _inputs(output: isa.Shape, neural: isa.Neural, covered: Halves) -> Halves:
    """A view of each output's inputs: the output's axes, then channels, height and width."""
    runs = covered.reshape(*output[:2], output.channels if neural.inputs_per_output else 1, -1, *covered.shape[3:])
    views = np.moveaxis(windows(neural.window, runs), 3, 5)
    return np.broadcast_to(views, (*output, *views.shape[5:]))


def _pool(function: str | None, values: Reals, bias: Reals) -> Reals:
    """Combine the last axis. Sums and products pass through the accumulator."""
    if function in ("copy", "max"):
        return np.asarray(values.max(axis=-1) + bias)
    if function == "multiply":
        exponents = np.maximum(np.frexp(values)[1] - 1, LOWEST_EXPONENT).sum(axis=-1, keepdims=True)
        values = np.where(exponents < -FRACTION_BITS, 0.0, values.prod(axis=-1, keepdims=True))
    start = np.broadcast_to(bias, values.shape[:-1])[..., None]
    sums = fixed_point(np.concatenate([start, values], axis=-1)).cumsum(axis=-1)
    overflowed = np.abs(sums) >= ACCUMULATOR_LIMIT
    first = np.take_along_axis(sums, overflowed.argmax(axis=-1, keepdims=True), axis=-1)[..., 0]
    return np.asarray(np.where(overflowed.any(axis=-1), np.copysign(OVERFLOWED, first), sums[..., -1]))


def _convolve(
    operation: isa.Operation, neural: isa.Neural, covered: Halves, weights: Halves, biases: Reals, scales: Reals
) -> Halves:
    """Say where the taps and the windows lie in the flattened input, and leave the rest to the accumulator."""
    from anefw_emulate.program.accumulator import accumulate

    assert operation.output is not None and neural.weights is not None
    groups, depth, channels, height, width = covered.shape
    window = neural.window
    plane = height * width
    (rows, columns) = operation.positions
    inputs, outputs = weights.shape[1], operation.output.channels * prod(neural.upsample)
    taps = _offsets((inputs, plane), (window.height, width), (window.width, 1))
    places = _offsets((rows, window.stride_y * width), (columns, window.stride_x))
    # A set is some output channels that read the same inputs.
    sets = operation.output.channels if neural.inputs_per_output else 1
    set_starts = _offsets((groups * depth, channels * plane), (sets, inputs * plane))
    weights = weights.reshape(-1, outputs // sets, len(taps))
    set_weights = _offsets((groups, sets if len(weights) > sets else 0), (depth, 0), (sets, 1))
    biases, scales = (
        np.broadcast_to(row.repeat(prod(neural.upsample), 1), (len(weights) // sets, outputs)).reshape(
            weights.shape[:2]
        )
        for row in (biases, scales)
    )
    add = accumulate if neural.weights.dtype == operation.sources[0].dtype == "fp16" else _add_exactly
    arguments = (set_starts, places, taps, weights, set_weights, biases, scales)
    phases = add(covered.ravel(), *arguments).reshape(groups, depth, -1, *neural.upsample, rows, columns)
    return phases.transpose(0, 1, 2, 5, 3, 6, 4).reshape(operation.output)


def _add_exactly(
    inputs: Halves,
    set_starts: Offsets,
    places: Offsets,
    taps: Offsets,
    weights: Halves,
    set_weights: Offsets,
    biases: Reals,
    scales: Reals,
) -> Halves:
    """As `accumulate`, for 8-bit numbers, whose products need no rounding."""
    result = np.empty((len(set_starts), weights.shape[1], len(places)), np.float16)
    step = max(1, _GATHERED_AT_ONCE // len(taps))
    for index, (start, own) in enumerate(zip(set_starts, set_weights, strict=True)):
        matrix = widen(weights[own])
        for first in range(0, len(places), step):
            sums = matrix @ widen(inputs[start:].take(taps[:, None] + places[first : first + step]))
            result[index, :, first : first + step] = narrow((sums + biases[own, :, None]) * scales[own, :, None])
    return result


def _offsets(*axes: tuple[int, int]) -> Offsets:
    """Every offset that some axes reach, each given as a count and a step."""
    offsets = np.zeros(1, np.int64)
    for count, step in axes:
        offsets = (offsets[:, None] + np.arange(count) * step).ravel()
    return offsets
