"""Draw each chip's timings beside its fit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from anefw import AnefwError, write_file
from anefw.cli import printable
from anefw_perf.systems import with_system
from anefw_perf.timings.fits import MIB, ChipFit
from anefw_perf.timings.roofline import Data, Model

_MOST_CHIPS = 12


def draw(fits: Sequence[ChipFit], path: Path) -> None:
    fitted = [(fit, fit.model) for fit in fits if fit.model][:_MOST_CHIPS]
    if not fitted:
        raise AnefwError(f"{path}: there is no fit to draw")
    figure = Figure(figsize=(13, 3.4 * len(fitted)), layout="constrained")
    for (fit, model), row in zip(fitted, figure.subplots(len(fitted), 3, squeeze=False), strict=True):
        _draw_chip(fit, model, *row)
        for axes in row:
            axes.grid(alpha=0.25)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter(StrMethodFormatter("{x:g}"))
                axis.set_minor_formatter(NullFormatter())
    write_file(path, lambda file: figure.savefig(file, format=path.suffix[1:].lower(), dpi=110))


def _draw_chip(fit: ChipFit, model: Model, times: Any, rates: Any, cliffs: Any) -> None:
    data = Data.of(fit.dense)
    name = printable(with_system(fit.chip or "timings", fit.system)).replace("$", r"\$")
    predicted = model.predict(data)
    sizes = data.working_set / MIB

    times.loglog(1e3 * predicted, 1e3 * data.seconds, "o", markersize=4)
    ends = [1e3 * predicted.min(), 1e3 * predicted.max()]
    times.plot(ends, ends, color="C1")
    times.set(title=f"{name}: time", xlabel="fitted (ms)", ylabel="measured (ms)")

    rates.semilogx(sizes, data.flops / data.seconds / 1e12, "o", markersize=4, label="measured")
    rates.semilogx(sizes, data.flops / predicted / 1e12, "x", markersize=5, label="fitted")
    rates.set(title=f"{name}: rate", xlabel="working set (MiB)", ylabel="TFLOP/s")
    rates.legend()

    level = model._replace(parameters=model.parameters[: -len(model.cliffs) or None], cliffs=()).predict(data)
    cliffs.semilogx(sizes, data.seconds / level, "o", markersize=4)
    cliffs.semilogx(sizes, predicted / level, "x", markersize=5)
    for size, _, _ in fit.cliffs:
        cliffs.axvspan(size.low, size.high, color="C3", alpha=0.2)
    title = "cliffs, shaded" if fit.cliffs else "no cliff shown"
    cliffs.set(title=f"{name}: {title}", xlabel="working set (MiB)", ylabel="time / fit without cliffs")
    cliffs.set_ylim(bottom=0)
