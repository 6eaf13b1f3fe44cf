"""95% intervals by profile likelihood: the values at which a fit of all the rest is not clearly worse."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from anefw_perf.timings.roofline import Data, Model, refit
from anefw_perf.timings.search import evidence, moved, rivals

_CLEARLY_WORSE = 3.84
_CLEARLY_MISPLACED = 7.35
"""The 95% point for the place of a step, which is no chi-square (Hansen, Econometrica, 2000)."""
_STEPS = np.geomspace(0.004, 6, 18)
"""How far a logarithm is moved. What fits even at the last is not bounded by the timings."""


class Estimate(NamedTuple):
    """A bound is None where the timings set none, and so is the value then."""

    value: float | None
    low: float | None
    high: float | None

    def map(self, function: Callable[[float], float]) -> "Estimate":
        """Through a function that only rises or only falls."""
        value, low, high = (None if number is None else function(number) for number in self)
        return Estimate(value, low, high) if function(1) < function(2) else Estimate(value, high, low)


def parameter(model: Model, index: int, data: Data) -> Estimate:
    """The parameter itself, not its logarithm."""
    forms = [rival._replace(held=model.held | {index}) for rival in (model, *rivals(model, data))]
    low, high = (_bound(model, forms, index, data, sign) for sign in (-1, 1))
    return Estimate(None if low is None or high is None else math.exp(model.parameters[index]), low, high)


def _bound(model: Model, forms: list[Model], index: int, data: Data, sign: int) -> float | None:
    """The farthest that any form of the model allows. Each goes out from its own best, a step at a time."""
    fits = [form for form in forms if evidence(form, model, data) <= _CLEARLY_WORSE]
    bounds = []
    last_step = 0.0
    for step in _STEPS:
        moves = [sign * (step - last_step) * (place == index) for place in range(len(model.parameters))]
        farther = refit([fit._replace(parameters=tuple(np.add(fit.parameters, moves))) for fit in fits], data)
        for pair in zip(fits, farther, strict=True):
            worse = [max(evidence(fit, model, data), 0) for fit in pair]
            if worse[1] > _CLEARLY_WORSE:
                values = [fit.parameters[index] for fit in pair]
                bounds.append(np.interp(math.sqrt(_CLEARLY_WORSE), np.sqrt(worse), values))
        fits = [fit for fit in farther if evidence(fit, model, data) <= _CLEARLY_WORSE]
        last_step = step
        if not fits:
            return math.exp(max(bounds, key=lambda bound: sign * bound))
    return None


def cliff_size(model: Model, index: int, data: Data) -> Estimate:
    plausible = [fit for fit in moved(model, index, data) if evidence(fit, model, data) < _CLEARLY_MISPLACED]
    sizes = [fit.cliffs[index].size for fit in (model, *plausible)]
    return Estimate(sizes[0], *measured_around(sizes, data))


def measured_around(sizes: Sequence[float], data: Data) -> tuple[float, float]:
    """The nearest working sets that were timed, since nothing is known between those."""
    measured = data.working_set
    return float(measured[measured < min(sizes)].max()), float(measured[measured > max(sizes)].min())
