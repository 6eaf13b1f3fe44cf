"""Find overflow and the loss of small numbers, in a run's inputs and in what each task read and made."""

from collections.abc import Iterator, Mapping
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anefw_emulate.program.machine import Hazard, Step
from anefw_emulate.program.numbers import FRACTION_BITS, LOWEST_EXPONENT, Halves, blocks, count_infinite

_EXPONENTS = np.maximum(np.arange(32) - 15, LOWEST_EXPONENT)
_IS_LOST = np.add.outer(_EXPONENTS, _EXPONENTS) < -FRACTION_BITS
# Among normally distributed values, a few in a hundred million are small enough to become 0, and do no harm.
_HARMLESS_SHARE_OF_ZEROS = 1e-3


def cast_hazards(inputs: Mapping[str, ArrayLike]) -> Iterator[Hazard]:
    """Where the cast of an input to fp16 does more than round it."""
    for name, values in inputs.items():
        array = np.asarray(values)
        if array.dtype == np.float16:
            continue
        with np.errstate(all="ignore"):
            halves = array.astype(np.float16)
        for changed, harmless in (
            (np.isinf(halves) & np.isfinite(array), 0),
            ((halves == 0) & (array != 0), _HARMLESS_SHARE_OF_ZEROS * array.size),
        ):
            if (count := int(np.count_nonzero(changed))) > harmless:
                example = f"{array[changed][0]:g} becomes {halves[changed][0]:g}"
                yield Hazard(None, "cast", count, f"fp16 cannot hold {count} values of the input {name}: {example}")


def numeric_hazards(step: Step) -> Iterator[Hazard]:
    task = step.operation.task
    if (count := count_infinite(step.result)) and not any(map(count_infinite, step.sources)):
        yield Hazard(task, "overflow", count, f"{count} results are infinite, and no input was")
    if step.constants.weights is not None:
        share, products = _lost_share(step, step.constants.weights)
        if count := round(share * products):
            message = f"about {count} products ({100 * share:.2g}%) are too small for the accumulator, and dropped"
            yield Hazard(task, "small_products", count, message)


def _lost_share(step: Step, weights: Halves) -> tuple[float, int]:
    """Pair each input channel's exponents with those of its weights. That is exact for a 1x1 kernel of stride 1."""
    neural, (source,) = step.operation.neural, step.sources
    assert neural is not None
    groups, _, outputs, _, _ = step.result.shape
    sets, inputs = outputs if neural.inputs_per_output else 1, weights.shape[1]
    source = source[:, :, : sets * inputs]
    by_input = weights.reshape(-1, sets, outputs // sets, inputs, prod(weights.shape[2:])).swapaxes(2, 3)
    of_weights = _count_exponents(by_input, 3).reshape(-1, sets * inputs, 32)
    of_inputs = _count_exponents(source.swapaxes(1, 2), 2).reshape(groups, sets * inputs, 32)
    lost = float((of_inputs.astype(float) @ _IS_LOST * of_weights).sum())
    taps = prod(weights.shape[1:])
    return lost / (source.size * (outputs // sets) * (taps // inputs)), step.result.size * taps


def _count_exponents(halves: Halves, kept_axes: int) -> NDArray[np.int64]:
    """For each place along the first axes, how many values that are not zero have each exponent."""
    counts = np.zeros((*halves.shape[:kept_axes], 32), np.int64)
    for block in blocks(halves.shape):
        bits, target = halves[block].view(np.uint16), counts[block[:kept_axes]]
        firsts = np.arange(0, target.size, 32).reshape(*target.shape[:-1], *(1,) * (halves.ndim - kept_axes))
        target += np.bincount((firsts + (bits >> 10 & 31))[bits << 1 != 0], minlength=target.size).reshape(target.shape)
    return counts
