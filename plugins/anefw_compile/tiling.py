"""Rules for cutting a plane into work units and tiles, and for laying tiles out in L2."""

from typing import NamedTuple

from anefw import UnsupportedError
from anefw.isa import Shape, View, Window, align
from anefw_compile.places import HALF
from anefw_compile.target import Target


def log2_up(number: int) -> int:
    return (number - 1).bit_length()


class Units(NamedTuple):
    """The shapes of work unit that the cores may use. Shape 0 is the widest, and each further one half as wide."""

    preferred: int
    least: int
    most: int
    small: bool = False

    @property
    def choices(self) -> dict[str, int]:
        return dict(zip(("shape_preferred", "shape_min", "shape_max", "small_source"), self, strict=True))


def unit_width(target: Target, shape: int) -> int:
    return target.conventions.tiling.widest_unit >> shape


def plain_units(target: Target, output: Shape) -> Units:
    """Down to the narrowest that spans the plane, unless the widest covers all of its rows."""
    tiling = target.conventions.tiling
    if output.height <= tiling.work_unit // tiling.widest_unit:
        return Units(0, 0, 0)
    width = max(output.width, target.conventions.memory.l2_bank_width // HALF)
    return Units(0, 0, max(0, log2_up(tiling.widest_unit) - log2_up(width)))


def convolution_units(target: Target, output: Shape, window: Window, depthwise: bool = False) -> Units:
    """A small output has a mode of its own. A narrow, dense convolution with a halo keeps to one shape."""
    tiling, units = target.conventions.tiling, plain_units(target, output)
    small = tiling.small_source
    if output.width <= small.width and output.height <= small.height:
        return Units(small.shape, small.shape, small.shape, small=True)
    is_dense = not depthwise and output.channels > target.cores and window.stride_x == 1
    if is_dense and window.width > 1 and unit_width(target, units.most) <= tiling.narrow_unit:
        return Units(units.most, units.most, units.most)
    return units


def core_choices(cores: int, lanes: int = 1) -> dict[str, int]:
    exponent = log2_up(cores)
    return {
        "task.cores_log2": exponent,
        "enabled_cores": exponent + 1,
        "task.lanes_log2": log2_up(lanes),
        "packed_lanes": False,
    }


def l2_room(target: Target) -> int:
    return target.conventions.memory.l2 - target.conventions.tiling.result_buffer


def l2_row(target: Target, width: int) -> int:
    return align(HALF * width, target.conventions.memory.l2_bank_width)


def apart(target: Target, stride: int, span: int, reads: int = 2, step: int = 1) -> int:
    """The least stride from this one on at which `reads` of `span` bytes, `step` rows apart, share no L2 bank."""
    memory = target.conventions.memory
    cycle = memory.l2_banks * memory.l2_bank_width
    for padded in range(stride, stride + cycle, memory.l2_bank_width):
        if all(span <= row * step * padded % cycle <= cycle - span for row in range(1, reads)):
            return padded
    return stride


def l2_tile(offset: int, shape: Shape, channel_stride: int, row_stride: int | None = None) -> View:
    """In L2 a row holds every channel."""
    channels = shape.channels * channel_stride
    return View("l2", None, offset, shape, (channels, channels, channel_stride, row_stride or channels, HALF), "fp16")


def after(tile: View) -> int:
    return tile.offset + tile.shape.height * tile.strides[3]


def result_buffer(offset: int) -> View:
    """The chip lays out by itself what it sends on to memory."""
    return View("l2", None, offset, Shape(1, 1, 1, 1, 1), (0, 0, 0, 0, HALF), "fp16")


class Staging(NamedTuple):
    tile: View
    choices: dict[str, int]


def stage_neural(target: Target, source: Shape, output: Shape, window: Window, units: Units, keep: bool) -> Staging:
    """The L2 tile that the neural cores read a source through: as many rows as fit, of one work unit's width."""
    room, needed = l2_room(target), min(source.height, window.height)
    least, width = 0, _tile_width(target, source, output, window, 0)
    while (row := source.channels * l2_row(target, width)) * needed > room:
        least += 1
        if HALF * unit_width(target, least) < target.row_bytes:
            raise UnsupportedError(f"a row of the output needs {row * needed} bytes of L2, past the limit of {room}")
        width = _tile_width(target, source, output, window, least)
    units = Units(max(least, units.preferred), max(least, units.least), max(least, units.most), units.small)
    rows, height = source.height, output.height
    if row * rows > room:
        height = (room // row - window.height) // window.stride_y + 1
        unit_height = target.conventions.tiling.work_unit // unit_width(target, units.most)
        height -= height % unit_height if height > unit_height else 0
        rows = (height - 1) * window.stride_y + window.height
    padded = apart(target, row, _span(target, units, keep), target.conventions.tiling.rows_per_read, window.stride_y)
    shape = source._replace(height=rows, width=width)
    tile = l2_tile(0, shape, l2_row(target, width), padded if padded * rows <= room else row)
    return Staging(tile, units.choices | {"task.tile_height": height})


def _tile_width(target: Target, source: Shape, output: Shape, window: Window, shape: int) -> int:
    width = unit_width(target, shape)
    return source.width if output.width <= width else min(source.width, (width - 1) * window.stride_x + window.width)


def _span(target: Target, units: Units, keep: bool) -> int:
    """The bytes of a row that one read may touch, where it takes several rows; else 0."""
    tiling, width = target.conventions.tiling, unit_width(target, units.most)
    if width > tiling.narrow_unit:
        return 0
    return tiling.fixed_span if units.small or keep else HALF * width + target.conventions.memory.l2_bank_width
