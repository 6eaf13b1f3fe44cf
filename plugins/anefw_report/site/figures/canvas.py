"""Shapes and axes."""

import math
from collections.abc import Callable, Iterable
from html import escape
from typing import NamedTuple

from anefw.cli import printable
from anefw_report.site.blocks import Figure

CHARACTER_WIDTH = 7.3
PHONE_WIDTH = 360
"""What a screen of 390 pixels leaves between its margins."""
Point = tuple[float, float]


class Canvas:
    def __init__(self) -> None:
        self._shapes: list[str] = []

    def rect(self, x: float, y: float, width: float, height: float, style: str, tip: str = "", **more: float) -> None:
        self._add("rect", style, tip, x=x, y=y, width=width, height=height, **more)

    def dot(self, x: float, y: float, radius: float, style: str, tip: str = "") -> None:
        self._add("circle", style, tip, cx=x, cy=y, r=radius, opacity=0.8)

    def path(self, steps: str, style: str, tip: str = "", **more: float) -> None:
        self._add("path", style, tip, d=steps, **more)

    def line(self, points: Iterable[Point], style: str, tip: str = "") -> None:
        self.path("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points), style, tip)

    def text(self, x: float, y: float, text: str, style: str = "", *, upright: bool = False) -> None:
        turn = f' transform="rotate(-90 {x:g} {y:g})"' * upright
        self._shapes.append(f'<text class="{style}" x="{x:g}" y="{y:g}"{turn}>{escape(printable(text))}</text>')

    def legend(self, x: float, y: float, colours: dict[str, str]) -> None:
        for label, colour in colours.items():
            self.rect(x, y - 4, 8, 8, f"solid {colour}")
            self.text(x + 13, y, label, "small")
            x += 26 + 6 * len(label)

    def figure(self, title: str, width: float, height: float) -> Figure:
        return Figure(title, math.ceil(width), math.ceil(height), "\n".join(self._shapes))

    def _add(self, tag: str, style: str, tip: str, **attributes: float | str) -> None:
        listed = " ".join(
            f'{name}="{value if isinstance(value, str) else round(value, 2)}"' for name, value in attributes.items()
        )
        rest = f"><title>{escape(printable(tip))}</title></{tag}>" if tip else "/>"
        self._shapes.append(f'<{tag} class="{escape(style)}" {listed}{rest}')


def at_two_widths(draw: Callable[[int], Figure], width: int) -> Figure:
    """A phone gets a drawing of its own, since shrinking one would shrink its text."""
    return draw(width)._replace(narrow=draw(PHONE_WIDTH))


def clipped(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    ticks: list[float]
    scale: Callable[[float], float] = float

    def share(self, value: float) -> float:
        return (self.scale(value) - self.scale(self.low)) / (self.scale(self.high) - self.scale(self.low))


def linear_axis(label: str, low: float, high: float, least_step: float = 0) -> Axis:
    high = high if high > low else low + 1
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = max(least_step, next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 6))
    return Axis(label, low, high, [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)])


def log_axis(label: str, low: float, high: float) -> Axis:
    first, last = math.floor(math.log10(low)), math.floor(math.log10(high)) + 1
    ticks = [10.0**power for power in range(first, last + 1, 1 + (last - first) // 8)]
    return Axis(label, 10.0**first, 10.0**last, ticks, math.log10)


class Plot(Canvas):
    """A canvas with a grid. The top margin has room for a legend."""

    LEFT, TOP, _RIGHT, _BOTTOM = 72, 26, 24, 42
    _LABEL_ROOM = 40

    def __init__(self, x: Axis, y: Axis, width: int, height: int) -> None:
        super().__init__()
        self._x, self._y, self._size = x, y, (width, height)
        labelled = x.ticks[:: math.ceil(len(x.ticks) * self._LABEL_ROOM / (width - self.LEFT)) or 1]
        for tick in x.ticks:
            self.line([self.at(tick, y.low), self.at(tick, y.high)], "grid")
        for tick in labelled:
            self.text(round(self.at(tick, y.low)[0]), height - self._BOTTOM + 12, f"{tick:g}", "small middle")
        for tick in y.ticks:
            self.line([self.at(x.low, tick), self.at(x.high, tick)], "grid")
            self.text(self.LEFT - 6, round(self.at(x.low, tick)[1]), f"{tick:g}", "small end")
        self.text((self.LEFT + width - self._RIGHT) / 2, height - 10, x.label, "middle")
        self.text(10, (self.TOP + height - self._BOTTOM) / 2, y.label, "middle", upright=True)

    def at(self, x: float, y: float) -> Point:
        width, height = self._size
        return (
            self.LEFT + self._x.share(x) * (width - self.LEFT - self._RIGHT),
            height - self._BOTTOM - self._y.share(y) * (height - self.TOP - self._BOTTOM),
        )

    def finish(self, title: str) -> Figure:
        return self.figure(title, *self._size)
