"""A program's memory, tables and cost. Each picture has a bounded number of shapes, however many tasks there are."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from anefw_report.site.blocks import Figure, counted
from anefw_report.site.catalog import Row
from anefw_report.site.figures.canvas import PHONE_WIDTH, Canvas, Plot, at_two_widths, clipped, linear_axis, log_axis

_CELL, _ACROSS, _MOST_CELLS, _LABEL_WIDTH = 11, 64, 256, 170
_MOST_BARS = 200
_BOUND_COLOURS = {"compute": "green", "memory": "blue", "weights": "amber", "setup": "quiet"}


class Heat(NamedTuple):
    name: str
    pages: int
    runs: Sequence[tuple[int, int, int]]
    """A first page, a number of pages, and the uses of each."""


def heat_map(buffers: Sequence[Heat]) -> Figure:
    """A cell is a page, or in a large buffer the busiest of several. A long unused end is left out."""
    return at_two_widths(lambda width: _heat_map(buffers, width), _LABEL_WIDTH + _ACROSS * _CELL)


def _heat_map(buffers: Sequence[Heat], width: int) -> Figure:
    canvas, top = Canvas(), 30
    across = (width - _LABEL_WIDTH) // _CELL
    legend_left, legend_step = (_LABEL_WIDTH, 110) if width > PHONE_WIDTH else (0, 88)
    most = max((uses for buffer in buffers for _, _, uses in buffer.runs), default=1)

    def shade(x: float, y: float, uses: int, tip: str = "") -> None:
        if uses:
            opacity = 0.25 + 0.75 * (math.log(uses) / math.log(most) if most > 1 else 0.5)
            canvas.rect(x, y, _CELL - 1, _CELL - 1, "solid blue", tip, opacity=opacity)
        else:
            canvas.rect(x + 0.5, y + 0.5, _CELL - 2, _CELL - 2, "empty", tip)

    for position, uses in enumerate(sorted({0, 1, math.isqrt(most), most})):
        shade(legend_left + legend_step * position, 4, uses)
        canvas.text(legend_left + legend_step * position + 15, 9, counted(uses, "use"), "small")
    for buffer in buffers:
        reach = max(first + pages for first, pages, _ in buffer.runs)
        shown = max(reach, min(buffer.pages, _MOST_CELLS))
        each = math.ceil(shown / _MOST_CELLS)
        cells = [0] * math.ceil(shown / each)
        for first, pages, uses in buffer.runs:
            for cell in range(first // each, (first + pages - 1) // each + 1):
                cells[cell] = max(cells[cell], uses)
        canvas.text(0, top + 5, clipped(buffer.name, 22))
        notes = ([f"the first {shown:,} of"] if shown < buffer.pages else []) + [
            counted(max(shown, buffer.pages), "page")
        ]
        notes += [f"{each:,} to a cell"] if each > 1 else []
        for line, note in enumerate(notes):
            canvas.text(0, top + 19 + 12 * line, note, "small")
        for cell, uses in enumerate(cells):
            row, column = divmod(cell, across)
            tip = f"page {cell * each:,}{' and on' if each > 1 else ''}: {counted(uses, 'use')}"
            shade(_LABEL_WIDTH + column * _CELL, top + row * _CELL, uses, tip)
        top += max(math.ceil(len(cells) / across) * _CELL, 12 + 12 * len(notes)) + 12
    return canvas.figure("How often each page is used", width, top - 6)


def occupancy_chart(tasks: int, rows: Sequence[Row]) -> Figure:
    """In a long program, a bar is the fullest of several tasks."""
    return at_two_widths(lambda width: _occupancy_chart(tasks, rows, width), 860)


def _occupancy_chart(tasks: int, rows: Sequence[Row], width: int) -> Figure:
    each = math.ceil(tasks / _MOST_BARS)
    highest = max(row["top"] for row in rows) / 1024
    plot = Plot(linear_axis("task", -0.5, tasks - 0.5, 1), linear_axis("KiB", 0, 1.08 * highest), width, 230)
    for bar, members in groupby(rows, lambda row: row["task"] // each):
        group, first = list(members), bar * each
        live, top = (max(row[column] or 0 for row in group) for column in ("bytes", "top"))
        gap = 0.1 * (tasks <= 60)
        left, floor = plot.at(first - 0.5 + gap, 0)
        right, level = plot.at(min(first + each, tasks) - 0.5 - gap, live / 1024)
        plot.rect(left, level, right - left, floor - level, "solid blue", f"t{first}: {live:,} bytes", opacity=0.7)
        plot.line([(x, plot.at(0, top / 1024)[1]) for x in (left, right)], "line amber", f"t{first}: up to {top:#x}")
    plot.legend(plot.LEFT, 9, {"live data": "blue", "highest address": "amber"})
    return plot.finish("L2 occupancy")


def curve_chart(title: str, first: float, last: float, results: Sequence[float | None]) -> Figure | None:
    if all(result is None for result in results):
        return None
    return at_two_widths(lambda width: _curve_chart(title, first, last, results, width), 520)


def _curve_chart(title: str, first: float, last: float, results: Sequence[float | None], width: int) -> Figure:
    finite = [result for result in results if result is not None]
    margin = (max(finite) - min(finite)) / 20 or 1
    y = linear_axis("result", min(finite) - margin, max(finite) + margin)
    plot = Plot(linear_axis("input", first, last), y, width, 260)
    points = [(first + (last - first) * at / (len(results) - 1), result) for at, result in enumerate(results)]
    for is_finite, run in groupby(points, lambda point: point[1] is not None):
        if is_finite:
            plot.line([plot.at(x, result or 0) for x, result in run], "line blue")
    plot.text(plot.LEFT, 9, title)
    return plot.finish(f"The curve of {title}")


def roofline_chart(total: Row, tasks: Iterable[Row]) -> Figure | None:
    """Tasks that fall on one spot share a dot. One that moves no bytes is drawn at the right edge."""
    timed = [task for task in tasks if task["flops"] and task["time_us"]]
    if not timed or not total.get("peak_tflops"):
        return None
    return at_two_widths(lambda width: _roofline_chart(total, timed, width), 680)


def _roofline_chart(total: Row, timed: Sequence[Row], width: int) -> Figure:
    peak = 1e3 * total["peak_tflops"]
    rates = {total["weight_bandwidth_gb_s"]: "weights", total["bandwidth_gb_s"]: "tensors"}
    intensities = [task["flops"] / task["bytes_moved"] for task in timed if task["bytes_moved"]]
    speeds = [task["flops"] / task["time_us"] / 1e3 for task in timed]
    x = log_axis("flops for each byte", min([1, *intensities]), max([*intensities, 2 * peak / min(rates)]))
    y = log_axis("GFLOP/s", min(*speeds, x.low * min(rates)), 1.5 * peak)
    plot = Plot(x, y, width, 340)
    for rate, name in rates.items():
        corners = [(x.low, min(peak, x.low * rate)), (max(peak / rate, x.low), peak), (x.high, peak)]
        style = "line quiet" + (" dashed" if name == "weights" else "")
        plot.line([plot.at(*corner) for corner in corners], style, f"{name} at {rate:g} GB/s")
    right, roof = plot.at(x.high, peak)
    plot.text(round(right) - 4, round(roof) - 12, f"{total['peak_tflops']:g} TFLOP/s", "small end")
    spots = defaultdict(list)
    for task, speed in zip(timed, speeds, strict=True):
        at = plot.at(task["flops"] / task["bytes_moved"] if task["bytes_moved"] else x.high, speed)
        spots[round(at[0] / 3) * 3, round(at[1] / 3) * 3, task["bound"]].append(task["task"])
    for (left, top, bound), members in spots.items():
        tip = f"t{members[0]}" + (f" and {len(members) - 1:,} more" if len(members) > 1 else "")
        plot.dot(left, top, 4 + math.log10(len(members)), f"solid {_BOUND_COLOURS.get(bound, 'quiet')}", tip)
    plot.text(plot.LEFT - 6, 9, "bound by", "small end")
    plot.legend(plot.LEFT, 9, _BOUND_COLOURS)
    return plot.finish(f"The roofline of the {total['chip']}")
