"""The inputs that go into each output of a convolution or a pooling."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anefw import isa
from anefw_emulate.program.numbers import Halves


def padded(operation: isa.Operation, source: Halves, mode: str | int) -> Halves:
    """Exactly what the windows cover. The output's size implies the padding at the right and the bottom."""
    window = operation.window
    (rows, columns) = operation.positions
    height, width = (rows - 1) * window.stride_y + window.height, (columns - 1) * window.stride_x + window.width
    inside = source[..., : max(0, height - window.pad_top), : max(0, width - window.pad_left)]
    if inside.shape[3:] == (height, width):
        return inside
    if mode == "edge":
        down = (np.arange(height) - window.pad_top).clip(0, source.shape[3] - 1)
        return source.take(down, 3).take((np.arange(width) - window.pad_left).clip(0, source.shape[4] - 1), 4)
    grown = np.full((*source.shape[:3], height, width), -np.inf if mode == "lowest" else 0, source.dtype)
    grown[..., window.pad_top :, window.pad_left :][..., : inside.shape[3], : inside.shape[4]] = inside
    return grown


def windows(window: isa.Window, covered: Halves) -> Halves:
    """A view whose last axes are the window's place down and across, and then its rows and columns."""
    return sliding_window_view(covered, window[:2], axis=(-2, -1))[..., :: window.stride_y, :: window.stride_x, :, :]
