"""A product with constant weights: a transposing copy into L2, then a 1x1 convolution with a transposed result."""

from collections.abc import Iterator
from math import prod

from anefw.graph import Node
from anefw.isa import Planar, Shape, View
from anefw_compile.activations import Activation
from anefw_compile.emit import Pass
from anefw_compile.places import HALF
from anefw_compile.schedules.copies import in_rows, reshaped
from anefw_compile.schedules.engines import elementwise, neural_copy, transposing
from anefw_compile.schedules.kernels import Kernel, output_runs
from anefw_compile.schedules.neural import activate, multiply, resident
from anefw_compile.storage import Storage, part, tensor_size
from anefw_compile.target import Target
from anefw_compile.tiling import (
    after,
    l2_room,
    l2_row,
    l2_tile,
    log2_up,
    one_core_each,
    product_units,
    result_buffer,
)


def linear(storage: Storage, node: Node) -> Iterator[Pass]:
    """Split to fit: into runs of outputs, then of inputs, whose partial sums are added up in scratch memory."""
    target = storage.target
    kernel = Kernel.of(target, node)
    widest = target.conventions.limits.width
    rows, inputs = prod(node.shape[:-1]), node.inputs[0].shape[-1]
    matrix = yield from in_rows(storage, (yield from reshaped(storage, storage.place(node.inputs[0]), (rows, inputs))))
    source, result = (
        _as_rows(matrix.view()),
        _as_rows(
            storage.place(node)
            ._replace(shape=(rows, node.shape[-1]), strides=(tensor_size(target, node.shape[-1:]), HALF))
            .view()
        ),
    )
    for first in range(0, result.shape.width, widest):
        columns = kernel.outputs(first, widest)
        into = part(result, "width", first, widest)
        if source.shape.width <= widest:
            yield from _by_rows(target, storage, columns, source, into)
        else:
            yield from _by_inputs(target, storage, columns, source, into)


def _as_rows(view: View) -> View:
    """Every row of a tensor as a channel of height 1."""
    rows = prod(view.shape[:4])
    row = view.strides[3]
    whole = rows * row
    return view._replace(shape=Shape(1, 1, rows, 1, view.shape.width), strides=(whole, whole, row, whole, HALF))


def _by_inputs(target: Target, storage: Storage, kernel: Kernel, source: View, result: View) -> Iterator[Pass]:
    def partial() -> View:
        return storage.scratch((1, *result.shape[2:])).view()

    widest = target.conventions.limits.width
    activates = kernel.activation != Activation()
    total = None
    for first in range(0, source.shape.width, widest):
        weights = kernel.weights[:, first : first + widest]
        biases = None if first else kernel.biases
        piece = kernel._replace(weights=weights, biases=biases, activation=Activation())
        product = partial()
        yield from _by_rows(target, storage, piece, part(source, "width", first, widest), product)
        if total:
            is_result = first + widest >= source.shape.width and not activates
            sources = (total, product)
            product = result if is_result else partial()
            yield from elementwise(target, "add", Planar(), sources, product)
        total = product
    if total and activates:
        yield from activate(target, storage, kernel.activation, total, result)


def _by_rows(target: Target, storage: Storage, kernel: Kernel, source: View, result: View) -> Iterator[Pass]:
    """As many rows at a time as fit L2."""
    most = min(source.shape.channels, target.conventions.limits.width)
    while most > 1 and after(_tiles(target, part(source, "channels", 0, most).shape)[1]) > l2_room(target):
        most = 1 << log2_up(most) - 1
    spill = storage.scratch((1, source.shape.width, 1, most)).view() if target.conventions.style.spills else None
    for first in range(0, source.shape.channels, most):
        rows, into = part(source, "channels", first, most), part(result, "channels", first, most)
        columns, staging = _tiles(target, rows.shape)
        copy = neural_copy(rows, columns)
        yield Pass(copy, {"source1": staging} | ({"destination": spill} if spill else {}), transposing(target, rows))
        counterparts = {"destination": result_buffer(after(columns))} | ({"source1": spill} if spill else {})
        choices = product_units(target, columns.shape).choices | {"task.tile_height": 1}
        for start, count in output_runs(target, kernel, columns.shape):
            views = columns._replace(transposed=False), part(into, "width", start, count)._replace(transposed=True)
            cores = one_core_each(target, count, target.conventions.tiling.lanes)
            yield multiply(target, storage, kernel.outputs(start, count), *views, counterparts, choices, cores)


def _tiles(target: Target, rows: Shape) -> tuple[View, View]:
    """The transposed rows, and behind them the tile that they are fetched through."""
    bank = target.conventions.memory.l2_bank_width
    # An odd number of banks, so that the channels of a column start in different ones.
    channel = (l2_row(target, rows.channels) // bank | 1) * bank
    columns = resident(l2_tile(0, rows._replace(channels=rows.width, width=rows.channels), channel))
    width = min(rows.width, target.conventions.tiling.widest_unit)
    return columns._replace(transposed=True), l2_tile(after(columns), rows._replace(width=width), l2_row(target, width))
