"""The model, and its fit: time = launch + overlap(flops / peak, bytes / bandwidth), slower past each cliff.

Searches and intervals need hundreds of small fits, so every array here holds a batch of them.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from anefw_perf.timings.table import Timing

Array = NDArray[np.float64]

OVERLAPS = {"none": 1.0, "partial": 2.0, "full": 32.0}
"""How far computing hides moving, as the p of a p-norm: 1 adds their times, and a large one takes the longer."""

CLIFF_FORMS = ("everything", "memory", "spill")
"""What slows down: all the work, all the traffic, or only the share of traffic that does not fit."""

LAUNCH, PER_FLOP, PER_BYTE, WEIGHT_FACTOR, FIRST_CLIFF = range(5)
"""Places in a model's parameters, which are logarithms. From `WEIGHT_FACTOR` on, they multiply a time."""

_TAILS = 4.0
"""Errors in log time follow Student's t with this many degrees of freedom, so a stray timing counts for little."""
_LEAST_SCATTER = 0.004
_ROUNDS = 40
_BATCH_CELLS = 200_000


class Data(NamedTuple):
    flops: Array
    bytes: Array
    working_set: Array
    weight_bytes: Array
    seconds: Array

    @classmethod
    def of(cls, timings: Sequence[Timing]) -> Self:
        return cls(*np.array([(*timing.work, timing.seconds) for timing in timings], float).T)


class Cliff(NamedTuple):
    size: float
    form: str


class Model(NamedTuple):
    parameters: tuple[float, ...]
    overlap: str
    cliffs: tuple[Cliff, ...] = ()
    held: frozenset[int] = frozenset({WEIGHT_FACTOR})
    """The parameters that a fit leaves as they are."""
    deviance: float = np.inf
    """Minus twice the log likelihood."""
    scatter: float = 0.0

    @property
    def freedom(self) -> int:
        return len(self.parameters) - len(self.held) + len(self.cliffs)

    def predict(self, data: Data) -> Array:
        return np.asarray(np.exp(_Batch([self], data).evaluate(np.array([self.parameters]))[0][0]))

    def shares(self, data: Data) -> Array:
        """For launch, compute and memory, the share of each time that it is to blame for."""
        return np.asarray(_Batch([self], data).evaluate(np.array([self.parameters]))[1][0, :WEIGHT_FACTOR])


class _Batch:
    """Models with the same number of cliffs. Arrays are [model, timing], or [model, parameter, timing]."""

    def __init__(self, models: Sequence[Model], data: Data) -> None:
        self._data = data
        self._norm = np.array([[OVERLAPS[model.overlap]] for model in models])
        sizes = np.array([[cliff.size for cliff in model.cliffs] for model in models])[..., None]
        forms = np.array([[cliff.form for cliff in model.cliffs] for model in models], str)[..., None]
        excess = 1 - sizes / np.maximum(data.working_set, sizes)
        self._slowed = np.where(forms == "spill", excess, excess > 0)
        self._slows_compute = forms == "everything"

    def evaluate(self, parameters: Array) -> tuple[Array, Array]:
        """The logarithms of the times, and their derivatives by each parameter."""
        data, values = self._data, np.exp(parameters)[..., None]
        factors = 1 + (values[:, FIRST_CLIFF:] - 1) * self._slowed
        weights = data.weight_bytes * values[:, WEIGHT_FACTOR]
        traffic = data.bytes - data.weight_bytes + weights + 1e-9
        compute = data.flops * values[:, PER_FLOP] * np.where(self._slows_compute, factors, 1).prod(1)
        memory = traffic * values[:, PER_BYTE] * factors.prod(1)
        longer = np.maximum(compute, memory)
        of_compute, of_memory = (compute / longer) ** self._norm, (memory / longer) ** self._norm
        work = longer * (of_compute + of_memory) ** (1 / self._norm)
        time = values[:, LAUNCH] + work
        by_compute, by_memory = (part / (of_compute + of_memory) * work / time for part in (of_compute, of_memory))
        slowed_share = by_memory[:, None] + self._slows_compute * by_compute[:, None]
        by_cliffs = slowed_share * values[:, FIRST_CLIFF:] * self._slowed / factors
        by_rest = np.stack([1 - work / time, by_compute, by_memory, by_memory * weights / traffic], 1)
        return np.log(time), np.concatenate([by_rest, by_cliffs], 1)


def refit(models: Sequence[Model], data: Data) -> list[Model]:
    """Each model's most likely parameters, starting from its own."""
    step = max(1, _BATCH_CELLS // len(data.seconds))
    return [fitted for start in range(0, len(models), step) for fitted in _refit(models[start : start + step], data)]


def _refit(models: Sequence[Model], data: Data) -> list[Model]:
    """Levenberg-Marquardt, with the timings weighted anew in each round."""
    batch = _Batch(models, data)
    measured = np.log(data.seconds)
    parameters = np.array([model.parameters for model in models])
    free = np.array([[index not in model.held for index in range(parameters.shape[1])] for model in models])
    predicted, slopes = batch.evaluate(parameters)
    variance = np.maximum(np.median((predicted - measured) ** 2, 1, keepdims=True), _LEAST_SCATTER**2)
    damping, deviance = np.full(len(models), 0.01), np.full(len(models), np.inf)

    def deviance_of(predicted: Array) -> Array:
        misfit = (_TAILS + 1) * np.log1p((predicted - measured) ** 2 / (_TAILS * variance))
        return np.asarray((misfit + np.log(variance)).sum(1))

    for _ in range(_ROUNDS):
        errors = predicted - measured
        trust = (_TAILS + 1) / (_TAILS + errors**2 / variance)
        variance = (trust * errors**2).sum(1, keepdims=True) / trust.sum(1, keepdims=True)
        variance = np.maximum(variance, _LEAST_SCATTER**2)
        before = deviance
        deviance = deviance_of(predicted)
        weighted = slopes * trust[:, None] * free[..., None]
        curvature = weighted @ (slopes * free[..., None]).transpose(0, 2, 1)
        curvature += damping[:, None, None] * np.eye(parameters.shape[1])
        step = np.linalg.solve(curvature, -weighted @ errors[..., None])[..., 0]
        tried = parameters + step / np.maximum(np.abs(step).max(1, keepdims=True), 1)
        tried_predicted, tried_slopes = batch.evaluate(tried)
        gain = deviance - deviance_of(tried_predicted)
        if np.all((before - deviance < 0.005) & (np.abs(gain) < 0.005)):
            break
        better = gain > 0
        parameters[better], predicted[better] = tried[better], tried_predicted[better]
        slopes[better] = tried_slopes[better]
        damping = np.clip(np.where(better, damping / 4, damping * 8), 1e-7, 1e7)
    return [
        model._replace(parameters=tuple(found), deviance=misfit, scatter=scatter)
        for model, found, misfit, scatter in zip(
            models, parameters.tolist(), deviance_of(predicted).tolist(), np.sqrt(variance[:, 0]).tolist(), strict=True
        )
    ]
