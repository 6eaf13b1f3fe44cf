"""Show fits, for people or as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from anefw.cli import print_json, print_lines
from anefw_perf.systems import with_system
from anefw_perf.timings.fits import ChipFit
from anefw_perf.timings.intervals import Estimate
from anefw_perf.timings.sparsity import Saving

_TITLES = {
    "launch_us": ("launch", " us"),
    "peak_tflops": ("peak rate", " TFLOP/s"),
    "bandwidth_gb_s": ("bandwidth", " GB/s"),
    "weight_speedup": ("weights", " times that bandwidth"),
}
_SLOWED = {"everything": "all work", "memory": "all traffic", "spill": "the traffic that does not fit"}
_VERDICTS = {
    "compute": {True: "zeros are skipped", False: "zeros are not skipped"},
    "memory": {True: "zeros save time, as compression would", False: "zeros save no time"},
    "unknown": {True: "zeros save time, by skipping or by compression", False: "zeros save no time"},
}
_MOST_LINES = 8


def show(fits: Sequence[ChipFit], output_format: str) -> None:
    if output_format == "json":
        print_json(list(map(_as_json, fits)))
        return
    for position, fit in enumerate(fits):
        heading = f"{with_system(fit.chip or 'timings', fit.system)}: {len(fit.dense)} dense timings"
        scatter = f", which scatter {fit.model.scatter:.0%} about the fit" if fit.model else ": too few for a fit"
        lines = (f"  {title:<11}{text}" for title, text in _findings(fit))
        if position:
            print_lines([""])
        print_lines([heading + scatter, *lines])


def _findings(fit: ChipFit) -> Iterator[tuple[str, str]]:
    for name, estimate in fit.estimates.items():
        yield _TITLES[name][0], _interval(estimate, _TITLES[name][1])
    if fit.model:
        yield "overlap", f"{fit.model.overlap}, of computing and moving"
        yield from (("cliff", text) for text in _cliffs(fit))
    yield from (("sparsity", _saving(saving)) for saving in fit.savings)
    if fit.errors:
        yield "left out", f"median error {fit.errors.roofline:.1%}; a plain linear fit's is {fit.errors.linear:.1%}"
    if fit.strays:
        yield "strays", _listed([f"line {line} takes {ratio:.2g} times the fit" for line, ratio in fit.strays.items()])
    reasons = defaultdict(list)
    for row in fit.skipped:
        reasons[row.reason].append(str(row.line))
    yield from (("not used", f"line {_listed(lines)}: {reason}") for reason, lines in reasons.items())


def _cliffs(fit: ChipFit) -> Iterator[str]:
    for size, slowdown, slows in fit.cliffs:
        yield f"at {_interval(size, ' MiB')}; past it, {_SLOWED[slows]} is slower: {_interval(slowdown, ' times')}"
    if fit.searched_mib:
        low, high = map(_number, fit.searched_mib)
        noun = "other cliff" if fit.cliffs else "cliff"
        yield f"the timings show no {noun} between {low} and {high} MiB"
    else:
        yield "the timings have too few sizes to show a cliff"
    if claimed := fit.disputed_mib:
        sizes = [cliff.working_set_mib for cliff in fit.cliffs]
        is_shown = any((size.low or 0) <= claimed <= (size.high or 0) for size in sizes)
        yield f"a cliff is claimed at {claimed:g} MiB: these timings {'agree' if is_shown else 'do not show it'}"


def _saving(saving: Saving) -> str:
    verdict = "too few or too noisy to tell" if saving.is_real is None else _VERDICTS[saving.bound][saving.is_real]
    work = "" if saving.bound == "unknown" else f" bound by {saving.bound}"
    if saving.share.value is None:
        return f"{verdict}: {saving.timings} timings{work}"
    share = _interval(saving.share.map(lambda share: round(100 * share)), "%")
    return f"{verdict}: {saving.timings} timings{work} gain {share} of what free zeros would"


def _interval(estimate: Estimate, unit: str) -> str:
    value, low, high = estimate
    if value is not None and low is not None and high is not None:
        return f"{_number(value)}{unit} ({_number(low)} to {_number(high)})"
    if low is not None:
        return f"at least {_number(low)}{unit}"
    return "not shown by these timings" if high is None else f"at most {_number(high)}{unit}"


def _number(number: float) -> str:
    return f"{float(f'{number:.3g}'):g}"


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items[:_MOST_LINES]) + (f" and {len(items) - _MOST_LINES} more" if items[_MOST_LINES:] else "")


def _as_json(fit: ChipFit) -> dict[str, Any]:
    return {
        "chip": fit.chip or None,
        "system": fit.system,
        "evidence": "inferred",
        "timings": len(fit.dense),
        **{name: estimate._asdict() for name, estimate in fit.estimates.items()},
        "overlap": fit.model.overlap if fit.model else None,
        "scatter": fit.model.scatter if fit.model else None,
        "cliffs": [
            {"working_set_mib": size._asdict(), "slowdown": slowdown._asdict(), "slows": slows}
            for size, slowdown, slows in fit.cliffs
        ],
        "searched_mib": fit.searched_mib,
        "zeros_skipped": next((saving.is_real for saving in fit.savings if saving.bound == "compute"), None),
        "sparsity": [
            {"bound": one.bound, "timings": one.timings, "saving": one.share._asdict(), "is_real": one.is_real}
            for one in fit.savings
        ],
        "leave_one_out": fit.errors._asdict() if fit.errors else None,
        "strays": [{"line": line, "ratio": ratio} for line, ratio in fit.strays.items()],
        "not_used": [{"line": row.line, "reason": row.reason} for row in fit.skipped],
    }
