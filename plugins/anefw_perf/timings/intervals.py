"""95% intervals by profile likelihood: the values at which a fit of all the rest is not clearly worse."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from anefw_perf.timings.roofline import CLIFF_FORMS, OVERLAPS, Data, Model, refit
from anefw_perf.timings.search import evidence, moved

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
    low, high = (_bound(model, index, data, sign) for sign in (-1, 1))
    return Estimate(None if low is None or high is None else math.exp(model.parameters[index]), low, high)


def _bound(model: Model, index: int, data: Data, sign: int) -> float | None:
    """Each step starts from the fits of the last, and the forms of the model are free too."""
    forms = product(OVERLAPS, CLIFF_FORMS if model.cliffs else [""])
    fits = [
        model._replace(
            overlap=overlap,
            cliffs=(*(cliff._replace(form=form) for cliff in model.cliffs[:1]), *model.cliffs[1:]),
            held=model.held | {index},
        )
        for overlap, form in forms
    ]
    reached, worse = 0.0, 0.0
    for step in _STEPS:
        value = model.parameters[index] + sign * step
        starts = [(*fit.parameters[:index], value, *fit.parameters[index + 1 :]) for fit in fits]
        fits = refit([fit._replace(parameters=start) for fit, start in zip(fits, starts, strict=True)], data)
        now_worse = min(evidence(fit, model, data) for fit in fits)
        if now_worse > _CLEARLY_WORSE:
            crossing = np.interp(math.sqrt(_CLEARLY_WORSE), np.sqrt([worse, now_worse]), [reached, step])
            return math.exp(model.parameters[index] + sign * crossing)
        reached, worse = step, max(now_worse, 0)
    return None


def cliff_size(model: Model, index: int, data: Data) -> Estimate:
    plausible = [fit for fit in moved(model, index, data) if evidence(fit, model, data) < _CLEARLY_MISPLACED]
    sizes = [fit.cliffs[index].size for fit in (model, *plausible)]
    return Estimate(sizes[0], *measured_around(sizes, data))


def measured_around(sizes: Sequence[float], data: Data) -> tuple[float, float]:
    """The nearest working sets that were timed, since nothing is known between those."""
    measured = data.working_set
    return float(measured[measured < min(sizes)].max()), float(measured[measured > max(sizes)].min())
