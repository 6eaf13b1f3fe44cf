"""Fetch a task's weights, biases and table."""

from collections.abc import Callable
from typing import NamedTuple

from anefw import UnsupportedError, isa
from anefw_emulate.program.numbers import Halves

Fetch = Callable[[isa.Extent, str], bytes | memoryview]
"""Gives the bytes of an extent. The second argument says what they are, for its error."""


class Constants(NamedTuple):
    weights: Halves | None = None
    """[outputs, inputs of a group, height, width]"""
    biases: Halves | None = None
    table: bytes | None = None


def fetch_constants(operation: isa.Operation, fetch: Fetch) -> Constants:
    neural = operation.neural
    if neural is None:
        return Constants()
    table, layout = fetch_table(neural, fetch), isa.weight_layout(operation)
    if layout is None:
        return Constants(table=table)
    assert neural.weights is not None
    lead = isa.TABLE_SIZE if table and neural.table is None else 0
    streams = [fetch(isa.Extent(neural.weights.slot, *core), "weights")[lead:] for core in neural.weights.cores]
    weights, biases = isa.unpack_weights(layout, streams)
    return Constants(weights if layout.inputs else None, biases, table)


def fetch_table(neural: isa.Neural, fetch: Fetch) -> bytes | None:
    if neural.activation != "table":
        return None
    if neural.table:
        return bytes(fetch(neural.table, "table"))
    if neural.weights is None:
        raise UnsupportedError("ne.activation = table, but nothing fetches a table")
    heads = {isa.Extent(neural.weights.slot, start, min(size, isa.TABLE_SIZE)) for start, size in neural.weights.cores}
    tables = {bytes(fetch(head, "table")) for head in sorted(heads)}
    if len(tables) > 1:
        raise UnsupportedError("the cores fetch different tables, which is not modelled")
    return tables.pop()


def doubt_about_order(operation: isa.Operation) -> str | None:
    layout = isa.weight_layout(operation)
    if layout is None or layout.is_proven:
        return None
    return f"assumed: of the channels left over from {layout.outputs}, the first cores take one more than the others"
