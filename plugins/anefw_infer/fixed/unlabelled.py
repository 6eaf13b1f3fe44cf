"""Guess the width and the fields of instructions from how their bits change."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from anefw_infer.bits import ones, span, varying
from anefw_infer.fields.claims import arrangements
from anefw_infer.fixed.evidence import are_instructions
from anefw_infer.fixed.instructions import WIDEST, Instructions, Order, words_in
from anefw_infer.layout import Entry
from anefw_infer.probes import Probe

_MOST_BYTES = 1 << 16
_FEWEST_INSTRUCTIONS = 16
_LEAST_SAVING = 0.03
_LEAST_SAVED_BITS = 64
"""Chance saves a few bits under one of the many widths that are tried."""
_NOISE = 2.5
"""Two bits' rates of change may differ by chance by this, over the square root of the number of instructions."""
_RARE_CHANGE = 0.25
"""A bit that changes less often than this varies less by chance, and the margin shrinks in proportion."""


def from_bytes(probes: Sequence[Probe]) -> Instructions | None:
    """The width is the period under which the bytes are cheapest to code, column by column.

    `None` without evidence that what repeats is an instruction.
    """
    data = np.frombuffer(b"".join(probe.data for probe in probes), np.uint8)
    sizes = [size for size in range(1, WIDEST + 1) if all(len(probe.data) % size == 0 for probe in probes)]
    sizes = [size for size in sizes if len(data) >= size * _FEWEST_INSTRUCTIONS]
    costs = {size: _cost(data[: _MOST_BYTES // size * size].reshape(-1, size)) for size in sizes}
    size = min(costs, key=costs.__getitem__, default=1)
    if size == 1:
        return None
    saved = costs[1] - costs[size]
    if saved < _LEAST_SAVING * costs[1] or saved * len(data) < _LEAST_SAVED_BITS:
        return None
    rows = data[: _MOST_BYTES // size * size].reshape(-1, size)
    # The bits of a number change less and less toward its top, so the right byte order has the fewest boundaries.
    cuts: dict[Order, list[int]] = {"little": _boundaries(rows), "big": _boundaries(rows[:, ::-1])}
    order = min(cuts, key=lambda order: len(cuts[order]))
    words = words_in(probes, size, order, len(rows))
    note = "from how often its bits change; a neighbour whose bits change as often may be part of it"
    ranges = (span(mask) for low, high in pairwise(cuts[order]) if (mask := varying(words) & ones(low, high - low)))
    entries = [Entry(name=f"bits_{lsb}", lsb=lsb, width=width, notes=[note]) for lsb, width in ranges]
    if not are_instructions(rows, len(entries), costs[size] * rows.size):
        return None
    return Instructions(size, order, probes, entries)


def _cost(rows: NDArray[np.uint8]) -> float:
    """Bits for a byte, when each column is coded bit by bit or from a table of its values, whichever is less."""
    count = len(rows)
    total = 0.0
    for column in rows.T:
        values = Counter(column.tolist())
        by_table = arrangements(values.elements()) + len(values) * (8 + np.log2(count) / 2)
        by_bits = sum(
            _entropy(n / count) * count + np.log2(count) for n in np.unpackbits(column[:, None], axis=1).sum(0)
        )
        total += min(by_table, by_bits)
    return float(total / rows.size)


def _entropy(share: float) -> float:
    return float(-sum(p * np.log2(p) for p in (share, 1 - share) if p > 0))


def _boundaries(rows: NDArray[np.uint8]) -> list[int]:
    """A field starts where a bit changes clearly more often than the bit below it."""
    bits = np.unpackbits(rows, axis=1, bitorder="little")
    rates = (bits[1:] != bits[:-1]).mean(axis=0)
    noise = _NOISE / len(rows) ** 0.5
    cuts = [0]
    for bit in range(1, len(rates)):
        margin = noise * min(1, rates[bit - 1] / _RARE_CHANGE)
        is_clearly_faster = rates[bit] > rates[bit - 1] + margin + 1 / len(rows)
        if is_clearly_faster or bit - cuts[-1] == WIDEST:
            cuts.append(bit)
    return [*cuts, len(rates)]
