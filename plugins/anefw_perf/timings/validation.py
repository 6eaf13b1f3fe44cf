"""How well the fit predicts a timing that it has not seen, beside a plain linear fit.

Each timing, of 60 at most, is left out in turn, and the whole search is repeated.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anefw_perf.timings.roofline import Array, Data
from anefw_perf.timings.search import choose, evidence, rivals

_MOST_LEFT_OUT = 60


class Errors(NamedTuple):
    """Median relative errors."""

    roofline: float
    linear: float


def leave_one_out(data: Data) -> Errors:
    """The whole search is made again each time."""
    count = len(data.seconds)

    def median_error(predict: Callable[[Data, Data], Array]) -> float:
        errors = []
        for index in np.unique(np.linspace(0, count - 1, _MOST_LEFT_OUT).round()):
            left_out = np.arange(count) == index
            seen, unseen = (Data(*(column[rows] for column in data)) for rows in (~left_out, left_out))
            errors.append(abs(predict(seen, unseen)[0] / unseen.seconds[0] - 1))
        return float(np.median(errors))

    return Errors(median_error(_roofline), median_error(_linear))


def _roofline(seen: Data, unseen: Data) -> Array:
    """Forms that fit nearly as well as the best one count by their likelihood, as they do in the intervals."""
    model = choose(seen)
    forms = rivals(model, seen) or [model]
    against = np.array([evidence(form, model, seen) for form in forms])
    logarithms = [np.log(form.predict(unseen)) for form in forms]
    return np.asarray(np.exp(np.average(logarithms, 0, np.exp((against.min() - against) / 2))))


def _linear(seen: Data, unseen: Data) -> Array:
    """Least relative squares, on a constant, flops, the tensors' bytes and the weights' bytes."""

    def terms(data: Data) -> Array:
        return np.stack([np.ones_like(data.flops), data.flops, data.bytes - data.weight_bytes, data.weight_bytes], 1)

    relative = terms(seen) / seen.seconds[:, None]
    scale = np.maximum(relative.max(0), 1)
    return np.asarray(terms(unseen) / scale @ np.linalg.lstsq(relative / scale, np.ones(len(relative)))[0])
