"""All that a file of timings says of each chip."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from anefw import AnefwError, UsageError
from anefw.spec import Specs, name_key
from anefw_perf.chips import listed_chip
from anefw_perf.systems import SYSTEMS, System
from anefw_perf.timings import intervals, search
from anefw_perf.timings.intervals import Estimate
from anefw_perf.timings.roofline import FIRST_CLIFF, LAUNCH, PER_BYTE, PER_FLOP, WEIGHT_FACTOR, Data, Model
from anefw_perf.timings.sparsity import Saving, savings
from anefw_perf.timings.table import Skipped, Timing, read_timings
from anefw_perf.timings.validation import Errors, leave_one_out

MIB = 1 << 20

_STRAY_RATIO = 1.75


class FoundCliff(NamedTuple):
    working_set_mib: Estimate
    slowdown: Estimate
    slows: str


@dataclass
class ChipFit:
    chip: str
    dense: list[Timing]
    skipped: list[Skipped]
    system: System | None = None
    model: Model | None = None
    """None where the timings are too few."""
    estimates: dict[str, Estimate] = field(default_factory=dict)
    cliffs: list[FoundCliff] = field(default_factory=list)
    searched_mib: tuple[float, float] | None = None
    """The working sets between which a cliff could have been seen."""
    disputed_mib: float | None = None
    strays: dict[int, float] = field(default_factory=dict)
    """By line, the ratio to the fit of each time that is far from it."""
    savings: list[Saving] = field(default_factory=list)
    errors: Errors | None = None


def fit_file(path: Path, wanted: str | None, system: System | None, validate: bool, specs: Specs) -> list[ChipFit]:
    by_chip: dict[str, list[Timing | Skipped]] = defaultdict(list)
    rows = read_timings(path)
    # In a sheet of one chip, its name may be on some rows only.
    names = {name_key(row.chip): row.chip for row in reversed(rows) if row.chip}
    only = next(iter(names.values()), wanted or "") if len(names) <= 1 else ""
    for row in rows:
        by_chip[names.get(name_key(row.chip), only)].append(row)
    if wanted:
        listed = listed_chip(wanted, specs)
        keys = {name_key(wanted), name_key(listed.name if listed else wanted)}
        if not (by_chip := {chip: found for chip, found in by_chip.items() if name_key(chip) in keys}):
            raise UsageError(f"{path} has no rows for {wanted}; its chips are {', '.join(sorted(names.values()))}")
    fits = [
        _fit(chip, its_system, own, validate, specs)
        for chip, found in sorted(by_chip.items())
        for its_system, own in _by_system(found, system).items()
        if system in (None, its_system)
    ]
    if system and not fits:
        raise UsageError(f"{path} has no rows for {SYSTEMS[system]}")
    if not any(fit.model or fit.savings for fit in fits):
        skipped = [row for fit in fits for row in fit.skipped]
        example = (
            f"; {len(skipped)} rows are left out, as line {skipped[0].line} is: {skipped[0].reason}" if skipped else ""
        )
        raise AnefwError(f"{path}: a fit needs dense timings of {search.LEAST_TIMINGS} workloads on one chip{example}")
    return fits


def _by_system(rows: Sequence[Timing | Skipped], wanted: System | None) -> dict[System | None, list[Timing | Skipped]]:
    """A chip's rows. Where they name just one system, its name may be on some rows only."""
    named = {row.system for row in rows if row.system}
    only = next(iter(named), wanted) if len(named) <= 1 else None
    by_system: dict[System | None, list[Timing | Skipped]] = defaultdict(list)
    for row in rows:
        by_system[row.system or only].append(row)
    return by_system


def _fit(chip: str, system: System | None, rows: Sequence[Timing | Skipped], validate: bool, specs: Specs) -> ChipFit:
    timings = [row for row in rows if isinstance(row, Timing)]
    dense = [timing for timing in timings if not timing.sparsity]
    fit = ChipFit(chip, dense, [row for row in rows if isinstance(row, Skipped)], system)
    if len({timing.work for timing in dense}) >= search.LEAST_TIMINGS:
        data = Data.of(dense)
        fit.model = model = search.choose(data)
        fit.estimates, fit.cliffs = _estimates(model, data), _cliffs(model, data)
        if places := search.places(data):
            low, high = intervals.measured_around(places, data)
            fit.searched_mib = low / MIB, high / MIB
        ratios = zip(dense, (data.seconds / model.predict(data)).tolist(), strict=True)
        fit.strays = {timing.line: ratio for timing, ratio in ratios if max(ratio, 1 / ratio) > _STRAY_RATIO}
        fit.errors = leave_one_out(data) if validate else None
        if chip and (listed := listed_chip(chip, specs)):
            fit.disputed_mib = listed.figure("disputed_cliff_mib")
    fit.savings = savings(dense, [timing for timing in timings if timing.sparsity], fit.model)
    return fit


def _estimates(model: Model, data: Data) -> dict[str, Estimate]:
    estimates = {
        "launch_us": intervals.parameter(model, LAUNCH, data).map(lambda seconds: 1e6 * seconds),
        "peak_tflops": intervals.parameter(model, PER_FLOP, data).map(lambda seconds: 1e-12 / seconds),
        "bandwidth_gb_s": intervals.parameter(model, PER_BYTE, data).map(lambda seconds: 1e-9 / seconds),
    }
    if WEIGHT_FACTOR not in model.held:
        estimates["weight_speedup"] = intervals.parameter(model, WEIGHT_FACTOR, data).map(lambda factor: 1 / factor)
    return estimates


def _cliffs(model: Model, data: Data) -> list[FoundCliff]:
    return [
        FoundCliff(
            intervals.cliff_size(model, index, data).map(lambda size: size / MIB),
            intervals.parameter(model, FIRST_CLIFF + index, data),
            cliff.form,
        )
        for index, cliff in sorted(enumerate(model.cliffs), key=lambda pair: pair[1].size)
    ]
