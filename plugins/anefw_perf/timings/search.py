"""Choose a model's form: begin with the plainest, and add only what the timings demand.

The fit is to log time with heavy-tailed errors, so one slow size is reported as a stray and moves nothing. Weights get
a bandwidth of their own, and a cliff is added, only on a likelihood-ratio test. A cliff needs three sizes on each side
that take clearly longer than the launch.
"""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np

from anefw_perf.timings.roofline import CLIFF_FORMS, FIRST_CLIFF, OVERLAPS, WEIGHT_FACTOR, Cliff, Data, Model, refit

LEAST_TIMINGS = 5

_SIZES_ON_EACH_SIDE = 3
_PAST_THE_LAUNCH = 1.15
"""A time nearer than this to the shortest is all launch, and says nothing of the speed at its size."""
_SLOWDOWNS = (1.1, 30)
"""More than the second only says that the fit has made some traffic free."""
_MOST_CLIFFS = 3
_MOST_PLACES = 40
# The evidence that each addition needs. A cliff needs more, being the best of many that were tried.
_FOR_WEIGHTS = 6.0
_FOR_A_CLIFF = 16.0


def evidence(worse: Model, better: Model, data: Data) -> float:
    """The likelihood-ratio statistic, lessened for few timings as an F test would lessen it."""
    count = len(data.seconds)
    return (worse.deviance - better.deviance) * max(count - better.freedom - 2, 0) / count


def best(models: Iterable[Model]) -> Model:
    return min(models, key=lambda model: model.deviance)


def choose(data: Data) -> Model:
    # Weights go first, since a cliff can mimic them: chains have many weights and a small working set.
    model = _settle_weights(best(refit(_starts(data), data)), data)
    while (more := _with_cliff(model, data)) and evidence(model, more, data) > _FOR_A_CLIFF:
        model = _settle_weights(best([more, *rivals(more, data)]), data)
        # A cliff that was placed before the rest of the model was known may now fit better elsewhere.
        for index in range(len(model.cliffs)):
            model = best([model, *moved(model, index, data)])
    return model


def rivals(model: Model, data: Data) -> list[Model]:
    """The best fit for each overlap and form of the last cliff, afresh: one form is a poor start for another."""
    forms = [(*model.cliffs[:-1], last._replace(form=form)) for last in model.cliffs[-1:] for form in CLIFF_FORMS]
    starts = [*_starts(data), *(model._replace(overlap=overlap) for overlap in OVERLAPS)]
    tried = [
        model._replace(
            overlap=start.overlap,
            cliffs=cliffs,
            parameters=(*start.parameters[:WEIGHT_FACTOR], *model.parameters[WEIGHT_FACTOR:]),
        )
        for start, cliffs in product(starts, forms or [()])
    ]
    worst_first = sorted(filter(_slows_down, refit(tried, data)), key=lambda fit: -fit.deviance)
    return list({(fit.overlap, fit.cliffs): fit for fit in worst_first}.values())


def _slows_down(model: Model) -> bool:
    least, most = map(math.log, _SLOWDOWNS)
    return all(least < logarithm < most for logarithm in model.parameters[FIRST_CLIFF:])


def _starts(data: Data) -> list[Model]:
    """No rate is below the best that was measured. Start with each near that, and with each far above."""
    launch = math.log(0.7 * data.seconds.min())
    per_flop, per_byte = (-math.log(max((work / data.seconds).max(), 1)) for work in (data.flops, data.bytes))
    return [
        Model((launch, per_flop - compute, per_byte - memory, 0), overlap)
        for overlap, (compute, memory) in product(OVERLAPS, ((0, 0), (0, 1.5), (1.5, 0)))
    ]


def _settle_weights(model: Model, data: Data) -> Model:
    """Weights may stream at another rate than tensors, whose times often include a copy by the host."""
    if np.ptp(data.weight_bytes / np.maximum(data.bytes, 1)) < 0.1:
        return model
    even = (*model.parameters[:WEIGHT_FACTOR], 0, *model.parameters[WEIGHT_FACTOR + 1 :])
    together = model._replace(parameters=even, held=frozenset({WEIGHT_FACTOR}))
    one_rate, two_rates = (
        best(refit([start._replace(overlap=overlap) for overlap in OVERLAPS], data))
        for start in (together, model._replace(held=frozenset()))
    )
    return two_rates if evidence(one_rate, two_rates, data) > _FOR_WEIGHTS else one_rate


def _with_cliff(model: Model, data: Data) -> Model | None:
    if len(model.cliffs) == _MOST_CLIFFS:
        return None
    more = model._replace(parameters=(*model.parameters, 0.4), cliffs=(*model.cliffs, Cliff(0, "")))
    tried = moved(more, len(model.cliffs), data)
    return best(tried) if tried else None


def places(data: Data, others: Iterable[Cliff] = ()) -> list[float]:
    """Where a cliff could be seen: between two measured sizes, with enough on each side before any other cliff."""
    shows_speed = data.seconds > _PAST_THE_LAUNCH * data.seconds.min()
    sizes = np.unique(data.working_set[shows_speed & (data.working_set > 0)])
    edges = [0, len(sizes), *(int(np.searchsorted(sizes, cliff.size)) for cliff in others)]
    clear = [at for at in range(len(sizes)) if min(abs(at - edge) for edge in edges) >= _SIZES_ON_EACH_SIDE]
    return [math.sqrt(sizes[at - 1] * sizes[at]) for at in clear]


def moved(model: Model, index: int, data: Data) -> list[Model]:
    """Fits with one cliff at each place and of each form. Those in which it is no slowdown are left out."""
    before, after = model.cliffs[:index], model.cliffs[index + 1 :]

    def fits(sizes: Iterable[float]) -> list[Model]:
        tried = [
            model._replace(overlap=overlap, cliffs=(*before, Cliff(size, form), *after))
            for size, form, overlap in product(sizes, CLIFF_FORMS, OVERLAPS)
        ]
        return list(filter(_slows_down, refit(tried, data)))

    sizes = places(data, (*before, *after))
    stride = math.ceil(len(sizes) / _MOST_PLACES) or 1
    found = fits(sizes[::stride])
    if found and stride > 1:
        at = sizes.index(best(found).cliffs[index].size)
        found += fits(sizes[max(at - stride, 0) : at + stride : math.ceil(stride / _MOST_PLACES)])
    return found
