"""Whether zeros in the weights save time.

Compression saves traffic too, so only work that is bound by compute can show that multiplications are skipped.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from anefw_perf.timings.intervals import Estimate
from anefw_perf.timings.roofline import PER_BYTE, PER_FLOP, Data, Model
from anefw_perf.timings.table import Timing

_NEGLIGIBLE = 0.25
_FREEDOM_OF_A_FIT = 8


class Saving(NamedTuple):
    bound: str
    """What bounds the dense work: `compute`, `memory`, or `unknown` where there is no fit to say."""
    timings: int
    share: Estimate
    """Of the speed-up that free zeros would give, in logarithms: 0 if they cost as much as any weight."""

    @property
    def is_real(self) -> bool | None:
        _, low, high = self.share
        if low is not None and low > _NEGLIGIBLE / 4:
            return True
        return False if high is not None and high < _NEGLIGIBLE else None


class _Pair(NamedTuple):
    could_save: float
    saved: float
    twins: tuple[Timing, ...]


def savings(dense: Sequence[Timing], sparse: Sequence[Timing], model: Model | None) -> list[Saving]:
    """Each sparse timing is set against the dense ones of the same work, or else against the model."""
    # Compressed weights are fewer bytes, so a twin is known by its flops where no other has the same.
    by_work, by_flops = defaultdict(list), defaultdict(list)
    for timing in dense:
        by_work[timing.work].append(timing)
        by_flops[timing.work.flops].append(timing)
    pairs: dict[str, list[_Pair]] = defaultdict(list)
    for timing in sparse:
        alike = by_flops[timing.work.flops]
        twins = by_work[timing.work] or (alike if len({twin.work for twin in alike}) == 1 else [])
        data = Data.of(twins[:1] or [timing])
        if twins:
            usual = geometric_mean(twin.seconds for twin in twins)
        elif model:
            usual = model.predict(data)[0]
        else:
            continue
        bound, could_save = _best_case(data, max(1 - timing.sparsity, 0.01), model)
        pairs[bound].append(_Pair(could_save, math.log(usual / timing.seconds), tuple(twins)))
    return [Saving(bound, len(found), _slope(found, model)) for bound, found in sorted(pairs.items())]


def _best_case(data: Data, kept: float, model: Model | None) -> tuple[str, float]:
    """What bounds one workload, and the logarithm of its speed-up if zeros took none of that."""
    if model is None:
        return "unknown", -math.log(kept)
    shares = model.shares(data)[:, 0]
    if shares[PER_FLOP] > shares[PER_BYTE]:
        bound = "compute"
        lighter = data._replace(flops=kept * data.flops)
    else:
        spared = (1 - kept) * (data.weight_bytes if data.weight_bytes.any() else data.bytes)
        bound = "memory"
        lighter = data._replace(bytes=data.bytes - spared, weight_bytes=kept * data.weight_bytes)
    return bound, math.log(model.predict(data)[0] / model.predict(lighter)[0])


def _slope(pairs: Sequence[_Pair], model: Model | None) -> Estimate:
    could_save, saved = np.array([pair[:2] for pair in pairs]).T
    spread = float(could_save @ could_save)
    freedom = len(pairs) - 1 + (_FREEDOM_OF_A_FIT if model else 0)
    if not freedom or spread < 1e-6:
        return Estimate(None, None, None)
    slope = float(could_save @ saved) / spread
    variance = max(
        float(((saved - slope * could_save) ** 2).sum()) / max(len(pairs) - 1, 1), model.scatter**2 if model else 0
    )
    # The noise of a dense timing is shared by all that are set against it.
    by_twins: dict[tuple[Timing, ...], float] = defaultdict(float)
    for pair in pairs:
        by_twins[pair.twins] += pair.could_save
    shared = sum(total**2 / len(twins) for twins, total in by_twins.items() if twins)
    margin = _student_95(freedom) * math.sqrt(variance * (spread + shared)) / spread
    return Estimate(slope, slope - margin, slope + margin)


def _student_95(freedom: int) -> float:
    """Within 6% of the two-sided 95% point, and never far below it."""
    return 1.96 + 2.37 / freedom + 2.8 / freedom**2 + 5.6 / freedom**3
