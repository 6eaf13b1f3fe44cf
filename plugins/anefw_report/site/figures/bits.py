"""A register as a row of bits."""

from collections.abc import Sequence
from typing import NamedTuple

from anefw_report.site.blocks import Figure
from anefw_report.site.figures.canvas import CHARACTER_WIDTH, Canvas, clipped

_DESK_ROW, _PHONE_ROW = (32, 27), (16, 22)
"""The bits in a row, and the width of each."""
_NUMBERS_HEIGHT = 16


class Range(NamedTuple):
    lsb: int
    width: int
    label: str
    style: str


def bits_text(lsb: int, width: int) -> str:
    return str(lsb) if width == 1 else f"{lsb + width - 1}:{lsb}"


def bit_diagram(title: str, ranges: Sequence[Range], bits: int = 32) -> Figure:
    """The highest bit is on the left. A label that does not fit across its bits is turned upright."""
    wide, narrow = (_diagram(title, ranges, bits, *row) for row in (_DESK_ROW, _PHONE_ROW))
    return wide._replace(narrow=narrow)


def _diagram(title: str, ranges: Sequence[Range], bits: int, row_bits: int, cell: int) -> Figure:
    canvas, top, across = Canvas(), 0.0, min(bits, row_bits)
    for first in reversed(range(0, bits, row_bits)):
        parts = [
            (one, start, min(one.lsb + one.width - first, across) - start, clipped(one.label, 26))
            for one in ranges
            if (start := max(one.lsb - first, 0)) < min(one.lsb + one.width - first, across)
        ]
        upright = [label for _, _, width, label in parts if not _fits(label, width, cell)]
        height = round(max((len(label) * CHARACTER_WIDTH + 12 for label in upright), default=0)) + 32 * (not upright)
        top += _NUMBERS_HEIGHT
        for bit in range(across):
            canvas.rect(1 + (across - 1 - bit) * cell, top, cell, height, "empty")
            canvas.text(1 + (across - 0.5 - bit) * cell, top - 8, str(first + bit), "small middle")
        for one, start, width, label in parts:
            left, tip = 1 + (across - start - width) * cell, f"{bits_text(one.lsb, one.width)} {one.label}"
            canvas.rect(left, top, width * cell, height, f"box {one.style}", tip)
            style = "middle varies" if one.style == "varies" else "middle"
            canvas.text(left + width * cell / 2, top + height / 2, label, style, upright=not _fits(label, width, cell))
        top += height + 2
    return canvas.figure(f"The bits of {title}", across * cell + 2, top)


def _fits(label: str, width: int, cell: int) -> bool:
    return len(label) * CHARACTER_WIDTH + 4 <= width * cell
