"""Rules for cutting a plane into work units and tiles, and for laying tiles out in L2.

A row is covered by work units of 128 pixels, then by ever narrower ones, and may be padded to save those. A tile in L2
has as many rows as fit, and is as wide as a work unit, or wider where windows overlap. Rows that are read together are
padded into different banks. Where a work unit is narrow, the result is gathered in a tile too.

Apple chooses by a cost model that is not public. These rules are fitted to its output, some to a single sample.
"""

from typing import NamedTuple

from anefw import UnsupportedError
from anefw.isa import Shape, View, Window, align
from anefw_compile.places import HALF
from anefw_compile.target import SmallSource, Target


def log2_up(number: int) -> int:
    return (number - 1).bit_length()


class Units(NamedTuple):
    """The shapes of work unit that the cores may use. Shape 0 is the widest, and each further one half as wide."""

    preferred: int
    least: int
    most: int
    small: bool = False
    fat: bool = False
    """Two cores take each work unit, and every shape is twice as wide."""
    stacked: int = 1
    """How many work units, one below the other, the cores of a channel group take at once."""

    @property
    def choices(self) -> dict[str, int]:
        return {
            "shape_preferred": self.preferred,
            "shape_min": self.least,
            "shape_max": self.most,
            "small_source": self.small,
            "task.fat_tile": self.fat,
            "task.stack_log2": log2_up(self.stacked),
        }


def unit_width(target: Target, shape: int, fat: bool = False) -> int:
    return target.conventions.tiling.widest_unit * (2 if fat else 1) >> shape


def _bank_pixels(target: Target) -> int:
    """The width of the narrowest work unit."""
    return target.conventions.memory.l2_bank_width // HALF


def _shape_of(target: Target, width: int, fat: bool = False) -> int:
    """The first shape that is no wider than this, or else the last."""
    last = log2_up(unit_width(target, 0) // _bank_pixels(target))
    return next((shape for shape in range(last) if unit_width(target, shape, fat) <= width), last)


def _covering_shape(target: Target, width: int, fat: bool = False, padding_percent: int | None = None) -> int:
    """The narrowest shape that a row needs, once it is padded. 112 pixels are 64 + 32 + 16, but 120 become 128."""
    least = align(width, _bank_pixels(target))
    paddings = (align(width, unit_width(target, shape)) for shape in range(1, _shape_of(target, 1) + 1))
    if padding_percent is None:
        padded = min(next(paddings), 1 << log2_up(least))
    else:
        padded = next(one for one in paddings if 100 * (one - least) <= padding_percent * least)
    lowest_bit = padded & -padded
    return _shape_of(target, lowest_bit, fat)


def _is_one_unit_high(target: Target, output: Shape) -> bool:
    return output.height <= target.conventions.tiling.work_unit // unit_width(target, 0)


def plain_units(target: Target, output: Shape) -> Units:
    """Down to the narrowest that spans the plane, unless the widest covers all of its rows."""
    return Units(0, 0, 0 if _is_one_unit_high(target, output) else _covering_shape(target, output.width))


def small_mode(target: Target, output: Shape) -> SmallSource | None:
    modes = (target.conventions.tiling.small_source, target.conventions.tiling.small_plane)
    return next((mode for mode in modes if mode and output.width <= mode.width and output.height <= mode.height), None)


def product_units(target: Target, output: Shape) -> Units:
    """A small output has a mode of its own."""
    small = small_mode(target, output)
    return Units(small.shape, small.shape, small.shape, small=True) if small else plain_units(target, output)


class Cores(NamedTuple):
    """How the cores divide a convolution between them."""

    groups: int
    """The shares into which the output channels are dealt."""
    lanes: int
    per_group: int = 1
    winograd: bool = False

    @property
    def choices(self) -> dict[str, int]:
        enabled = log2_up(self.groups * self.per_group) + 1
        return core_choices(self.groups, self.lanes) | {"enabled_cores": enabled, "winograd": self.winograd}


def core_choices(cores: int, lanes: int = 1) -> dict[str, int]:
    exponent = log2_up(cores)
    return {
        "task.cores_log2": exponent,
        "enabled_cores": exponent + 1,
        "task.lanes_log2": log2_up(lanes),
        "packed_lanes": False,
        "winograd": False,
    }


def one_core_each(target: Target, channels: int, most_lanes: int) -> Cores:
    """The powers of two that cover the output channels."""
    groups = min(target.cores, 1 << log2_up(channels))
    return Cores(groups, min(most_lanes, 1 << log2_up(-(-channels // groups))))


def shared_cores(target: Target, output: Shape, most_lanes: int) -> Cores:
    """The division that leaves a core the least work. 36 channels are 3 for each of 16 cores, or 9 for 4 at a time."""
    tiling = target.conventions.tiling
    plain = one_core_each(target, output.channels, most_lanes)
    if not tiling.shared_groups or _is_one_unit_high(target, output):
        return plain
    busy_cores = output.height * output.width // (tiling.work_unit * tiling.shared_groups.least_units)
    most_per_group = 1 << max(busy_cores.bit_length() - 1, 0)
    options = [plain._replace(per_group=min(target.cores // plain.groups, most_per_group))]
    while (groups := options[-1].groups // 2) and (lanes := 1 << log2_up(-(-output.channels // groups))) <= most_lanes:
        options.append(Cores(groups, lanes, min(target.cores // groups, most_per_group)))

    def cost(cores: Cores) -> tuple[float, bool]:
        """Of equal ones, a wide plane takes the first that allows a fat tile."""
        work = -(-output.channels // cores.groups) / cores.per_group
        return work, output.width > tiling.widest_unit and cores.per_group == 1

    return min(options, key=cost)


def convolution_units(
    target: Target, output: Shape, window: Window, cores: Cores, *, depthwise: bool, keep: bool
) -> Units:
    """Narrow shapes finish a row that the wide ones do not divide."""
    tiling, memory = target.conventions.tiling, target.conventions.memory
    if small_mode(target, output) or _is_one_unit_high(target, output):
        return product_units(target, output)
    is_wide = output.width > tiling.widest_unit
    fat = tiling.shared_groups is not None and cores.per_group > (1 if is_wide else tiling.shared_groups.most_stacked)
    # Narrow shapes need a tile for the result, and L2 is sure to have room only for so large a row.
    result_row = output.channels * l2_row(target, min(output.width, unit_width(target, 0, fat)))
    has_room = result_row + memory.l2_banks * memory.l2_bank_width <= tiling.result_buffer
    # A dense layer whose windows overlap keeps to one shape: the narrowest on a narrow plane, and else a wide one.
    has_halo = not depthwise and output.channels > target.cores and window.stride_x == 1 and window.width > 1
    is_narrow = output.width <= unit_width(target, 1)
    padding_percent = tiling.padding_percent if has_room and (is_narrow or not has_halo) else None
    most = _covering_shape(target, output.width, fat, padding_percent)
    if cores.winograd:  # It makes two rows at a time, and the widest fat shape has one.
        most = max(most, int(fat))
    preferred = 0
    if has_halo and is_narrow and unit_width(target, most, fat) <= tiling.narrow_unit:
        # A source that is kept must lie whole in the tile, which is little wider than the preferred shape.
        preferred = min(most, _shape_of(target, align(output.width, _bank_pixels(target)), fat)) if keep else most
    return Units(preferred, preferred, most, fat=fat, stacked=cores.per_group // (2 if fat else 1))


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
    one_value = Shape(groups=1, depth=1, channels=1, height=1, width=1)
    return View(space="l2", slot=None, offset=offset, shape=one_value, strides=(0, 0, 0, 0, HALF), dtype="fp16")


class Staging(NamedTuple):
    tile: View
    result: View
    choices: dict[str, int]

    @property
    def counterparts(self) -> dict[str, View]:
        return {"source1": self.tile, "destination": self.result}


def stage_neural(target: Target, source: Shape, output: Shape, window: Window, units: Units, keep: bool) -> Staging:
    """The L2 tiles that the neural cores read and write through: as many rows as fit, of one work unit's width."""
    tiling = target.conventions.tiling
    units = _narrowed(target, source, output, window, units)
    width = _tile_width(target, source, output, window, units)
    row = source.channels * l2_row(target, width)
    result = _result_row(target, output, units)
    result_row = result.strides[3]
    room = target.conventions.memory.l2 if result_row else l2_room(target)
    unit_height = tiling.work_unit // unit_width(target, units.most, units.fat)
    rows, height = source.height, output.height
    if is_cut := row * rows + result_row * height > room:
        halo = row * (window.height - window.stride_y)
        height = min(max((room - halo) // (row * window.stride_y + result_row), 1), height)
        height -= height % unit_height if height > unit_height else 0
    if units.stacked > 1 and window.height == 1:  # No row is read twice, so one stack at a time is enough.
        height = min(height, units.stacked * unit_height)
    if is_cut or height < output.height:
        rows = min(rows, (height - 1) * window.stride_y + window.height)
    padded = apart(target, row, _read_span(target, output, units, keep), tiling.rows_per_read, window.stride_y)
    fits = padded * rows + result_row * height <= room
    tile = l2_tile(0, source._replace(height=rows, width=width), l2_row(target, width), padded if fits else row)
    return Staging(tile, result._replace(offset=after(tile)), units.choices | {"task.tile_height": height})


def _narrowed(target: Target, source: Shape, output: Shape, window: Window, units: Units) -> Units:
    """Without the shapes that are so wide that L2 cannot hold one window's rows."""
    while True:
        width = _tile_width(target, source, output, window, units)
        size = source.channels * l2_row(target, width) * min(source.height, window.height)
        if size <= (room := l2_room(target)):
            return units
        least = units.least + 1
        if HALF * unit_width(target, least, units.fat) < target.row_bytes:
            raise UnsupportedError(f"a row of the output needs {size} bytes of L2, past the limit of {room}")
        units = units._replace(preferred=max(least, units.preferred), least=least, most=max(least, units.most))


def tile_width(target: Target, source: Shape, window: Window, unit: int) -> int:
    """The pixels of each row that L2 holds for a work unit of this width."""
    tiling, stepped = target.conventions.tiling, unit * window.stride_x
    width = max(stepped - window.stride_x + window.width, tiling.least_tile)
    if window.width > window.stride_x:
        width = max(width, stepped + min(stepped, tiling.lookahead))
        # A work unit with neighbours on both sides also needs the bank that holds the pixels to its left.
        left = _bank_pixels(target) if window.pad_left else 0
        beyond = align(source.width, _bank_pixels(target)) - max(2 * stepped, tiling.least_tile)
        width = max(width, stepped + left + min(beyond, tiling.lookahead))
    return min(source.width, width)


def _tile_width(target: Target, source: Shape, output: Shape, window: Window, units: Units) -> int:
    unit = unit_width(target, units.least, units.fat)
    return source.width if output.width <= unit else tile_width(target, source, window, unit)


def _widest_used(target: Target, output: Shape, units: Units) -> int:
    fitting = _shape_of(target, align(output.width, _bank_pixels(target)), units.fat)
    return unit_width(target, min(max(fitting, units.least), units.most), units.fat)


def _result_row(target: Target, output: Shape, units: Units) -> View:
    """Work units that fill no whole row of the DMA are gathered in a tile. Others go straight on to memory."""
    tiling = target.conventions.tiling
    is_fat = units.fat and tiling.shared_groups is not None and tiling.shared_groups.fat_writes
    if HALF * unit_width(target, units.most, is_fat) >= min(target.row_bytes, HALF * output.width):
        return result_buffer(0)
    width = min(output.width, max(unit_width(target, units.least, units.fat), tiling.least_tile))
    channel = l2_row(target, width)
    row = apart(target, output.channels * channel, HALF * _widest_used(target, output, units), tiling.rows_per_write)
    return l2_tile(0, output._replace(groups=1, height=1, width=width), channel, row)


def _read_span(target: Target, output: Shape, units: Units, keep: bool) -> int:
    """The bytes of a row that one read may touch, where it takes several rows; else 0."""
    tiling = target.conventions.tiling
    if unit_width(target, units.most) > tiling.narrow_unit:
        return 0
    width = min(_widest_used(target, output, units), tiling.narrow_unit)
    return tiling.fixed_span if units.small or keep else HALF * width + target.conventions.memory.l2_bank_width
