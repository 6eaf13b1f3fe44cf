"""How the cores hold a layer's quantised weights, and how many channels of them one task can take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Self

import numpy as np

from anefw.graph import Array, Quantisation
from anefw.isa import align
from anefw_compile.casts import Halves
from anefw_compile.places import HALF
from anefw_compile.target import Target

TASK_BYTES = 640
"""About what a task adds to a program, without its weights."""
_TABLE_ROWS = (16, 8, 4, 2)
"""The channels that a core may compute in one round."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Packing(Quantisation):
    """A channel's result is `(levels @ x + biases * 2**bias_shift) * scales`, times the layer's own scale."""

    dtype: str
    """Of a code, or of a palette's entries."""
    levels: Halves = field(repr=False)
    biases: Halves | None = None
    bias_shift: int = 0
    scales: Halves | None = None
    zero_points: Array | None = None
    table_rows: int | None = None
    """Each run of so many channels has a palette of its own. By default, one serves all."""

    @property
    def palette_bits(self) -> int | None:
        """Codes of less than a byte are indices too, into a table of whole numbers."""
        return self.bits if self.dtype == "fp16" or self.bits < 8 else None

    @property
    def can_be_sparse(self) -> bool:
        """No layout is known for compressed weights with a palette or zero points."""
        return self.palette_bits is None and self.zero_points is None

    def channels(self, chosen: slice) -> Self:
        biases, scales, zero_points = (
            None if row is None else row[chosen] for row in (self.biases, self.scales, self.zero_points)
        )
        return replace(self, levels=self.levels[chosen], biases=biases, scales=scales, zero_points=zero_points)


def table_bytes(target: Target, bits: int) -> int:
    return max(HALF << bits, target.spec.datapath.weight_alignment)


def growth(kernel: Sequence[int], stride: Sequence[int]) -> float:
    """How many times as many weights are stored, since a kernel is filled up with zeros to whole strides."""
    return prod(map(align, kernel, stride)) / prod(kernel)


def smallest_palette(
    target: Target, levels: Halves, model_bits: int, grown: float, *, one_table: bool
) -> Packing | None:
    """A core holds one table for a whole task. So several tables need either wider indices, or more tasks.

    None if fp16 would be smaller, beyond the least room that a table takes.
    """

    def size(packing: Packing) -> float:
        tasks = len(list(channel_runs(target, len(levels), len(levels), packing.table_rows)))
        tables = min(len(levels), target.cores) * table_bytes(target, packing.bits)
        return levels.size * grown * packing.bits / 8 + tasks * tables + (tasks - 1) * TASK_BYTES

    widths = sorted(target.quantised.palette_bits)
    options = []
    runs = [] if one_table else [rows for rows in _TABLE_ROWS if rows <= target.conventions.tiling.lanes]
    for rows in (None, *runs):
        entries = _most_entries(levels, rows or len(levels), with_zero=grown > 1)
        if bits := next((bits for bits in widths if entries <= 1 << bits), None):
            options.append(Packing(bits, dtype="fp16", levels=levels, table_rows=rows))
        if bits and bits <= model_bits:
            break
    most = HALF * levels.size + target.cores * table_bytes(target, 1)
    return min((one for one in options if size(one) <= most), key=size, default=None)


def _most_entries(levels: Halves, rows: int, *, with_zero: bool) -> int:
    patterns = levels.reshape(len(levels), -1).view(np.uint16)
    runs = (patterns[start : start + rows].ravel() for start in range(0, len(levels), rows))
    return max(len(np.unique(np.append(run, np.uint16(0)) if with_zero else run)) for run in runs)


def channel_runs(target: Target, channels: int, most: int, table_rows: int | None) -> Iterator[tuple[int, int]]:
    """The start and count of the channels of each task, which takes at most `most`.

    With several palettes, a task has one round. Its count is a power of two, so no core's share spans two palettes.
    """
    start = 0
    while start < channels:
        count = min(channels - start, most)
        if table_rows and (count >= 2 * target.cores or count < channels - start):
            count = min(1 << count.bit_length() - 1, target.cores * table_rows)
        yield start, count
        start += count
