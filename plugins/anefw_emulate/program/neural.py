"""The neural cores: combine a window of inputs, add the bias, scale, round, and activate."""

from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anefw import UnsupportedError, isa
from anefw_emulate.program.constants import Constants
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
    look_up,
    narrow,
    scalar,
    widen,
)


def run_neural(operation: isa.Operation, source: Halves, constants: Constants) -> Halves:
    neural, output = operation.neural, operation.output
    assert neural is not None and output is not None
    _check(operation, neural)
    padded = _padded(operation, neural, apply(_relu, source) if operation.input_relu[0] else source)
    biases = np.full((1, output.channels), scalar(neural.accumulator_bias))
    if constants.biases is not None:
        biases = biases + widen(constants.biases).reshape(-1, output.channels)

    def activate(halves: Halves) -> Halves:
        if constants.table:
            return look_up(table_results(constants.table), halves)
        return _relu(halves) if neural.activation == "relu" else halves

    if constants.weights is not None:
        result = _convolve(output, neural, padded, constants.weights, biases)
        return result if neural.activation == "none" else apply(activate, result)

    def pool(windows: Halves, bias: Reals) -> Halves:
        return activate(narrow((_pool(operation.function, widen(windows)) + bias) * scalar(neural.scale)))

    windows = _windows(output, neural, padded)
    if windows.shape[5:] == (1, 1, 1) and constants.biases is None:
        return apply(lambda halves: pool(halves[..., None], biases[0, 0]), windows[..., 0, 0, 0])
    result, taps = np.empty(output, np.float16), prod(windows.shape[5:])
    spread = np.broadcast_to(biases[:, None, :, None, None], output)
    for block in blocks(output, taps):
        result[block] = pool(windows[block].reshape(*result[block].shape, taps), spread[block])
    return result


def _check(operation: isa.Operation, neural: isa.Neural) -> None:
    source, output = operation.input, operation.output
    assert source is not None and output is not None
    inputs = neural.inputs_per_output
    if neural.activation not in ("none", "relu", "table"):
        raise UnsupportedError(f"ne.activation = {neural.activation} is not modelled")
    if inputs is not None and not 0 < inputs * output.channels <= source.channels:
        raise UnsupportedError(
            f"output.channels = {output.channels} with {inputs} inputs each does not fit input.channels ="
            f" {source.channels}"
        )
    if source.depth != output.depth:
        raise UnsupportedError(f"output.depth = {output.depth} with input.depth = {source.depth} is not modelled")
    if operation.function == "copy" and neural.window[:2] != (1, 1):
        raise UnsupportedError("ne.mode = bypass with a kernel larger than 1x1 is not modelled")
    if operation.function == "multiply" and (inputs or source.channels, *neural.window[:2]) != (2, 1, 1):
        raise UnsupportedError("ne.mode = multiply is modelled only for pairs of channels")


def _relu(halves: Halves) -> Halves:
    return narrow(widen(halves, np.float32).clip(0))


def _padded(operation: isa.Operation, neural: isa.Neural, source: Halves) -> Halves:
    """Exactly what the windows cover. The output's size implies the padding at the right and the bottom."""
    assert operation.output is not None
    window = neural.window
    height = (operation.output.height - 1) * window.stride_y + window.height
    width = (operation.output.width - 1) * window.stride_x + window.width
    if neural.inputs_per_output:
        source = source[:, :, : neural.inputs_per_output * operation.output.channels]
    inside = source[..., : max(0, height - window.pad_top), : max(0, width - window.pad_left)]
    if inside.shape[3:] == (height, width):
        return inside
    if neural.padding != "zero" and (neural.padding, operation.function) != ("lowest", "max"):
        raise UnsupportedError(f"kernel.padding_mode = {neural.padding} is not modelled for {operation.function}")
    padded = np.full((*source.shape[:3], height, width), 0 if neural.padding == "zero" else -np.inf, np.float16)
    padded[..., window.pad_top :, window.pad_left :][..., : inside.shape[3], : inside.shape[4]] = inside
    return padded


def _windows(output: isa.Shape, neural: isa.Neural, padded: Halves) -> Halves:
    """A view of each output's inputs: the output's axes, then channels, height and width."""
    window = neural.window
    runs = padded.reshape(*output[:2], output.channels if neural.inputs_per_output else 1, -1, *padded.shape[3:])
    views = sliding_window_view(runs, window[:2], axis=(4, 5))[..., :: window.stride_y, :: window.stride_x, :, :]
    views = np.moveaxis(views, 3, 5)
    return np.broadcast_to(views, (*output, *views.shape[5:]))


def _pool(function: str | None, values: Reals) -> Reals:
    """Combine the last axis. Sums and products pass through the accumulator."""
    if function in ("copy", "max"):
        return np.asarray(values.max(axis=-1))
    if function == "multiply":
        exponents = np.maximum(np.frexp(values)[1] - 1, LOWEST_EXPONENT).sum(axis=-1, keepdims=True)
        values = np.where(exponents < -FRACTION_BITS, 0.0, values.prod(axis=-1, keepdims=True))
    units = np.trunc(np.ldexp(values, FRACTION_BITS) + np.copysign(0.5, values))
    sums = np.ldexp(units.cumsum(axis=-1), -FRACTION_BITS)
    overflowed = np.abs(sums) >= ACCUMULATOR_LIMIT
    first = np.take_along_axis(sums, overflowed.argmax(axis=-1, keepdims=True), axis=-1)[..., 0]
    return np.asarray(np.where(overflowed.any(axis=-1), np.copysign(OVERFLOWED, first), sums[..., -1]))


def _convolve(output: isa.Shape, neural: isa.Neural, padded: Halves, weights: Halves, biases: Reals) -> Halves:
    """Say where the taps and the windows lie in the flattened input, and leave the rest to the accumulator."""
    from anefw_emulate.program.accumulator import accumulate

    groups, depth, channels, height, width = padded.shape
    window, plane = neural.window, height * width
    inputs = weights.shape[1]
    taps = _offsets((inputs, plane), (window.height, width), (window.width, 1))
    windows = _offsets((output.height, window.stride_y * width), (output.width, window.stride_x))
    # A set is some output channels that read the same inputs.
    sets = output.channels if neural.inputs_per_output else 1
    set_starts = _offsets((groups * depth, channels * plane), (sets, inputs * plane))
    weights = weights.reshape(-1, output.channels // sets, len(taps))
    set_weights = _offsets((groups, sets if len(weights) > sets else 0), (depth, 0), (sets, 1))
    biases = np.broadcast_to(biases, (len(weights) // sets, output.channels)).reshape(weights.shape[:2])
    result = accumulate(padded.ravel(), set_starts, windows, taps, weights, set_weights, biases, scalar(neural.scale))
    return result.reshape(output)


def _offsets(*axes: tuple[int, int]) -> Offsets:
    """Every offset that some axes reach, each given as a count and a step."""
    offsets = np.zeros(1, np.int64)
    for count, step in axes:
        offsets = (offsets[:, None] + np.arange(count) * step).ravel()
    return offsets
