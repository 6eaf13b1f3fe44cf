"""Find overflow and the loss of small numbers, in a run's inputs and in what each task read and made."""

from collections.abc import Iterator, Mapping
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anefw.isa import LARGEST_WHOLE_INPUT, harmful_zeros, unpack_table
from anefw.spec import Datapath
from anefw_emulate.program.lookup import table_results
from anefw_emulate.program.machine import Hazard, Step
from anefw_emulate.program.numbers import EVERY_HALF, FRACTION_BITS, LOWEST_EXPONENT, Halves, blocks, count_infinite

_EXPONENTS = np.maximum(np.arange(32) - 15, LOWEST_EXPONENT)
_EXPONENT_SUMS = np.add.outer(_EXPONENTS, _EXPONENTS)
_IS_LOST = _EXPONENT_SUMS < -FRACTION_BITS
_HARMLESS_ERROR = 2.0**-10
"""Dropped products that change a sum by less than this share of it are lost in fp16's own rounding."""
_SHORT_SUM = 4
"""With so few taps, one dropped product may be all of an output, whatever the others are."""
_SAMPLED = 1 << 15


def cast_hazards(inputs: Mapping[str, ArrayLike]) -> Iterator[Hazard]:
    """Where the cast of an input to fp16 does more than round it. A whole number must stay as it is."""
    for name, values in inputs.items():
        array = np.asarray(values)
        if array.dtype == np.float16:
            continue
        with np.errstate(all="ignore"):
            halves = array.astype(np.float16)
        is_whole = array.dtype.kind in "iu"
        lost = np.isfinite(halves) & (halves != array) if is_whole else harmful_zeros(array, halves)
        for changed in (np.isinf(halves) & np.isfinite(array), lost):
            if count := int(np.count_nonzero(changed)):
                example = f"{array[changed][0]:g} becomes {halves[changed][0]:g}"
                yield Hazard(None, "cast", count, f"fp16 cannot hold {count} values of the input {name}: {example}")
        is_held = is_whole and (halves == array).all()
        if is_held and (count := int(np.count_nonzero(abs(halves) > LARGEST_WHOLE_INPUT))):
            message = f"{count} values of the input {name} pass {LARGEST_WHOLE_INPUT}, so fp16 may round their sums"
            yield Hazard(None, "cast", count, message)


def numeric_hazards(step: Step, datapath: Datapath) -> Iterator[Hazard]:
    task = step.operation.task
    if (count := count_infinite(step.result)) and not any(map(count_infinite, step.sources)):
        if _is_infinite_only_near_zero(step, datapath):
            message = f"{count} results are infinite, as the inverse or the logarithm of a value at or near 0"
            yield Hazard(task, "near_zero", count, message)
        else:
            yield Hazard(task, "overflow", count, f"{count} results are infinite, and no input was")
    neural = step.operation.neural
    is_fp16 = neural and neural.weights and neural.weights.dtype == step.operation.sources[0].dtype == "fp16"
    if step.constants.weights is not None and is_fp16:
        pairs = _exponent_pairs(step, step.constants.weights)
        lost = pairs * _IS_LOST
        energy = np.exp2(2.0 * _EXPONENT_SUMS)
        harmless = _HARMLESS_ERROR**2 * (pairs * energy).sum() if step.operation.taps > _SHORT_SUM else 0
        if (lost * energy).sum() > harmless:
            count = round(lost.sum() * step.result.size * step.operation.taps)
            share = lost.sum()
            message = f"about {count} products ({100 * share:.2g}%) are too small for the accumulator, and dropped"
            yield Hazard(task, "small_products", count, message)


def _is_infinite_only_near_zero(step: Step, datapath: Datapath) -> bool:
    """Whether the task's last function cannot have made its infinities of large values."""
    if planar := step.operation.planar:
        return planar.activation in ("reciprocal", "rsqrt")
    if not step.constants.table:
        return False
    results = table_results(unpack_table(step.constants.table, datapath))
    of_large = results[EVERY_HALF >= 1]
    infinities = np.unique(step.result[np.isinf(step.result)])
    return bool(np.isinf(results[EVERY_HALF == 0]).all()) and not np.isin(infinities, of_large).any()


def _exponent_pairs(step: Step, weights: Halves) -> NDArray[np.float64]:
    """The share of the products that has each pair of exponents, from a sample of each channel's inputs and weights."""
    neural = step.operation.neural
    (source,) = step.sources
    assert neural is not None
    groups, _, outputs, _, _ = step.result.shape
    sets = outputs if neural.inputs_per_output else 1
    inputs = weights.shape[1]
    by_input = weights.reshape(-1, sets, outputs * prod(neural.upsample) // sets, inputs, prod(weights.shape[2:]))
    by_input = _sample(by_input, 2).swapaxes(2, 3)
    source = _sample(_sample(source[:, :, : sets * inputs], 3), 4).swapaxes(1, 2)
    of_weights = _count_exponents(by_input, 3).reshape(-1, sets * inputs, 32) / prod(by_input.shape[3:])
    of_inputs = _count_exponents(source, 2).reshape(groups, sets * inputs, 32) / prod(source.shape[2:])
    of_weights = np.broadcast_to(of_weights, of_inputs.shape)
    return np.asarray(np.einsum("gcx,gcw->xw", of_inputs, of_weights) / (groups * sets * inputs))


def _sample(halves: Halves, axis: int) -> Halves:
    """The step is odd, so that it does not keep to one phase of a stride."""
    step = halves.size // _SAMPLED | 1
    return halves[(slice(None),) * axis + (slice(min(step, halves.shape[axis]) // 2, None, step),)]


def _count_exponents(halves: Halves, kept_axes: int) -> NDArray[np.int64]:
    """For each place along the first axes, how many values that are not zero have each exponent."""
    counts = np.zeros((*halves.shape[:kept_axes], 32), np.int64)
    for block in blocks(halves.shape):
        bits = halves[block].view(np.uint16)
        target = counts[block[:kept_axes]]
        firsts = np.arange(0, target.size, 32).reshape(*target.shape[:-1], *(1,) * (halves.ndim - kept_axes))
        target += np.bincount((firsts + (bits >> 10 & 31))[bits << 1 != 0], minlength=target.size).reshape(target.shape)
    return counts
