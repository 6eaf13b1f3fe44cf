"""Single passes that several schedules are made of."""

from collections.abc import Iterator, Sequence
from typing import Literal

from anefw.isa import Neural, Operation, Planar, Shape, View
from anefw_compile.emit import Pass
from anefw_compile.places import HALF
from anefw_compile.storage import part
from anefw_compile.target import Target
from anefw_compile.tiling import Units, after, apart, core_choices, l2_room, l2_row, l2_tile, log2_up, result_buffer

COPY = Neural(inputs_per_output=1)


def neural_copy(source: View, result: View) -> Operation:
    """A copy through the cores, which can transpose it."""
    return Operation(
        kind="elementwise",
        function="copy",
        input=source.shape,
        output=source.shape,
        sources=(source,),
        result=result,
        neural=COPY,
    )


def elementwise(target: Target, function: str, planar: Planar, sources: Sequence[View], result: View) -> Iterator[Pass]:
    """One pass, or one for each run of channels if a row of them all does not fit L2. Sources are broadcast.

    It is also a reduction or a pooling, if `planar` says so.
    """
    shape = _input_shape(planar, sources, result)
    memory = target.conventions.memory
    padding = 2 * memory.l2_banks * memory.l2_bank_width
    row = l2_row(target, min(shape.width, target.conventions.tiling.patch.widest))
    most = (l2_room(target) // len(sources) - padding) // (row * (planar.window.height if planar.window else 1))
    for start in range(0, shape.channels, most):
        parts = [part(view, "channels", start, most) if view.shape.channels > 1 else view for view in sources]
        parts = [_for_each_item(view, shape.groups) for view in parts]
        yield _pass(target, function, planar, parts, part(result, "channels", start, most))


def _input_shape(planar: Planar, sources: Sequence[View], result: View) -> Shape:
    return sources[-1].shape if planar.reduction or planar.window else result.shape


def _for_each_item(view: View, batch: int) -> View:
    if view.shape.groups == batch:
        return view
    return view._replace(shape=view.shape._replace(groups=batch), strides=(0, *view.strides[1:]))


def _planar_kind(planar: Planar) -> Literal["reduce", "pool", "elementwise"]:
    if planar.reduction:
        return "reduce"
    return "pool" if planar.window else "elementwise"


def _pass(target: Target, function: str, planar: Planar, sources: Sequence[View], result: View) -> Pass:
    shape = _input_shape(planar, sources, result)
    patch = target.conventions.tiling.patch
    kind = _planar_kind(planar)
    width_log2 = log2_up(min(max(shape.width, patch.narrowest), patch.widest))
    height_log2 = min(log2_up(shape.height), max(0, log2_up(patch.pixels) - width_log2))
    height = shape.height
    while after((tiles := _tiles(target, sources, height, 1 << width_log2))[-1]) > l2_room(target):
        height = 1 << log2_up(height) - 1
    counterparts = {f"source{number}": tile for number, tile in enumerate(tiles, 1)}
    return Pass(
        Operation(
            kind=kind,
            function=function,
            input=shape,
            output=result.shape,
            sources=tuple(sources),
            result=result,
            planar=planar,
        ),
        counterparts | {"destination": result_buffer(after(tiles[-1]))},
        {
            "task.tile_height": height,
            "patch_width_log2": width_log2,
            "patch_height_log2": min(height_log2, log2_up(height)),
        },
    )


def _tiles(target: Target, sources: Sequence[View], height: int, patch_width: int) -> list[View]:
    """The engine reads both sources at once, and several rows of a narrow patch. All must lie in different banks."""
    tiles: list[View] = []
    for view in sources:
        shape = Shape(1, 1, view.shape.channels, min(view.shape.height, height), min(view.shape.width, patch_width))
        channel = l2_row(target, shape.width)
        row = shape.channels * channel
        if HALF * patch_width < target.row_bytes:
            row = apart(target, row, HALF * patch_width, target.conventions.tiling.rows_per_read)
        tiles.append(l2_tile(apart(target, after(tiles[-1]), target.row_bytes) if tiles else 0, shape, channel, row))
    return tiles


def transposing(target: Target, view: View) -> dict[str, int]:
    tiling, rows = target.conventions.tiling, view.shape.channels
    lanes = tiling.transpose.lanes if rows >= target.cores * tiling.transpose.lanes else 1
    is_narrow = tiling.transpose.narrow_from <= rows <= target.conventions.memory.l2_bank_width // HALF
    shape = tiling.transpose.narrow_shape if is_narrow else log2_up(lanes)
    packing = {"groups.unicast_inputs": lanes, "packed_lanes": lanes > 1, "task.tile_height": 1}
    return Units(shape, 0, shape).choices | core_choices(target.cores, lanes) | packing
