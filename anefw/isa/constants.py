"""Fetch a task's weights, biases, scales and table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from anefw.errors import UnsupportedError
from anefw.isa.memory import ELEMENT_TYPES, Buffer
from anefw.isa.operations import Extent, Operation
from anefw.isa.program import Program
from anefw.isa.stream import align
from anefw.isa.tables import TABLE_SIZE
from anefw.isa.weights import Halves, WeightLayout, unpack_streams, weight_layout

Fetch = Callable[[Extent, str], bytes | memoryview]
"""Gives the bytes of an extent. The second argument says what they are, for its error."""


@dataclass(frozen=True)
class Constants:
    weights: Halves | None = None
    """[outputs, inputs of a group, height, width]"""
    biases: Halves | None = None
    """As stored: `Neural.bias_shift` is not applied."""
    table: bytes | None = None
    scales: Halves | None = None
    """Each output channel's sum, with its bias, is multiplied by one of these."""


def fetch_constants(program: Program, operation: Operation, fetch: Fetch | None = None) -> Constants:
    """By default from the program's own constants. Raise `UnsupportedError` if they are missing, or do not fit."""
    fetch = fetch or _from_buffers(program)
    table = fetch_table(program, operation, fetch)
    layout = weight_layout(operation, program.spec.datapath)
    if layout is None:
        return Constants(table=table)
    assert operation.neural is not None and operation.neural.weights is not None
    lead = TABLE_SIZE if table and operation.neural.table is None else 0
    fetched = [fetch(run, "weights")[lead:] for run in operation.weight_runs]
    return replace(unpack_fetched(operation, layout, fetched), table=table)


def unpack_fetched(operation: Operation, layout: WeightLayout, fetched: list[bytes | memoryview]) -> Constants:
    """From the bytes of each of `weight_runs`, less any table. The layout must account for all of them."""
    assert operation.neural is not None and operation.neural.weights is not None
    streams = _without_copies(fetched, operation.neural.weights.copies)
    if operation.neural.weights.round_stride is not None:
        return Constants(_from_tensor(layout, streams))
    weights, biases, scales = unpack_streams(layout, streams)
    return Constants(weights if layout.inputs else None, biases, scales=scales)


def _without_copies(fetched: list[bytes | memoryview], copies: int) -> list[bytes | memoryview]:
    for position, stream in enumerate(fetched):
        if position % copies and bytes(stream) != bytes(fetched[position - 1]):
            raise UnsupportedError(f"the {copies} cores of channel group {position // copies} fetch different weights")
    return fetched[::copies]


def fetch_table(program: Program, operation: Operation, fetch: Fetch | None = None) -> bytes | None:
    neural = operation.neural
    fetch = fetch or _from_buffers(program)
    if neural is None or neural.activation != "table":
        return None
    if neural.table:
        return bytes(fetch(neural.table, "table"))
    if neural.weights is None:
        raise UnsupportedError("ne.activation = table, but nothing fetches a table")
    heads = {Extent(neural.weights.slot, start, min(size, TABLE_SIZE)) for start, size in neural.weights.cores}
    tables = {bytes(fetch(head, "table")) for head in sorted(heads)}
    if len(tables) > 1:
        raise UnsupportedError("the cores fetch different tables, which is not modelled")
    return tables.pop()


def _from_buffers(program: Program) -> Fetch:
    def fetch(extent: Extent, what: str) -> memoryview:
        held = program.slots.get(extent.slot)
        end = extent.offset + extent.size
        if not isinstance(held, Buffer) or held.data is None:
            raise UnsupportedError(f"its {what} in slot {extent.slot} did not come with the program")
        if end > len(held.data):
            raise UnsupportedError(f"it fetches its {what} up to {end:#x} of {held.name}, past the end")
        return memoryview(held.data)[extent.offset : end]

    return fetch


def _from_tensor(layout: WeightLayout, runs: list[bytes | memoryview]) -> Halves:
    """Each run is a block of interleaved channels, so even the last has all of its lanes."""
    dtype = np.dtype(ELEMENT_TYPES[layout.dtype])
    count = layout.taps * layout.lanes
    if not layout.is_plain:
        raise UnsupportedError("weights.run_time = 1 is not modelled with biases, scales, packing or a stride")
    if set(map(len, runs)) != {align(count * dtype.itemsize, layout.datapath.weight_alignment)}:
        raise UnsupportedError(f"weights.size does not fit {layout.lanes} lanes of {layout.taps} weights")
    blocks = np.stack([np.frombuffer(run, dtype, count).reshape(layout.taps, layout.lanes).T for run in runs])
    return blocks.reshape(layout.groups, -1, layout.taps)[:, : layout.outputs].reshape(layout.shape).astype(np.float16)
