"""A register as a row of bits."""

from collections.abc import Sequence
from typing import NamedTuple

from anefw_report.site.blocks import Figure
from anefw_report.site.figures.canvas import CHARACTER_WIDTH, Canvas, clipped

_CELL = 27
_ROW_BITS = 32
_NUMBERS_HEIGHT = 16


class Range(NamedTuple):
    lsb: int
    width: int
    label: str
    style: str


def bits_text(lsb: int, width: int) -> str:
    return str(lsb) if width == 1 else f"{lsb + width - 1}:{lsb}"


def bit_diagram(title: str, ranges: Sequence[Range], bits: int = _ROW_BITS) -> Figure:
    """The highest bit is on the left. A label that does not fit across its bits is turned upright."""
    canvas, top, across = Canvas(), 0.0, min(bits, _ROW_BITS)
    for first in reversed(range(0, bits, _ROW_BITS)):
        parts = [
            (one, start, min(one.lsb + one.width - first, across) - start, clipped(one.label, 26))
            for one in ranges
            if (start := max(one.lsb - first, 0)) < min(one.lsb + one.width - first, across)
        ]
        upright = [label for _, _, width, label in parts if not _fits(label, width)]
        height = round(max((len(label) * CHARACTER_WIDTH + 12 for label in upright), default=0)) + 32 * (not upright)
        top += _NUMBERS_HEIGHT
        for bit in range(across):
            canvas.rect(1 + (across - 1 - bit) * _CELL, top, _CELL, height, "empty")
            canvas.text(1 + (across - 0.5 - bit) * _CELL, top - 8, str(first + bit), "small middle")
        for one, start, width, label in parts:
            left, tip = 1 + (across - start - width) * _CELL, f"{bits_text(one.lsb, one.width)} {one.label}"
            canvas.rect(left, top, width * _CELL, height, f"box {one.style}", tip)
            style = "middle varies" if one.style == "varies" else "middle"
            canvas.text(left + width * _CELL / 2, top + height / 2, label, style, upright=not _fits(label, width))
        top += height + 2
    return canvas.figure(f"The bits of {title}", across * _CELL + 2, top)


def _fits(label: str, width: int) -> bool:
    return len(label) * CHARACTER_WIDTH + 4 <= width * _CELL
